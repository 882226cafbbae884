//! The store's format, and the step from the one before.
//!
//! Format 2 only adds to format 1: fields with defaults, and the indexes of tenants, outstanding
//! work and usage. So a node works on either, and only a coordinator needs the newer.

use proofyard_store::{Batch, Error as StoreError, Store, decode};
use proofyard_types::Tenant;

use crate::error::Result;
use crate::filter::Filter;
use crate::job::Job;
use crate::queue::Queue;
use crate::records::job_key;
use crate::sort_key::SortKey;
use crate::{indexes, tenants, usage};

const FORMAT_KEY: &str = "format";
/// The version of everything in the store: keys, indexes, counters, wake-ups and the JSON of
/// records.
const FORMAT: &[u8] = b"2";
const EARLIER_FORMAT: &[u8] = b"1";
const JOBS_AT_A_TIME: usize = 200;

fn marked() -> Batch {
    Batch {
        write: vec![(FORMAT_KEY.into(), Some(FORMAT.into()))],
        list: vec![tenants::entry(&Tenant::default())],
        ..Batch::default()
    }
}

/// Marks an empty store, and refuses one of a later release.
pub fn check_format(store: &impl Store) -> Result<()> {
    store.transact(
        &[FORMAT_KEY.into()],
        &mut |found, _| match found[0].as_deref() {
            None => Ok(Some(marked())),
            Some(FORMAT | EARLIER_FORMAT) => Ok(None),
            Some(format) => Err(StoreError::Unusable(format!(
                "it has format {}, from a newer Proofyard; upgrade this one",
                format.escape_ascii()
            ))),
        },
    )?;
    Ok(())
}

impl Queue {
    /// Brings a store to the current format. It changes no record and marks the store last, so
    /// after a kill it just runs again.
    pub fn upgrade(&self) -> Result<()> {
        if self.store().value(FORMAT_KEY)?.as_deref() != Some(EARLIER_FORMAT) {
            return Ok(());
        }
        let all = Filter::default().indexes().remove(0);
        let mut members = self.store().members_of(&all, "", JOBS_AT_A_TIME)?;
        while let Some(last) = members.last() {
            self.index_anew(&members)?;
            members = self.store().members_of(&all, last, JOBS_AT_A_TIME)?;
        }
        self.store().commit(marked())?;
        tracing::info!("upgraded the store to format {}", FORMAT.escape_ascii());
        Ok(())
    }

    fn index_anew(&self, members: &[String]) -> Result<()> {
        let listed = members.iter().filter_map(|member| SortKey::parse(member));
        let keys: Vec<_> = listed.map(|key| job_key(key.job)).collect();
        self.store().transact(&keys, &mut |found, _| {
            let mut batch = Batch::default();
            for (key, record) in keys.iter().zip(found) {
                // As everywhere, one damaged record must not stop the others.
                if let Ok(Some(job)) = decode::<Job>(key, record) {
                    batch.list.extend(indexes::entries(&job));
                    batch.list.extend(usage::entry(&job));
                }
            }
            Ok(Some(batch))
        })?;
        Ok(())
    }
}
