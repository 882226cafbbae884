//! Hashing takes about a minute for the largest files, so each digest is kept until its file
//! changes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A manifest keeps this many hex digits of a BLAKE2b-512.
const DIGEST_DIGITS: usize = 32;

/// Changes whenever a file is written or replaced, even if its modification time is put back.
#[derive(PartialEq, Eq)]
pub(crate) struct FileStamp(String);

impl FileStamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        let modified = (file.mtime(), file.mtime_nsec());
        let changed = (file.ctime(), file.ctime_nsec());
        Ok(Self(format!(
            "{} {} {modified:?} {changed:?}",
            file.ino(),
            file.len()
        )))
    }

    fn heading(&self) -> String {
        format!("proofyard digest 1\n{}\n", self.0)
    }
}

/// Computes files' digests, and remembers them in notes. It holds their folder, if there is one.
pub struct Digests(pub Option<PathBuf>);

impl Digests {
    /// Reads the whole file. `progress` is told the bytes just read.
    pub fn compute(path: &Path, progress: &dyn Fn(u64)) -> io::Result<String> {
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        let mut hasher = blake2b_simd::State::new();
        while let piece @ [_, ..] = file.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            file.consume(length);
            progress(length as u64);
        }
        Ok(hasher.finalize().to_hex()[..DIGEST_DIGITS].to_owned())
    }

    fn note_for(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.0.as_ref()?;
        let path = path.canonicalize().ok()?;
        let name = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
        Some(folder.join(format!("{name}.digest")))
    }

    /// The digest, if the file has not changed since it was last hashed.
    pub fn known(&self, path: &Path) -> Option<String> {
        let note = fs::read_to_string(self.note_for(path)?).ok()?;
        let heading = FileStamp::of(path).ok()?.heading();
        let digest = note.strip_prefix(&heading)?;
        (digest.len() == DIGEST_DIGITS).then(|| digest.into())
    }

    /// Notes what `digest` gives, unless the file changes meanwhile.
    pub fn keep(
        &self,
        path: &Path,
        digest: impl FnOnce() -> io::Result<String>,
    ) -> io::Result<String> {
        let heading = FileStamp::of(path)?.heading();
        let digest = digest()?;
        if let Err(error) = self.write_note(path, heading + &digest) {
            tracing::warn!(%error, "cannot keep the digest, so it will be checked again");
        }
        Ok(digest)
    }

    fn write_note(&self, path: &Path, text: String) -> io::Result<()> {
        if let Some(folder) = &self.0
            && let Some(note) = self.note_for(path)
        {
            fs::create_dir_all(folder)?;
            fs::write(note, text)?;
        }
        Ok(())
    }

    /// The file will be read again, though it looks unchanged.
    pub(super) fn forget(&self, path: &Path) {
        if let Some(note) = self.note_for(path) {
            let _ = fs::remove_file(note);
        }
    }

    /// From its note, or else computed and noted.
    pub fn get(&self, path: &Path, progress: &dyn Fn(u64)) -> io::Result<String> {
        if let Some(digest) = self.known(path) {
            return Ok(digest);
        }
        tracing::info!(?path, "checking the file's digest");
        self.keep(path, || Self::compute(path, progress))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_computed_once_for_each_version_of_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let digests = || Digests(Some(folder.path().join("cache")));
        let path = folder.path().join("file");
        fs::write(&path, "abc").unwrap();
        // From RFC 7693.
        let of_abc = "ba80a53f981c4d0d6a2797b69f12f6e9";
        assert_eq!(digests().get(&path, &|_| {}).unwrap(), of_abc);
        let unread = |_| panic!("a later start must not read the file");
        assert_eq!(digests().get(&path, &unread).unwrap(), of_abc);

        fs::write(&path, "abcd").unwrap();
        assert_ne!(digests().get(&path, &|_| {}).unwrap(), of_abc);
    }
}
