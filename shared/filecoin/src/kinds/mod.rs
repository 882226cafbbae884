//! Checks a request and cuts it into partitions: a file for each kind, and `job` for any.

mod byte_fields;
pub mod damage;
pub mod job;
pub mod porep;
pub mod post;
pub mod snap;
