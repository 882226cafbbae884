//! Gives a node the same name each time that it starts.
//!
//! A default name is kept in a file under `--data`, which its node holds a lock on. So several
//! nodes that share the folder each get their own, and a new container gets the last one's.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use proofyard_membership::host_name;
use proofyard_types::Role;

use crate::flags::DataFlag;

const MAX_NAME_BYTES: usize = 64;

/// For `--name`. Names go into keys, paths and metrics as they are.
pub fn parse(text: &str) -> Result<String, String> {
    let name = text.trim();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    if !starts_well || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
        return Err(format!(
            "give up to {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores, starting with a letter or a digit"
        ));
    }
    Ok(name.into())
}

/// A GPU node's name stays with its `--devices`, which is empty for all cards.
pub fn kept_name(data: &DataFlag, role: Role, devices: &str) -> String {
    let sort = format!("{role}-{:08x}", crc32fast::hash(devices.as_bytes()));
    let fresh = format!("{role}-{}-{:04x}", host_name(), rand::random::<u16>());
    let kept = data
        .created()
        .and_then(|data| Ok(take_free(&data.join("names"), &sort, &fresh)?));
    kept.unwrap_or_else(|error| {
        tracing::warn!("this node's name will not outlast it, so give it --name or a --data that it can write: {error:#}");
        fresh
    })
}

fn take_free(folder: &Path, sort: &str, fresh: &str) -> io::Result<String> {
    fs::create_dir_all(folder)?;
    let mut options = File::options();
    options.read(true).append(true).create(true);
    for number in 1.. {
        let mut file = options.open(folder.join(format!("{sort}.{number}")))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => continue,
            outcome => outcome?,
        }
        let mut name = String::new();
        file.read_to_string(&mut name)?;
        if name.trim().is_empty() {
            writeln!(file, "{fresh}")?;
            name = fresh.into();
        }
        // The lock lasts until the process ends.
        std::mem::forget(file);
        return Ok(name.trim().into());
    }
    unreachable!("some number is free")
}
