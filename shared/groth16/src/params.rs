//! Proving keys, as bellperson's parameter files hold them: the verifying key, then five queries,
//! each a big-endian count and its points.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blstrs::G1Affine;
use group::prime::PrimeCurveAffine;
use rayon::prelude::*;

use crate::circuit::Circuit;
use crate::derived::{DerivedFile, PointFile};
use crate::error::{Error, Result};
use crate::query::{G1_BYTES, G2_BYTES, Query};

/// The part of a proving key that a verifier needs.
pub type VerifyingKey = bellperson::groth16::VerifyingKey<blstrs::Bls12>;

/// A list of points opens with their number, in this many bytes.
const COUNT_BYTES: u64 = 4;
/// Three points of each group, before the count of input points.
const KEY_HEAD_BYTES: u64 = 3 * (G1_BYTES + G2_BYTES) as u64;

pub(crate) const FINGERPRINT_DIGITS: usize = 12;

/// Where each query's points lie in a file.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub inputs: usize,
    /// In the order of [`Query::ALL`].
    pub counts: [usize; 5],
}

impl Layout {
    pub fn count(&self, query: Query) -> usize {
        self.counts[query as usize]
    }

    pub fn query_bytes(&self, query: Query) -> u64 {
        (self.count(query) * query.point_bytes()) as u64
    }

    /// Where a query's count is. It depends only on the queries before it.
    pub fn start(&self, query: Query) -> u64 {
        let mut start = KEY_HEAD_BYTES + COUNT_BYTES + (self.inputs * G1_BYTES) as u64;
        for earlier in Query::ALL.into_iter().take_while(|&other| other != query) {
            start += COUNT_BYTES + self.query_bytes(earlier);
        }
        start
    }

    pub fn offset(&self, query: Query, point: usize) -> u64 {
        self.start(query) + COUNT_BYTES + (point * query.point_bytes()) as u64
    }

    pub fn file_bytes(&self) -> u64 {
        self.offset(Query::BG2, self.count(Query::BG2))
    }
}

/// As bellperson reads one, but it checks the input points on all threads: a WindowPoSt's would
/// take one thread two seconds.
fn read_key_from(mut reader: impl Read) -> io::Result<VerifyingKey> {
    const POINTS_PER_TASK: usize = 1 << 10;
    let mut head = [0; KEY_HEAD_BYTES as usize];
    let mut count = [0; COUNT_BYTES as usize];
    reader.read_exact(&mut head)?;
    reader.read_exact(&mut count)?;
    let mut key = VerifyingKey::read(head.chain(&[0; COUNT_BYTES as usize][..]))?;

    let mut encoded = Vec::new();
    for _ in 0..u32::from_be_bytes(count) {
        reader.read_exact(encoded.push_mut([0; G1_BYTES]))?;
    }
    let decode = |bytes| {
        let point = G1Affine::from_uncompressed(bytes).into_option();
        let point = point.filter(|point| !bool::from(point.is_identity()));
        point.ok_or_else(|| io::Error::other("an input's point is not in G1"))
    };
    let points = encoded.par_iter().with_min_len(POINTS_PER_TASK);
    key.ic = points.map(decode).collect::<io::Result<_>>()?;
    Ok(key)
}

/// A proving key in an open parameter file. Points are read piece by piece, so it is never in
/// memory whole.
pub struct ParamFile {
    file: File,
    path: PathBuf,
    key: VerifyingKey,
    layout: Layout,
    derived: Option<DerivedFile>,
}

impl ParamFile {
    /// Reads the counts and the verifying key, and refuses a file that is cut short.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        Ok(Self {
            layout: Self::read_layout(&file, path)?,
            key: Self::read_key(path)?,
            file,
            path: path.to_owned(),
            derived: None,
        })
    }

    /// From now on its h and l queries are the derived file's U and L'.
    pub fn with_derived(self, derived: DerivedFile) -> Self {
        Self {
            derived: Some(derived),
            ..self
        }
    }

    pub fn derived(&self) -> Option<&DerivedFile> {
        self.derived.as_ref()
    }

    fn replaced(&self, query: Query) -> Option<(&PointFile, Range<usize>)> {
        self.derived()?.replacing(query)
    }

    /// One of its own queries in G1, as a vector whose first stored point has the index `first`.
    pub(crate) fn vector(&self, query: Query, first: usize) -> Result<PointFile> {
        Ok(PointFile {
            file: Arc::new(self.file.try_clone().map_err(Error::io(&self.path))?),
            path: self.path.clone(),
            offset: self.layout.offset(query, 0),
            stored: first..first + self.layout.count(query),
        })
    }

    /// Refuses a file that is cut short. It reads only the counts, so it is quick.
    pub fn check_whole(path: &Path) -> Result<()> {
        let file = File::open(path).map_err(Error::io(path))?;
        Self::read_layout(&file, path).map(drop)
    }

    fn read_layout(file: &File, path: &Path) -> Result<Layout> {
        let size = file.metadata().map_err(Error::io(path))?.len();
        let truncated = || {
            let reason = format!("it is cut short at {size} bytes, or is no parameter file");
            Error::bad_file(path, reason)
        };
        let count_at = |offset| {
            let mut count = [0; 4];
            file.read_exact_at(&mut count, offset)
                .map_err(|_| truncated())?;
            Ok::<_, Error>(u32::from_be_bytes(count) as usize)
        };
        let mut layout = Layout {
            inputs: count_at(KEY_HEAD_BYTES)?,
            counts: [0; 5],
        };
        for (nth, query) in Query::ALL.into_iter().enumerate() {
            layout.counts[nth] = count_at(layout.start(query))?;
        }
        // A longer file is fine: ceremony files carry their transcript after the points.
        if size < layout.file_bytes() {
            return Err(truncated());
        }
        Ok(layout)
    }

    /// Another handle to the same open file, even if its path now names a different one.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            file: self.file.try_clone().map_err(Error::io(&self.path))?,
            path: self.path.clone(),
            key: self.key.clone(),
            layout: self.layout,
            derived: self.derived.clone(),
        })
    }

    /// The verifying key that opens a `.params` file, or is all of a `.vk` file.
    pub fn read_key(path: &Path) -> Result<VerifyingKey> {
        let file = File::open(path).map_err(Error::io(path))?;
        read_key_from(BufReader::new(file)).map_err(|cause| {
            Error::bad_file(path, format!("its verifying key is damaged ({cause})"))
        })
    }

    /// A short name for that key, from its secret-dependent points.
    pub fn fingerprint(path: &Path) -> Result<String> {
        Self::read_fingerprint(&File::open(path).map_err(Error::io(path))?, path)
    }

    /// That of the open file.
    pub fn own_fingerprint(&self) -> Result<String> {
        Self::read_fingerprint(&self.file, &self.path)
    }

    fn read_fingerprint(file: &File, path: &Path) -> Result<String> {
        let mut head = [0; KEY_HEAD_BYTES as usize];
        file.read_exact_at(&mut head, 0)
            .map_err(|cause| match cause.kind() {
                std::io::ErrorKind::UnexpectedEof => {
                    Error::bad_file(path, "it is cut short, or is no parameter file")
                }
                _ => Error::io(path)(cause),
            })?;
        Ok(blake3::hash(&head).to_hex()[..FINGERPRINT_DIGITS].into())
    }

    pub fn key(&self) -> &VerifyingKey {
        &self.key
    }

    pub fn points(&self, query: Query) -> usize {
        match self.replaced(query) {
            Some((_, indexes)) => indexes.len(),
            None => self.layout.count(query),
        }
    }

    /// The size of all five queries' points.
    pub fn query_bytes(&self) -> u64 {
        let sizes = Query::ALL.map(|query| (self.points(query) * query.point_bytes()) as u64);
        sizes.into_iter().sum()
    }

    /// Fills `out` from a query's uncompressed big-endian points, starting `offset` bytes in.
    pub fn read(&self, query: Query, offset: usize, out: &mut [u8]) -> Result<()> {
        let (file, path, start) = match self.replaced(query) {
            Some((points, indexes)) => {
                (&*points.file, &points.path, points.offset_of(indexes.start))
            }
            None => (&self.file, &self.path, self.layout.offset(query, 0)),
        };
        file.read_exact_at(out, start + offset as u64)
            .map_err(Error::io(path))
    }

    /// The error for a point that a backend found to be off the curve.
    pub fn bad_point(&self, query: Query, index: usize) -> Error {
        if let Some((points, indexes)) = self.replaced(query) {
            return points.bad_point(indexes.start + index);
        }
        let name = query.name();
        let reason = format!("point {index} of its {name} query is not on the curve");
        Error::bad_file(&self.path, reason)
    }

    /// Refuses the key of a circuit of another size.
    pub fn check_fits(&self, circuit: &Circuit) -> Result<()> {
        for query in Query::ALL {
            self.check_count(
                query.name(),
                self.layout.count(query),
                query.points(circuit),
            )?;
        }
        if let Some(derived) = self.derived() {
            derived.check_fits(&circuit.shape)?;
        }
        self.check_count("input", self.layout.inputs, circuit.shape.inputs())
    }

    fn check_count(&self, name: &str, found: usize, needed: usize) -> Result<()> {
        if found == needed {
            return Ok(());
        }
        let reason = format!(
            "it is for another circuit: it has {found} {name} points, where {needed} are needed"
        );
        Err(Error::bad_file(&self.path, reason))
    }
}
