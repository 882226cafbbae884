//! The numbers that set the backend's speed and its use of memory.

use std::num::NonZero;
use std::thread::available_parallelism;
use std::time::Duration;

use bytesize::ByteSize;
use proofyard_groth16::{Error, Result};

const IMITATE_LINK: &str = "PROOFYARD_IMITATE_LINK";
const IMITATE_GDDR: &str = "PROOFYARD_IMITATE_GDDR";

/// Sizes that trade speed against memory. None changes a result; tests shrink them to reach every
/// path with small inputs.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The direct twiddle table has at most 2^this entries.
    pub twiddle_bits: u32,
    /// The same, on a card that is short of memory.
    pub compact_twiddle_bits: u32,
    /// The twiddles of that table are also stored with their multiples, but for its last so many
    /// levels.
    pub unstored_levels: u32,
    /// Matrix rows with more terms get a kernel of their own.
    pub short_terms: u32,
    /// 2^this neighbouring threads write neighbouring matrix results.
    pub row_run_bits: u32,
    /// The cost of a bucket, in tenths of the cost of adding one point to it. It sets the window
    /// width.
    pub bucket_cost: usize,
    /// The most entries that one thread adds up.
    pub chunk: usize,
    /// How many threads do batch-affine addition, in G1 and in G2. Left out, it is all that a card
    /// with HBM runs at once, and none on any other, where the memory traffic would cost more than
    /// the multiplications that it saves.
    pub pair_threads: Option<[usize; 2]>,
    /// How often those threads halve a chunk by adding pairs: at least twice.
    pub pair_levels: u32,
    /// The least and the most entries in such a chunk, as multiples of 2^`pair_levels`. Shorter
    /// ones would spend too much on their inversions, and longer ones would leave fast threads idle.
    pub pair_chunk: [usize; 2],
    /// As `bucket_cost`, with pairs: points are cheaper, and each bucket brings padding.
    pub pair_bucket_cost: usize,
    /// Windows are sorted together up to this many digits.
    pub batch_digits: usize,
    /// With pairs in G1, the least windows in a batch, if there is room for them. Each batch reads
    /// all the scalars, but a larger one keeps urgent work waiting longer.
    pub pair_batch: usize,
    /// The least and the most bytes in one streamed segment of a query.
    pub segment_bytes: [usize; 2],
    /// The size of the points in a slot's backlog, in eighths of a streamed segment.
    pub backlog_eighths: usize,
    /// A circuit whose key is no larger is self-contained, if it fits. A WinningPoSt's must be.
    pub small_key_bytes: usize,
    /// What cached points leave free, so that the next circuit can be loaded without evicting any.
    pub headroom_bytes: usize,
    /// An assignment with more full scalars stays out of other partitions' turns, which it would
    /// make too long. Its own turn is long enough to hide the streaming of a whole key.
    pub sharing_scalars: usize,
    /// What one thread sends to the card at a time.
    pub piece_bytes: usize,
    /// The most threads that work on one upload.
    pub upload_threads: usize,
    /// How many phases can be marked before the host must wait and read their times: at least two.
    pub timeline_events: usize,
    /// How long a turn polls for its kernels before it sleeps: as long as its longest
    /// phases, since the card stands idle while a thread wakes.
    pub spin: Duration,
    /// Uploads are held to this many bytes a second, to measure what a slower link would cost.
    pub link_rate: Option<NonZero<u64>>,
    /// Whether to run the kernels of a card without HBM on any card, to measure them.
    pub imitates_gddr: bool,
}

impl Tuning {
    /// Imitates a cheaper card, as far as the environment variables that `read` looks up ask.
    pub fn imitating(mut self, read: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let read = |name| read(name).filter(|value| !value.is_empty());
        let refusal = |name, value, wanted| {
            Error::Device(format!("{name} is {value:?}, but must be {wanted}"))
        };
        if let Some(value) = read(IMITATE_LINK) {
            let bytes = value.parse::<ByteSize>().ok();
            let rate = bytes.and_then(|bytes| NonZero::new(bytes.as_u64()));
            let wanted = "the bytes in a second, such as 12GB";
            self.link_rate = Some(rate.ok_or_else(|| refusal(IMITATE_LINK, value, wanted))?);
        }
        if let Some(value) = read(IMITATE_GDDR) {
            let is_on = value.parse().ok();
            self.imitates_gddr =
                is_on.ok_or_else(|| refusal(IMITATE_GDDR, value, "true or false"))?;
        }
        Ok(self)
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            twiddle_bits: 24,
            compact_twiddle_bits: 20,
            unstored_levels: 4,
            short_terms: 16,
            row_run_bits: 2,
            bucket_cost: 40,
            chunk: 128,
            pair_threads: None,
            pair_levels: 3,
            pair_chunk: [48, 320],
            pair_bucket_cost: 80,
            batch_digits: 1 << 26,
            pair_batch: 2,
            segment_bytes: [128 << 20, 1 << 30],
            backlog_eighths: 1,
            small_key_bytes: 512 << 20,
            headroom_bytes: 1 << 30,
            sharing_scalars: 1 << 24,
            piece_bytes: 2 << 20,
            upload_threads: available_parallelism().map_or(1, NonZero::get).min(16),
            timeline_events: 256,
            spin: Duration::from_millis(100),
            link_rate: None,
            imitates_gddr: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Tuning> {
        Tuning::default().imitating(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn the_environment_asks_for_imitations_or_is_refused_by_name() {
        let rate = |value| with(IMITATE_LINK, value).unwrap().link_rate;
        assert_eq!(rate("12GB"), NonZero::new(12_000_000_000));
        assert_eq!(rate(""), None);
        assert!(with(IMITATE_GDDR, "true").unwrap().imitates_gddr);
        for (name, value) in [
            (IMITATE_LINK, "0"),
            (IMITATE_LINK, "slow"),
            (IMITATE_GDDR, "2"),
        ] {
            assert!(with(name, value).unwrap_err().to_string().contains(name));
        }
    }
}
