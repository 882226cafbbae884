//! The backends that the checks run on.

use std::time::Duration;

use crate::backend::CudaBackend;
use crate::tuning::Tuning;

/// So small that circuits of a few hundred rows reach every loop, level and boundary.
pub const TINY: Tuning = Tuning {
    twiddle_bits: 3,
    compact_twiddle_bits: 2,
    unstored_levels: 1,
    short_terms: 2,
    row_run_bits: 1,
    bucket_cost: 10,
    chunk: 5,
    pair_threads: Some([60, 30]),
    pair_levels: 3,
    pair_chunk: [8, 24],
    pair_bucket_cost: 20,
    batch_digits: 3000,
    pair_batch: 2,
    segment_bytes: [8 << 10, 16 << 10],
    backlog_eighths: 14,
    small_key_bytes: 0,
    headroom_bytes: 4096,
    sharing_scalars: usize::MAX,
    piece_bytes: 1024,
    upload_threads: 2,
    timeline_events: 7,
    spin: Duration::from_micros(50),
    link_rate: None,
    imitates_gddr: false,
};

pub fn backend(tuning: Tuning) -> CudaBackend {
    #[cfg(feature = "cuda")]
    let platform = crate::driver::Cuda;
    #[cfg(not(feature = "cuda"))]
    let platform = crate::driver::Emulator::with_cards(1);
    CudaBackend::tuned(platform, tuning)
}

pub fn backends() -> [CudaBackend; 2] {
    [Tuning::default(), TINY].map(backend)
}
