//! A store in one file, for one process.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::RwLock;
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};

use super::{Batch, Store};
use crate::{Error, Micros, Result, Signal};

const VALUES: TableDefinition<&str, &[u8]> = TableDefinition::new("values");
const INDEXES: TableDefinition<(&str, &str), ()> = TableDefinition::new("indexes");
const CACHE_BYTES: usize = 64 << 20;

pub struct EmbeddedStore {
    path: PathBuf,
    /// After an I/O error, such as a full disk, redb refuses all work until it is opened again.
    database: RwLock<Option<Database>>,
    changes: Signal,
}

fn open_database(path: &Path) -> std::result::Result<Database, DatabaseError> {
    Database::builder().set_cache_size(CACHE_BYTES).create(path)
}

impl EmbeddedStore {
    pub fn open(path: &Path) -> Result<Self> {
        let database = open_database(path).map_err(|cause| {
            Error::Unusable(match cause {
                DatabaseError::DatabaseAlreadyOpen => {
                    format!("another process has {} open; give each its own --data", path.display())
                }
                cause => format!("{}: {cause}", path.display()),
            })
        })?;
        let store = Self { path: path.into(), database: RwLock::new(Some(database)), changes: Signal::default() };
        // Creates the tables, which readers expect.
        store.commit(Batch::default())?;
        Ok(store)
    }

    fn with<T>(&self, work: impl FnOnce(&Database) -> std::result::Result<T, redb::Error>) -> Result<T> {
        let outcome = self.database.read().as_ref().map_or(Err(redb::Error::PreviousIo), work);
        outcome.map_err(|cause| {
            let mut database = self.database.write();
            // Closed first, to release the file's lock.
            *database = None;
            *database = open_database(&self.path).ok();
            Error::Store(format!("{}: {cause}", self.path.display()))
        })
    }
}

impl Store for EmbeddedStore {
    fn now(&self) -> Result<Micros> {
        Ok(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as Micros)
    }

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.with(|database| {
            Ok(database.begin_read()?.open_table(VALUES)?.get(key)?.map(|value| value.value().to_vec()))
        })
    }

    fn first(&self, index: &str, limit: usize) -> Result<Vec<String>> {
        self.with(|database| {
            let (table, past) = (database.begin_read()?.open_table(INDEXES)?, format!("{index}\0"));
            let members = table.range((index, "")..(past.as_str(), ""))?.take(limit);
            members.map(|entry| Ok(entry?.0.value().1.to_owned())).collect()
        })
    }

    fn commit(&self, batch: Batch) -> Result<bool> {
        let committed = self.with(|database| {
            let transaction = database.begin_write()?;
            {
                let (mut values, mut indexes) = (transaction.open_table(VALUES)?, transaction.open_table(INDEXES)?);
                for (key, expected) in &batch.expect {
                    if values.get(key.as_str())?.as_ref().map(|found| found.value()) != expected.as_deref() {
                        return Ok(false);
                    }
                }
                for (key, value) in &batch.write {
                    match value {
                        Some(value) => values.insert(key.as_str(), value.as_slice())?,
                        None => values.remove(key.as_str())?,
                    };
                }
                for (index, member) in &batch.unlist {
                    indexes.remove((*index, member.as_str()))?;
                }
                for (index, member) in &batch.list {
                    indexes.insert((*index, member.as_str()), ())?;
                }
            }
            transaction.commit()?;
            Ok(true)
        })?;
        if committed && !batch.quiet {
            self.changes.raise();
        }
        Ok(committed)
    }

    fn changes(&self) -> &Signal {
        &self.changes
    }
}
