//! From a request to queued partitions: what is refused, what reads alike, and what is released.

mod decoding;
mod other_tools;
mod refusals;
mod released;
mod support;
