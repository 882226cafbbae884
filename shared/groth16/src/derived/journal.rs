//! Which of a derivation's tasks are done, so that it can go on after a kill.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::point_file::open_or_create;
use crate::error::{Error, Result};

const DONE: u8 = 1;

/// A heading, then a byte for each task. It is locked while it is open.
pub struct Journal {
    file: File,
    path: PathBuf,
    heading_bytes: usize,
    /// The tasks' bytes, as they were when it was opened.
    at_start: Vec<u8>,
}

impl Journal {
    /// One that has another heading is of other work, and is emptied.
    pub fn open(path: PathBuf, heading: &str) -> Result<Self> {
        let mut file = open_or_create(&path)?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::bad_file(
                &path,
                "another process is deriving this file",
            ));
        }
        let mut contents = Vec::new();
        file.read_to_end(&mut contents).map_err(Error::io(&path))?;
        let tasks = contents.strip_prefix(heading.as_bytes());
        let journal = Self {
            at_start: tasks.unwrap_or_default().to_vec(),
            heading_bytes: heading.len(),
            file,
            path,
        };
        if tasks.is_none() {
            journal.file.set_len(0).map_err(Error::io(&journal.path))?;
            journal.write(0, heading.as_bytes())?;
        }
        Ok(journal)
    }

    /// Whether an earlier run did it.
    pub fn was_done(&self, task: usize) -> bool {
        self.at_start.get(task) == Some(&DONE)
    }

    /// The task's output must be on the disk.
    pub fn note_done(&self, task: usize) -> Result<()> {
        self.write(self.heading_bytes + task, &[DONE])
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.file
            .write_all_at(bytes, offset as u64)
            .and_then(|()| self.file.sync_data())
            .map_err(Error::io(&self.path))
    }
}
