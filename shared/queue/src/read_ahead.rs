//! A claim asks a lane for its first job, for that tenant's first few, and whether another tenant
//! follows. Each call to the store waits behind its writes to disk, so one read answers what it can:
//! with a single tenant, all three.

use proofyard_store::{Ends, Store};

use crate::error::Result;

/// The ends of some indexes, as they were when it was made.
pub struct ReadAhead<'a> {
    store: &'a dyn Store,
    indexes: &'a [String],
    ends: Vec<Ends>,
}

impl<'a> ReadAhead<'a> {
    /// Reads the first `limit` of each, and its last.
    pub fn new(store: &'a dyn Store, indexes: &'a [String], limit: usize) -> Result<Self> {
        Ok(Self {
            ends: store.ends(indexes, limit)?,
            store,
            indexes,
        })
    }

    /// As [`Store::members`], which it calls only if the ends do not tell.
    pub fn members(&self, after: &str, limit: usize) -> Result<Vec<Vec<String>>> {
        let known = |ends| known_members(ends, after, limit);
        match self.ends.iter().map(known).collect() {
            Some(members) => Ok(members),
            None => Ok(self.store.members(self.indexes, after, limit)?),
        }
    }
}

/// `None` if some may lie between the ends.
fn known_members(ends: &Ends, after: &str, limit: usize) -> Option<Vec<String>> {
    let rest = ends.first.iter().filter(|member| member.as_str() > after);
    let found: Vec<_> = rest.take(limit).cloned().collect();
    let reached = found.last().map_or(after, String::as_str);
    let has_no_more = ends.last.as_deref() <= Some(reached);
    (has_no_more || found.len() == limit).then_some(found)
}

#[cfg(test)]
mod tests {
    use proofyard_store::{Batch, EmbeddedStore};

    use super::*;

    #[test]
    fn the_ends_tell_what_is_at_the_start_and_that_nothing_is_past_the_last() {
        let ends = Ends {
            first: vec!["a".into(), "b".into()],
            last: Some("y".into()),
        };
        assert_eq!(known_members(&ends, "", 2), Some(ends.first.clone()));
        assert_eq!(known_members(&ends, "y", 2), Some(Vec::new()));
        assert_eq!(known_members(&ends, "a", 2), None);
    }

    #[test]
    fn it_answers_as_the_store_does() {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("jobs")).unwrap();
        let contents = [("long", "abcdeg"), ("short", "cf"), ("empty", "")];
        let mut batch = Batch::default();
        for (index, members) in contents {
            let entries = members.chars().map(|member| (index.into(), member.into()));
            batch.list.extend(entries);
        }
        store.commit(batch).unwrap();

        let indexes = contents.map(|(index, _)| index.to_owned());
        for read in 1..8 {
            let ahead = ReadAhead::new(&store, &indexes, read).unwrap();
            for after in ["", "a", "bb", "c", "e", "f", "z"] {
                for limit in 1..8 {
                    let expected = store.members(&indexes, after, limit).unwrap();
                    let ours = ahead.members(after, limit).unwrap();
                    assert_eq!(
                        ours, expected,
                        "{limit} after {after:?}, having read {read}"
                    );
                }
            }
        }
    }
}
