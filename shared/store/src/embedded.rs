//! A store in one file, for one process. Its secrets are in a folder beside that.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Bound;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::RwLock;
use redb::{
    Database, DatabaseError, ReadableDatabase, ReadableTable, StorageError, TableDefinition,
    WriteTransaction,
};

use crate::error::{Error, Result};
use crate::secret_files::SecretFiles;
use crate::store::{Batch, Ends, Micros, Plan, SECRET_PREFIX, Store};
use crate::wakeups::Wakeups;

const VALUES: TableDefinition<&str, &[u8]> = TableDefinition::new("values");
const INDEXES: TableDefinition<(&str, &str), ()> = TableDefinition::new("indexes");
const COUNTERS: TableDefinition<&str, i64> = TableDefinition::new("tallies");
const CACHE_BYTES: usize = 64 << 20;

type RedbResult<T> = std::result::Result<T, redb::Error>;

/// A redb file.
pub struct EmbeddedStore {
    path: PathBuf,
    /// After an I/O error, such as a full disk, redb refuses all work until it is opened again.
    database: RwLock<Option<Database>>,
    /// The database has an empty value for each.
    secrets: SecretFiles,
    wakeups: Wakeups,
}

fn open_database(path: &Path) -> std::result::Result<Database, DatabaseError> {
    let open = || Database::builder().set_cache_size(CACHE_BYTES).open(path);
    // redb panics at some kinds of damage, such as a file that is cut short.
    catch_unwind(open).unwrap_or_else(|_| {
        let cause = "its parts do not fit together".into();
        Err(StorageError::Corrupted(cause).into())
    })
}

/// The file gets its name only once it is whole, so a full disk or a crash leaves none.
fn create_database(path: &Path) -> RedbResult<()> {
    let unfinished = path.with_added_extension("new");
    File::create(&unfinished)?;
    drop(Database::create(&unfinished)?);
    Ok(fs::rename(unfinished, path)?)
}

fn cannot_open(path: &Path, cause: DatabaseError) -> Error {
    let shown = path.display();
    let is_about_access = matches!(
        &cause,
        DatabaseError::Storage(StorageError::Io(cause)) if cause.raw_os_error().is_some()
    );
    let is_empty = fs::metadata(path).is_ok_and(|file| file.len() == 0);
    let way_out = "Restore it from a backup, or move it away to start with no jobs, and then \
                   submit the unfinished ones again";
    Error::Unusable(match cause {
        DatabaseError::DatabaseAlreadyOpen => {
            format!("another process has {shown} open; give each its own --data")
        }
        _ if is_about_access => format!("{shown}: {cause}"),
        _ if is_empty => format!("{shown} is empty, so any jobs that it held are lost. {way_out}"),
        _ => format!("{shown} is damaged ({cause}). {way_out}"),
    })
}

impl EmbeddedStore {
    /// Creates the file if there is none. One that is damaged or empty is left as it is.
    pub fn open(path: &Path) -> Result<Self> {
        // A link to a disk that is not mounted counts as a file.
        if fs::symlink_metadata(path).is_err() {
            create_database(path).map_err(|cause| {
                Error::Unusable(format!("cannot create {}: {cause}", path.display()))
            })?;
        }
        let database = open_database(path).map_err(|cause| cannot_open(path, cause))?;
        let store = Self {
            path: path.into(),
            database: RwLock::new(Some(database)),
            secrets: SecretFiles::beside(path),
            wakeups: Wakeups::default(),
        };
        // Creates the tables, which readers expect.
        store.commit(Batch::default())?;
        store.with_database(|database| store.remove_stray_secrets(database))?;
        Ok(store)
    }

    fn with_database<T>(&self, work: impl FnOnce(&Database) -> RedbResult<T>) -> Result<T> {
        let outcome = match &*self.database.read() {
            Some(database) => work(database),
            None => Err(redb::Error::PreviousIo),
        };
        outcome.map_err(|cause| {
            self.reopen();
            Error::Unavailable(format!("{}: {cause}", self.path.display()))
        })
    }

    fn reopen(&self) {
        let mut database = self.database.write();
        // Closed first, to release the file's lock.
        *database = None;
        *database = open_database(&self.path).ok();
        if let Some(database) = &*database {
            let _ = self.remove_stray_secrets(database);
        }
    }

    /// A crash or a failed commit leaves them. No write may be under way.
    fn remove_stray_secrets(&self, database: &Database) -> RedbResult<()> {
        let values = database.begin_read()?.open_table(VALUES)?;
        for key in self.secrets.keys()? {
            if is_secret(&key) && values.get(key.as_str())?.is_none() {
                self.secrets.remove(&key)?;
            }
        }
        Ok(())
    }

    fn read(
        &self,
        values: &impl ReadableTable<&'static str, &'static [u8]>,
        keys: &[String],
    ) -> RedbResult<Vec<Option<Vec<u8>>>> {
        let mut found = Vec::new();
        for key in keys {
            found.push(match values.get(key.as_str())? {
                Some(_) if is_secret(key) => self.secrets.read(key)?,
                value => value.map(|value| value.value().to_vec()),
            });
        }
        Ok(found)
    }

    /// A secret's file is there for as long as the database names it.
    fn commit_with_secrets(&self, transaction: WriteTransaction, batch: &Batch) -> RedbResult<()> {
        let secrets = || batch.write.iter().filter(|(key, _)| is_secret(key));
        for (key, value) in secrets() {
            if let Some(value) = value {
                self.secrets.write(key, value)?;
            }
        }
        write(&transaction, batch)?;
        transaction.commit()?;
        for (key, _) in secrets().filter(|(_, value)| value.is_none()) {
            self.secrets.remove(key)?;
        }
        Ok(())
    }
}

impl Store for EmbeddedStore {
    fn now(&self) -> Result<Micros> {
        Ok(SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as Micros)
    }

    fn get(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        self.with_database(|database| self.read(&database.begin_read()?.open_table(VALUES)?, keys))
    }

    fn members(&self, indexes: &[String], after: &str, limit: usize) -> Result<Vec<Vec<String>>> {
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(INDEXES)?;
            let mut all = Vec::new();
            for index in indexes {
                let next_index = format!("{index}\0");
                let start = Bound::Excluded((index.as_str(), after));
                let end = Bound::Excluded((next_index.as_str(), ""));
                let mut members = Vec::new();
                for entry in table.range((start, end))?.take(limit) {
                    let (key, _) = entry?;
                    let (_, member) = key.value();
                    members.push(member.to_owned());
                }
                all.push(members);
            }
            Ok(all)
        })
    }

    fn ends(&self, indexes: &[String], limit: usize) -> Result<Vec<Ends>> {
        let firsts = self.members(indexes, "", limit)?;
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(INDEXES)?;
            let mut all = Vec::new();
            for (index, first) in indexes.iter().zip(&firsts) {
                let next_index = format!("{index}\0");
                let mut whole = table.range((index.as_str(), "")..(next_index.as_str(), ""))?;
                let last = whole.next_back().transpose()?;
                all.push(Ends {
                    first: first.clone(),
                    last: last.map(|(key, _)| key.value().1.to_owned()),
                });
            }
            Ok(all)
        })
    }

    fn count_between(&self, index: &str, bounds: &[String]) -> Result<Vec<u64>> {
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(INDEXES)?;
            let mut counts = Vec::new();
            for [from, to] in bounds.array_windows() {
                let members = table.range((index, from.as_str())..(index, to.as_str()))?;
                counts.push(members.count() as u64);
            }
            Ok(counts)
        })
    }

    fn counters(&self) -> Result<BTreeMap<String, i64>> {
        self.with_database(|database| {
            let table = database.begin_read()?.open_table(COUNTERS)?;
            let mut counters = BTreeMap::new();
            for entry in table.iter()? {
                let (name, count) = entry?;
                counters.insert(name.value().to_owned(), count.value());
            }
            Ok(counters)
        })
    }

    fn transact(&self, keys: &[String], plan: Plan) -> Result<()> {
        let planned = self.with_database(|database| {
            // There is one writer at a time, so nothing can change under the plan.
            let transaction = database.begin_write()?;
            let found = self.read(&transaction.open_table(VALUES)?, keys)?;
            let planned = self.now().and_then(|now| plan(&found, now));
            if let Ok(Some(batch)) = &planned {
                self.commit_with_secrets(transaction, batch)?;
            }
            Ok(planned)
        })?;
        if let Some(batch) = planned? {
            for topic in batch.wake {
                self.wakeups.wake(topic);
            }
        }
        Ok(())
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let mut batch = Some(batch);
        self.transact(&[], &mut |_, _| Ok(batch.take()))
    }

    fn wakeups(&self) -> &Wakeups {
        &self.wakeups
    }

    fn with_own_connection(self: Arc<Self>) -> Arc<dyn Store> {
        self
    }
}

fn is_secret(key: &str) -> bool {
    key.starts_with(SECRET_PREFIX)
}

fn write(transaction: &WriteTransaction, batch: &Batch) -> RedbResult<()> {
    let mut values = transaction.open_table(VALUES)?;
    for (key, value) in &batch.write {
        match value {
            Some(_) if is_secret(key) => values.insert(key.as_str(), &[][..])?,
            Some(value) => values.insert(key.as_str(), value.as_slice())?,
            None => values.remove(key.as_str())?,
        };
    }
    let mut indexes = transaction.open_table(INDEXES)?;
    for (index, member) in &batch.unlist {
        indexes.remove((index.as_str(), member.as_str()))?;
    }
    for (index, member) in &batch.list {
        indexes.insert((index.as_str(), member.as_str()), ())?;
    }
    let mut counters = transaction.open_table(COUNTERS)?;
    for (name, amount) in &batch.count {
        let count = counters
            .get(name.as_str())?
            .map_or(0, |count| count.value());
        counters.insert(name.as_str(), count + amount)?;
    }
    Ok(())
}
