//! Sealing calls on disk, from before they are answered until their results have been returned.
//! The miner waits for such a result without limit, and gives the task to nobody else.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::types::{CallId, SectorId};

/// A sealing method, by Lotus's name.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
pub enum Method {
    SealCommit2,
    ProveReplicaUpdate2,
}

/// All of it is in its file's name, so that even a damaged file gets its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub method: Method,
    pub id: CallId,
}

impl Call {
    fn file_name(self) -> String {
        let CallId { sector, id } = self.id;
        format!(
            "{}_{}_{}_{id}.json",
            self.method, sector.miner, sector.number
        )
    }

    fn from_file_name(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(".json")?.splitn(4, '_');
        let method = parts.next()?.parse().ok()?;
        let sector = SectorId {
            miner: parts.next()?.parse().ok()?,
            number: parts.next()?.parse().ok()?,
        };
        let id = parts.next()?.parse().ok()?;
        let id = CallId { sector, id };
        Some(Self { method, id })
    }
}

/// One miner's folder, which no other process can have open. Each file is a request as it came.
pub struct Journal {
    folder: PathBuf,
    _lock: File,
}

impl Journal {
    /// Also returns the calls that an earlier process left.
    pub fn open(data: &Path, miner: u64) -> Result<(Self, Vec<Call>)> {
        let folder = data.join(format!("lotus-calls/f0{miner}"));
        let cannot_use = || format!("cannot keep calls in {}; check --data", folder.display());
        fs::create_dir_all(&folder).with_context(cannot_use)?;
        let lock = File::create(folder.join("lock")).with_context(cannot_use)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another worker keeps its calls in {}; give each its own --data",
                folder.display()
            ),
            outcome => outcome.with_context(cannot_use)?,
        }
        let mut calls = Vec::new();
        for entry in folder.read_dir().with_context(cannot_use)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            calls.extend(Call::from_file_name(&name));
            // It was never answered.
            if name.ends_with(".unfinished") {
                fs::remove_file(entry.path())?;
            }
        }
        Ok((
            Self {
                folder,
                _lock: lock,
            },
            calls,
        ))
    }

    /// Once this has succeeded, the call outlasts a power cut.
    pub fn record(&self, call: Call, request: &[u8]) -> io::Result<()> {
        let path = self.folder.join(call.file_name());
        let unfinished = path.with_extension("unfinished");
        let mut file = File::create(&unfinished)?;
        if let Err(error) = file.write_all(request).and_then(|()| file.sync_all()) {
            // On a full disk, the others may need its room to get through.
            let _ = fs::remove_file(&unfinished);
            return Err(error);
        }
        fs::rename(unfinished, path)?;
        File::open(&self.folder)?.sync_all()
    }

    pub fn request(&self, call: Call) -> io::Result<Vec<u8>> {
        fs::read(self.folder.join(call.file_name()))
    }

    pub fn forget(&self, call: Call) -> io::Result<()> {
        fs::remove_file(self.folder.join(call.file_name()))
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn a_call_is_there_for_the_next_process_of_its_miner_alone() {
        let data = tempfile::tempdir().unwrap();
        let open = |miner| Journal::open(data.path(), miner);
        let sector = SectorId {
            miner: 7,
            number: u64::MAX,
        };
        let id = CallId {
            sector,
            id: Uuid::new_v4(),
        };
        let call = Call {
            method: Method::ProveReplicaUpdate2,
            id,
        };

        let (journal, _) = open(7).unwrap();
        journal.record(call, b"request").unwrap();
        assert!(
            open(7)
                .err()
                .unwrap()
                .to_string()
                .contains("another worker")
        );
        assert_eq!(open(8).unwrap().1, []);
        drop(journal);

        let (journal, calls) = open(7).unwrap();
        assert_eq!(calls, [call]);
        assert_eq!(journal.request(call).unwrap(), b"request");
        journal.forget(call).unwrap();
        drop(journal);
        assert_eq!(open(7).unwrap().1, []);
    }
}
