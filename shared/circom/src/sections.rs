//! The container of `.zkey`, `.wtns` and `.r1cs` files: four letters, a version, and numbered
//! sections in any order. All numbers are little-endian.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use proofyard_groth16::host_memory;

use crate::curve::CurveName;
use crate::error::{Error, Result};
use crate::stamp::Stamp;

/// Real files have at most a few dozen.
const MAX_SECTIONS: u32 = 1000;
/// Far above any real one, so that a damaged size allocates nothing.
const MAX_PRIME_BYTES: usize = 256;

/// One kind of file.
#[derive(Clone, Copy)]
pub struct Format {
    pub letters: &'static str,
    pub version: u32,
}

pub const ZKEY: Format = Format {
    letters: "zkey",
    version: 1,
};
pub const WTNS: Format = Format {
    letters: "wtns",
    version: 2,
};
pub const R1CS: Format = Format {
    letters: "r1cs",
    version: 1,
};

/// An open file, all of whose sections lie within it.
pub struct Sections<'a> {
    path: PathBuf,
    source: Source<'a>,
    places: BTreeMap<u32, Range<u64>>,
}

enum Source<'a> {
    File(File, Stamp),
    Memory(&'a [u8]),
}

impl<'a> Sections<'a> {
    pub fn open(path: &Path, format: Format) -> Result<Self> {
        let fault = |cause: &dyn Display| Error::File {
            path: path.into(),
            cause: cause.to_string(),
        };
        // Before opening, which on a pipe would wait for a writer.
        let metadata = path.metadata().map_err(|cause| fault(&cause))?;
        if !metadata.is_file() {
            return Err(fault(&"it is not a regular file"));
        }
        let file = File::open(path).map_err(|cause| fault(&cause))?;
        let source = Source::File(file, Stamp::from(&metadata));
        Self::read(path, source, metadata.len(), format)
    }

    /// Errors call it `name`.
    pub fn in_memory(name: &str, bytes: &'a [u8], format: Format) -> Result<Self> {
        let length = bytes.len() as u64;
        Self::read(name.as_ref(), Source::Memory(bytes), length, format)
    }

    fn read(path: &Path, source: Source<'a>, length: u64, format: Format) -> Result<Self> {
        let mut sections = Self {
            path: path.into(),
            source,
            places: BTreeMap::new(),
        };
        sections.check_format(format)?;
        sections.find_places(length)?;
        Ok(sections)
    }

    pub fn has_changed(&self) -> bool {
        matches!(self.source, Source::File(_, stamp) if Stamp::of(&self.path) != Some(stamp))
    }

    fn check_format(&self, format: Format) -> Result<()> {
        let expected = format.letters;
        let found: [u8; 4] = self.array_at(0)?;
        if found != expected.as_bytes() {
            let sibling = [ZKEY, WTNS, R1CS]
                .into_iter()
                .find(|other| found == other.letters.as_bytes());
            return Err(self.fault(match sibling {
                Some(other) => format!("it is a .{} file, not a .{expected} file", other.letters),
                None => format!("it is not a .{expected} file: those begin with {expected:?}"),
            }));
        }
        let version = u32::from_le_bytes(self.array_at(4)?);
        if version > format.version {
            let known = format.version;
            return Err(self.fault(format!(
                "it is of version {version}, and {known} is the last known"
            )));
        }
        Ok(())
    }

    fn find_places(&mut self, file_bytes: u64) -> Result<()> {
        let count = u32::from_le_bytes(self.array_at(8)?);
        if count > MAX_SECTIONS {
            return Err(self.fault(format!("it claims over {MAX_SECTIONS} sections")));
        }
        let mut position = 12;
        for _ in 0..count {
            let number = u32::from_le_bytes(self.array_at(position)?);
            let bytes = u64::from_le_bytes(self.array_at(position + 4)?);
            let start = position + 12;
            position = start.saturating_add(bytes);
            if position > file_bytes {
                return Err(self.fault(format!(
                    "it is cut short: it has {file_bytes} bytes, and section {number} ends at {position}"
                )));
            }
            if self.places.insert(number, start..position).is_some() {
                return Err(self.fault(format!("it has section {number} twice")));
            }
        }
        Ok(())
    }

    pub fn fault(&self, cause: impl Display) -> Error {
        Error::File {
            path: self.path.clone(),
            cause: cause.to_string(),
        }
    }

    fn fill_at(&self, bytes: &mut [u8], position: u64) -> Result<()> {
        let outcome = match &self.source {
            Source::File(file, _) => file.read_exact_at(bytes, position),
            Source::Memory(all) => {
                let mut rest = all.get(position as usize..).unwrap_or_default();
                rest.read_exact(bytes)
            }
        };
        outcome.map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.fault("it is cut short"),
            _ => self.fault(cause),
        })
    }

    fn array_at<const N: usize>(&self, position: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill_at(&mut bytes, position)?;
        Ok(bytes)
    }

    fn place(&self, section: u32) -> Result<&Range<u64>> {
        let place = self.places.get(&section);
        place.ok_or_else(|| self.fault(format!("it lacks section {section}")))
    }

    pub fn size(&self, section: u32) -> Result<u64> {
        self.place(section).map(|place| place.end - place.start)
    }

    /// Call this before allocating for what a header claims.
    pub fn check_size(&self, section: u32, expected: u64) -> Result<()> {
        match self.size(section)? {
            size if size == expected => Ok(()),
            size => Err(self.fault(format!(
                "section {section} has {size} bytes, where its counts need {expected}"
            ))),
        }
    }

    /// From `offset` within that section.
    pub fn fill(&self, section: u32, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if offset + bytes.len() as u64 > self.size(section)? {
            return Err(self.fault(format!("section {section} is too short")));
        }
        self.fill_at(bytes, self.place(section)?.start + offset)
    }

    /// All of one section.
    pub fn whole(&self, section: u32) -> Result<Cow<'_, [u8]>> {
        let Range { start, end } = *self.place(section)?;
        if let Source::Memory(all) = &self.source {
            return Ok(all[start as usize..end as usize].into());
        }
        host_memory::check(end - start)?;
        let mut bytes = vec![0; (end - start) as usize];
        self.fill_at(&mut bytes, start)?;
        Ok(bytes.into())
    }

    /// Reads a section's fields in turn.
    pub fn fields(&self, section: u32) -> Fields<'_> {
        Fields {
            sections: self,
            section,
            buffer: Vec::new(),
            used: 0,
            next_offset: 0,
        }
    }
}

/// A buffered reader of one section.
pub struct Fields<'a> {
    sections: &'a Sections<'a>,
    section: u32,
    buffer: Vec<u8>,
    used: usize,
    next_offset: u64,
}

impl Fields<'_> {
    const BUFFER_BYTES: u64 = 1 << 16;

    pub fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        if self.used + count > self.buffer.len() {
            let offset = self.next_offset;
            let left = self.sections.size(self.section)? - offset;
            let wanted = count.max(left.min(Self::BUFFER_BYTES) as usize);
            self.buffer.resize(wanted, 0);
            self.sections.fill(self.section, offset, &mut self.buffer)?;
            self.used = 0;
        }
        self.used += count;
        self.next_offset += count as u64;
        Ok(&self.buffer[self.used - count..self.used])
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("it has that length"))
    }

    /// A u32.
    pub fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    /// Its size comes first.
    pub fn prime(&mut self) -> Result<Vec<u8>> {
        let size = self.count()?;
        if size > MAX_PRIME_BYTES {
            return Err(self.sections.fault("its header is damaged"));
        }
        Ok(self.bytes(size)?.to_vec())
    }

    /// From the prime of its scalars.
    pub fn curve(&mut self) -> Result<CurveName> {
        CurveName::with_order(&self.prime()?).ok_or_else(|| {
            self.sections
                .fault("its prime is not that of BN254 (bn128) or BLS12-381")
        })
    }

    /// The same, which must be the key's.
    pub fn expect_curve(&mut self, of_key: CurveName) -> Result<()> {
        match self.curve()? {
            curve if curve == of_key => Ok(()),
            curve => Err(self.sections.fault(format!(
                "it is for {curve}, and the key for {of_key}; see circom's --prime"
            ))),
        }
    }
}
