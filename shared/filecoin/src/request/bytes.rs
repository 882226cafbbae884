//! For programs that hold a job as the bytes of its JSON body, and have no parameters.

use proofyard_workload::{JobOverrides, Result, Sharded};

use super::body::decode_json;
use super::file::file_to_json;
use crate::kinds::job::{self, Job};
use crate::protocol::param_names::ParamSet;

/// Makes a job's body of a job, a lotus-bench `c1.json`, a bare commit-1 output or a damocles C2
/// or SnapProve task.
pub fn job_from_file(file: &[u8], overrides: &JobOverrides) -> Result<Vec<u8>> {
    file_to_json(file, overrides)
}

/// The circuit that proves a job, and the aggregation key if that is needed too.
pub fn parameters_of(body: &[u8]) -> Result<Vec<ParamSet>> {
    let request = decode_json(body)?;
    let job = Job::decode(&request)?;
    let mut sets = vec![ParamSet::Circuit(job.circuit())];
    if job.is_aggregated() && request.aggregate != Some(false) {
        sets.push(ParamSet::SnarkPack);
    }
    Ok(sets)
}

/// Checks a job and cuts it into partitions. It needs no parameters, and so names no key.
pub fn shard(body: &[u8]) -> Result<Sharded> {
    job::shard(decode_json(body)?)
}
