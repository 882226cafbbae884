//! Each kernel against its CPU reference: on the card with the `cuda` feature, and otherwise on the emulator.

mod kernels;
mod proofs;

use crate::{CudaBackend, Tuning};

/// So small that circuits of a few hundred rows reach every loop, level and boundary.
const TINY: Tuning = Tuning {
    twiddle_bits: 3,
    short_terms: 2,
    row_run_bits: 1,
    bucket_cost: 10,
    span: 5,
    pair_threads: Some([60, 30]),
    pair_levels: 3,
    pair_span: [8, 24],
    pair_bucket_cost: 20,
    batch_digits: 3000,
    segment_bytes: [8 << 10, 16 << 10],
    bounce_bytes: 4096,
};

fn backend(tuning: Tuning) -> CudaBackend {
    #[cfg(feature = "cuda")]
    let platform = crate::driver::Cuda;
    #[cfg(not(feature = "cuda"))]
    let platform = crate::driver::Emulator;
    CudaBackend::tuned(platform, tuning)
}

fn backends() -> [CudaBackend; 2] {
    [Tuning::default(), TINY].map(backend)
}
