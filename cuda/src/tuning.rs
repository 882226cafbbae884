/// Sizes that trade speed against memory. None changes a result; tests shrink them to reach every path with small inputs.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The direct twiddle table has at most 2^this entries.
    pub twiddle_bits: u32,
    /// Matrix rows with more terms get a kernel of their own.
    pub short_terms: u32,
    /// 2^this neighbouring threads write neighbouring matrix results.
    pub tile_bits: u32,
    /// The cost of a bucket, in tenths of the cost of adding one point to it. It sets the window width.
    pub bucket_cost: usize,
    /// The most entries that one thread adds up.
    pub span: usize,
    /// Windows are sorted together up to this many digits.
    pub batch_digits: usize,
    /// Buckets filled by one scatter launch.
    pub scatter_keys: usize,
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
            tile_bits: 2,
            bucket_cost: 40,
            span: 128,
            batch_digits: 1 << 26,
            scatter_keys: 1 << 18,
            segment_bytes: [192 << 20, 1536 << 20],
            bounce_bytes: 128 << 20,
        }
    }
}
