/// Sizes that trade speed against memory. None changes a result; tests shrink them to reach every path with small inputs.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The direct twiddle table has at most 2^this entries.
    pub twiddle_bits: u32,
    /// Matrix rows with more terms get a kernel of their own.
    pub short_terms: u32,
    /// 2^this neighbouring threads write neighbouring matrix results.
    pub row_run_bits: u32,
    /// The cost of a bucket, in tenths of the cost of adding one point to it. It sets the window width.
    pub bucket_cost: usize,
    /// The most entries that one thread adds up.
    pub span: usize,
    /// How many threads add pairs first, in G1 and in G2. Left out, it is all that a card with HBM runs at once, and
    /// none on any other, where the memory traffic would cost more than the multiplications that it saves.
    pub pair_threads: Option<[usize; 2]>,
    /// How often those threads halve a span: at least twice.
    pub pair_levels: u32,
    /// The least and the most entries in such a span, as multiples of 2^`pair_levels`. Shorter ones would spend too
    /// much on their inversions.
    pub pair_span: [usize; 2],
    /// As `bucket_cost`, with pairs: points are cheaper, and each bucket brings padding.
    pub pair_bucket_cost: usize,
    /// Windows are sorted together up to this many digits.
    pub batch_digits: usize,
    /// The least and the most bytes in one streamed piece of a query.
    pub segment_bytes: [usize; 2],
    /// The pinned buffer that uploads pass through.
    pub bounce_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            twiddle_bits: 24,
            short_terms: 16,
            row_run_bits: 2,
            bucket_cost: 40,
            span: 128,
            pair_threads: None,
            pair_levels: 3,
            pair_span: [128, 1024],
            pair_bucket_cost: 80,
            batch_digits: 1 << 26,
            segment_bytes: [192 << 20, 1536 << 20],
            bounce_bytes: 128 << 20,
        }
    }
}
