//! Charges, summed by tenant, miner and kind.

use std::collections::BTreeMap;
use std::ops::Range;

use proofyard_api::UsageRow;
use proofyard_queue::{Queue, Result, Usage};
use proofyard_store::Micros;

use crate::caller::Caller;

/// Of the jobs that the caller sees, and that ended in that span.
pub fn usage(queue: &Queue, caller: &Caller, span: Range<Micros>) -> Result<Vec<UsageRow>> {
    let mut rows = Vec::new();
    let tenants = queue.tenants()?.into_iter().map(|(tenant, _)| tenant);
    for tenant in tenants.filter(|tenant| caller.sees(tenant)) {
        let mut sums = BTreeMap::<_, Usage>::new();
        queue.charges(&tenant, span.clone(), |charge| {
            *sums.entry((charge.miner_id, charge.kind)).or_default() += charge.usage;
        })?;
        // Jobs that were cancelled before any work come to nothing.
        sums.retain(|_, usage| *usage != Usage::default());
        rows.extend(sums.into_iter().map(|((miner_id, kind), usage)| UsageRow {
            tenant: tenant.clone(),
            miner_id,
            kind,
            done: usage.done,
            failed: usage.failed,
            gpu_seconds: usage.gpu_nanos as f64 / 1e9,
        }));
    }
    Ok(rows)
}
