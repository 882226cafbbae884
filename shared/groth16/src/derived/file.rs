//! The derived file: a header, U for each row, then L' for each variable, inputs first.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use blstrs::G1Projective;
use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use ff::Field;

use super::arithmetic::PointArithmetic;
use super::point_file::{PointFile, open_or_create};
use crate::Fr;
use crate::assignment::Assignment;
use crate::backend::Progress;
use crate::circuit::{Circuit, Shape};
use crate::cpu::Arithmetic;
use crate::error::{Error, Result};
use crate::params::FINGERPRINT_DIGITS;
use crate::query::{G1_BYTES, Query};

const TAG: [u8; 20] = *b"proofyard derived 1\n";
const HEADER_BYTES: u64 = size_of::<Header>() as u64;
const CHECKSUM_DIGITS: usize = 32;
const BYTES_PER_READ: usize = 4 << 20;

/// Its counts are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    tag: [u8; 20],
    /// The parameter file's.
    fingerprint: [u8; FINGERPRINT_DIGITS],
    /// The start of the BLAKE3 hash of all the points, in hex.
    checksum: [u8; CHECKSUM_DIGITS],
    rows: u32,
    inputs: u32,
    variables: u32,
    unused: [u8; 20],
}

impl Header {
    fn new(shape: &Shape) -> Self {
        Self {
            tag: TAG,
            rows: shape.rows() as u32,
            inputs: shape.inputs() as u32,
            variables: shape.variables() as u32,
            ..Self::zeroed()
        }
    }

    fn counts(&self) -> [u32; 3] {
        [self.rows, self.inputs, self.variables]
    }

    fn file_bytes(&self) -> u64 {
        HEADER_BYTES + (u64::from(self.rows) + u64::from(self.variables)) * G1_BYTES as u64
    }
}

/// An open derived file. Its points take the place of a parameter file's h and l queries.
#[derive(Clone)]
pub struct DerivedFile {
    header: Header,
    pub(super) u: PointFile,
    pub(super) l: PointFile,
}

impl DerivedFile {
    /// The size of a circuit's.
    pub fn bytes_for(shape: &Shape) -> u64 {
        Header::new(shape).file_bytes()
    }

    /// Refuses a file that is cut short, of another version, or not of the parameter file that has
    /// this [fingerprint](crate::ParamFile::fingerprint). It is quick.
    pub fn open(path: &Path, fingerprint: &str) -> Result<Self> {
        let bad = |reason: &str| Error::bad_file(path, reason);
        let entry = path.metadata().map_err(Error::io(path))?;
        // Opening a pipe would wait for ever.
        if !entry.is_file() {
            return Err(bad("it is a folder or a device, and not a file"));
        }
        let file = File::open(path).map_err(Error::io(path))?;
        let mut header = Header::zeroed();
        let read = file.read_exact_at(bytes_of_mut(&mut header), 0);
        if read.is_err() || header.tag != TAG || header.inputs > header.variables {
            return Err(bad("it is not a derived file of this version"));
        }
        if header.fingerprint != fingerprint.as_bytes() {
            return Err(bad("it was derived from another parameter file"));
        }
        let (size, whole) = (entry.len(), header.file_bytes());
        if size != whole {
            return Err(bad(&format!("it has {size} bytes, and not {whole}")));
        }
        Ok(Self::with_header(file, path, header))
    }

    /// Opens one for writing, and keeps what it holds. It has no header until it is sealed.
    pub(super) fn unfinished(path: &Path, shape: &Shape) -> Result<Self> {
        let file = open_or_create(path)?;
        Ok(Self::with_header(file, path, Header::new(shape)))
    }

    fn with_header(file: File, path: &Path, header: Header) -> Self {
        let u = PointFile {
            file: Arc::new(file),
            path: path.to_owned(),
            offset: HEADER_BYTES,
            stored: 0..header.rows as usize,
        };
        let l = PointFile {
            offset: u.offset_of(u.stored.end),
            stored: 0..header.variables as usize,
            ..u.clone()
        };
        Self { header, u, l }
    }

    /// Writes the header, once all points are there.
    pub(super) fn seal(&mut self, fingerprint: &str) -> Result<()> {
        let checksum = self.compute_checksum(&|_| {})?;
        let header = &mut self.header;
        header.checksum.copy_from_slice(checksum.as_bytes());
        header.fingerprint.copy_from_slice(fingerprint.as_bytes());
        let written = self.u.file.write_all_at(bytes_of(header), 0);
        written.map_err(Error::io(self.path()))?;
        self.u.sync()
    }

    pub fn path(&self) -> &Path {
        &self.u.path
    }

    pub fn bytes(&self) -> u64 {
        self.header.file_bytes()
    }

    /// What its points' checksum was when it was made.
    pub fn checksum(&self) -> String {
        String::from_utf8_lossy(&self.header.checksum).into()
    }

    /// What it is now. This reads the whole file.
    pub fn compute_checksum(&self, progress: Progress) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; BYTES_PER_READ];
        for offset in (HEADER_BYTES..self.bytes()).step_by(BYTES_PER_READ) {
            let piece = &mut buffer[..BYTES_PER_READ.min((self.bytes() - offset) as usize)];
            let read = self.u.file.read_exact_at(piece, offset);
            read.map_err(Error::io(self.path()))?;
            hasher.update(piece);
            progress(piece.len() as u64);
        }
        Ok(hasher.finalize().to_hex()[..CHECKSUM_DIGITS].into())
    }

    /// Refuses the file of a circuit of another size.
    pub fn check_fits(&self, shape: &Shape) -> Result<()> {
        if self.header.counts() == Header::new(shape).counts() {
            return Ok(());
        }
        Err(Error::bad_file(self.path(), "it is for another circuit"))
    }

    /// The points that take a query's place, if any do: their vector, and their indexes in it.
    pub(crate) fn replacing(&self, query: Query) -> Option<(&PointFile, Range<usize>)> {
        match query {
            Query::H => Some((&self.u, self.u.stored.clone())),
            Query::L => Some((&self.l, self.header.inputs as usize..self.l.stored.end)),
            _ => None,
        }
    }

    /// The inputs' part of the l query's sum. Only here do they have points, and most of those are
    /// the identity, so the host adds them for every backend.
    pub fn input_sum(&self, circuit: &Circuit, assignment: &Assignment) -> Result<G1Projective> {
        let points = self.l.read(0..circuit.shape.inputs())?;
        let mut values = vec![Fr::ONE];
        values.extend(assignment.inputs(circuit));
        Arithmetic.weighted_sum(&points, &values)
    }
}
