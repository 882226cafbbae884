//! A vector of points that lies in a file, encoded as in a parameter file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blstrs::G1Affine;
use rayon::prelude::*;

use crate::cpu::identities;
use crate::error::{Error, Result};
use crate::query::G1_BYTES;

const POINTS_PER_CALL: usize = 1 << 13;

/// Its points outside `stored` read as the identity, and are not written.
#[derive(Clone)]
pub struct PointFile {
    pub file: Arc<File>,
    pub path: PathBuf,
    /// Where in the file the first stored point is.
    pub offset: u64,
    pub stored: Range<usize>,
}

/// Opens a file for reading and writing, and keeps what it holds.
pub fn open_or_create(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.open(path).map_err(Error::io(path))
}

/// `None` if it is not on the curve.
pub fn decode(bytes: &[u8; G1_BYTES]) -> Option<G1Affine> {
    G1Affine::from_uncompressed_unchecked(bytes).into_option()
}

impl PointFile {
    /// A whole file of `len` points. What it holds already is kept.
    pub fn for_work(path: PathBuf, len: usize) -> Result<Self> {
        Ok(Self {
            file: Arc::new(open_or_create(&path)?),
            path,
            offset: 0,
            stored: 0..len,
        })
    }

    pub fn offset_of(&self, index: usize) -> u64 {
        self.offset + ((index - self.stored.start) * G1_BYTES) as u64
    }

    /// The places of the stored ones among `len` points from `first` on.
    fn stored_among(&self, first: usize, len: usize) -> Range<usize> {
        let place = |index: usize| index.saturating_sub(first).min(len);
        place(self.stored.start)..place(self.stored.end)
    }

    pub fn read(&self, indexes: Range<usize>) -> Result<Vec<G1Affine>> {
        let mut points = identities(indexes.len());
        self.read_into(indexes.start, &mut points)?;
        Ok(points)
    }

    /// `out` must hold identities.
    pub fn read_into(&self, first: usize, out: &mut [G1Affine]) -> Result<()> {
        let stored = self.stored_among(first, out.len());
        let first = first + stored.start;
        let pieces = out[stored].par_chunks_mut(POINTS_PER_CALL).enumerate();
        pieces.try_for_each(|(nth, out)| self.read_piece(first + nth * POINTS_PER_CALL, out))
    }

    fn read_piece(&self, first: usize, out: &mut [G1Affine]) -> Result<()> {
        let mut encoded = vec![[0; G1_BYTES]; out.len()];
        self.file
            .read_exact_at(encoded.as_flattened_mut(), self.offset_of(first))
            .map_err(Error::io(&self.path))?;
        for ((point, bytes), index) in out.iter_mut().zip(&encoded).zip(first..) {
            *point = decode(bytes).ok_or_else(|| self.bad_point(index))?;
        }
        Ok(())
    }

    pub fn bad_point(&self, index: usize) -> Error {
        let offset = self.offset_of(index);
        let reason = format!("the point at byte {offset} is not on the curve");
        Error::bad_file(&self.path, reason)
    }

    pub fn write(&self, first: usize, points: &[G1Affine]) -> Result<()> {
        let stored = self.stored_among(first, points.len());
        let first = first + stored.start;
        let pieces = points[stored].par_chunks(POINTS_PER_CALL).enumerate();
        pieces.try_for_each(|(nth, points)| {
            let encoded: Vec<_> = points.iter().map(G1Affine::to_uncompressed).collect();
            self.write_encoded(first + nth * POINTS_PER_CALL, encoded.as_flattened())
        })
    }

    /// They must all be stored ones.
    pub fn write_encoded(&self, first: usize, bytes: &[u8]) -> Result<()> {
        self.file
            .write_all_at(bytes, self.offset_of(first))
            .map_err(Error::io(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(Error::io(&self.path))
    }
}
