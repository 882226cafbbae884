//! Makes a derived file from a parameter file, in a folder of work that survives a kill.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use blstrs::{G1Affine, G1Projective};
use ff::Field;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::arithmetic::PointArithmetic;
use super::check::Relation;
use super::columns::{Weights, sum_columns};
use super::file::DerivedFile;
use super::journal::Journal;
use super::point_file::PointFile;
use super::rows::{Domain, over_n};
use super::shift::is_shifted;
use super::tasks::run_tasks;
use super::transform::{Tiles, Transform};
use crate::Fr;
use crate::backend::Progress;
use crate::circuit::Circuit;
use crate::cpu::to_affine;
use crate::domain::bit_reverse;
use crate::error::{Error, Result};
use crate::host_memory;
use crate::params::ParamFile;
use crate::query::{G1_BYTES, Query};

/// 0.8 GB of points, and a few seconds of a card.
const TILE_BITS: u32 = 23;
/// While the backend works on one tile, others are read and written.
pub(super) const TILES_IN_FLIGHT: usize = 3;
/// Two for each transform.
const PASSES: usize = 8;

/// One derived file, on its way from one parameter file.
pub struct Derivation<'a> {
    pub(super) circuit: &'a Circuit,
    /// The parameter file's queries. L has the identity for the inputs.
    pub(super) h: PointFile,
    pub(super) l: PointFile,
    fingerprint: String,
    path: PathBuf,
    tile_bits: u32,
}

impl<'a> Derivation<'a> {
    /// For a file at `path`. Nothing is written yet.
    pub fn new(circuit: &'a Circuit, params: &ParamFile, path: &Path) -> Result<Self> {
        circuit.validate()?;
        params.check_fits(circuit)?;
        if circuit.shape.rows() < 2 {
            return Err(Error::BadCircuit("it has no quotient".into()));
        }
        let derivation = Self {
            circuit,
            h: params.vector(Query::H, 0)?,
            l: params.vector(Query::L, circuit.shape.inputs())?,
            fingerprint: params.own_fingerprint()?,
            path: path.to_owned(),
            tile_bits: 0,
        };
        // At least four tiles, so that a kill costs a small circuit only part of its work too.
        let quarter_bits = circuit.shape.domain_bits().saturating_sub(2);
        Ok(derivation.with_tile_bits(TILE_BITS.min(quarter_bits)))
    }

    /// Asks for tiles of `2^bits` points. The file does not depend on that.
    pub fn with_tile_bits(self, bits: u32) -> Self {
        let domain_bits = self.circuit.shape.domain_bits();
        Self {
            tile_bits: bits.clamp(domain_bits.div_ceil(2), domain_bits),
            ..self
        }
    }

    /// The points in a tile.
    pub fn tile(&self) -> usize {
        1 << self.tile_bits
    }

    fn domain_size(&self) -> usize {
        1 << self.circuit.shape.domain_bits()
    }

    /// Holds all that is unfinished, beside the file's place.
    pub fn work_folder(&self) -> PathBuf {
        self.path.with_added_extension("unfinished")
    }

    /// How much more of the disk it will take at its peak.
    pub fn disk_bytes_to_come(&self) -> u64 {
        let vector = (self.domain_size() * G1_BYTES) as u64;
        let u = (self.circuit.shape.rows() * G1_BYTES) as u64;
        let file = DerivedFile::bytes_for(&self.circuit.shape);
        let peak = 2 * vector + file.max(u + vector);
        let entries = fs::read_dir(self.work_folder()).into_iter().flatten();
        let sizes = entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.blocks() * 512));
        peak.saturating_sub(sizes.sum())
    }

    /// All that [`Self::run`] tells its `progress` adds up to this.
    pub fn steps(&self) -> u64 {
        // The columns and the check each take about as long as a pass.
        ((PASSES + 2) * self.domain_size()) as u64
    }

    /// Goes on from where an earlier run stopped. The file appears only when it is whole and has
    /// passed its check, and then replaces any that is there.
    pub fn run(&self, arithmetic: &dyn PointArithmetic, progress: Progress) -> Result<DerivedFile> {
        // Two and a half vectors of scalars, and the tiles or the blocks that are under way.
        host_memory::check((4 * self.domain_size() * size_of::<Fr>()) as u64)?;
        let journal = self.open_journal()?;
        let derived = self.open_unfinished()?;
        let work_file =
            |name| PointFile::for_work(self.work_folder().join(name), self.domain_size());
        let (t, v) = (work_file("t")?, work_file("v")?);
        let between = work_file("between")?;
        let mut passes = Passes {
            tiles: Tiles {
                arithmetic,
                domain_bits: self.circuit.shape.domain_bits(),
                tile_bits: self.tile_bits,
                between: &between,
            },
            journal: &journal,
            next_task: 0,
            progress,
        };
        let (shift_derivative, relation) = thread::scope(|scope| {
            let scalars = scope.spawn(|| self.prepare_scalars());
            self.transform_h(&mut passes, &derived.u, &t, &v)?;
            Result::Ok(scalars.join().expect("the scalars' thread has panicked"))
        })?;
        let columns_task = passes.next_task;
        between.file.set_len(0).map_err(Error::io(&between.path))?;

        let mut uncounted = self.domain_size();
        if !journal.was_done(columns_task) {
            let weights = PointWeights {
                derivation: self,
                arithmetic,
                derived: &derived,
                shift_derivative: &shift_derivative,
                t: &t,
                v: &v,
                progress,
            };
            sum_columns(self.circuit, &weights)?;
            derived.l.sync()?;
            journal.note_done(columns_task)?;
            uncounted -= self.circuit.shape.constraints();
        }
        progress(uncounted as u64);

        if !self.is_right(arithmetic, &derived, &relation)? {
            return Err(Error::bad_file(
                derived.path(),
                "its points fail their check",
            ));
        }
        let finished = self.finish(derived)?;
        progress(self.domain_size() as u64);
        Ok(finished)
    }

    /// Whether an error of [`Self::run`] shows that the work so far is damaged, so that only
    /// [`Self::discard_work`] can help.
    pub fn is_damaged_work(&self, error: &Error) -> bool {
        let is_points =
            |path: &Path| path.starts_with(self.work_folder()) && *path != self.journal_path();
        match error {
            Error::BadFile { path, .. } => is_points(path),
            Error::Io { path, cause } => {
                is_points(path) && cause.kind() == std::io::ErrorKind::UnexpectedEof
            }
            _ => false,
        }
    }

    pub fn discard_work(&self) -> Result<()> {
        let folder = self.work_folder();
        fs::remove_dir_all(&folder).map_err(Error::io(&folder))
    }

    fn journal_path(&self) -> PathBuf {
        self.work_folder().join("journal")
    }

    pub(super) fn open_journal(&self) -> Result<Journal> {
        let folder = self.work_folder();
        fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        let heading = format!(
            "proofyard derivation 1 {} {}\n",
            self.fingerprint, self.tile_bits
        );
        Journal::open(self.journal_path(), &heading)
    }

    pub(super) fn open_unfinished(&self) -> Result<DerivedFile> {
        DerivedFile::unfinished(&self.work_folder().join("derived"), &self.circuit.shape)
    }

    /// Dm, and the relation that the check tests. They need no points, so the host computes them
    /// while the backend transforms. On rayon's own threads, they would keep the tiles waiting.
    fn prepare_scalars(&self) -> (Vec<Fr>, Relation) {
        let threads = rayon::current_num_threads().div_ceil(2);
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.expect("threads can be started").install(|| {
            let domain = Domain::of(self.circuit);
            // It makes and uses up a Dm of its own. Sharing one would hold a vector more at the peak.
            let relation = Relation::random(self.circuit, &domain);
            (domain.shift_derivative(self.circuit), relation)
        })
    }

    /// Writes U, T and V.
    fn transform_h(
        &self,
        passes: &mut Passes,
        u: &PointFile,
        t: &PointFile,
        v: &PointFile,
    ) -> Result<()> {
        let bits = self.circuit.shape.domain_bits();
        let index = |i: usize| Fr::from(i as u64);
        let shift = |row: usize| Fr::from(u64::from(is_shifted(self.circuit, row)));
        passes.run(&Transform {
            source: &self.h,
            weight: None,
            is_inverse: true,
            factor: over_n(bits, 3),
            target: u,
        })?;
        passes.run(&Transform {
            source: u,
            weight: Some(&shift),
            is_inverse: false,
            factor: Fr::ONE,
            target: t,
        })?;
        passes.run(&Transform {
            source: t,
            weight: Some(&index),
            is_inverse: true,
            factor: Fr::ONE,
            target: t,
        })?;
        passes.run(&Transform {
            source: &self.h,
            weight: Some(&index),
            is_inverse: true,
            factor: -over_n(bits, 2),
            target: v,
        })
    }

    /// Writes L' for the variables from `first` on, given how far each is from L.
    pub(super) fn write_l(
        &self,
        derived: &DerivedFile,
        first: usize,
        mut changes: Vec<G1Projective>,
    ) -> Result<()> {
        let l = self.l.read(first..first + changes.len())?;
        changes.par_iter_mut().zip(l).for_each(|(sum, l)| *sum += l);
        derived.l.write(first, &to_affine(&changes))
    }

    /// Seals the file, moves it to its place, and clears the work away.
    pub(super) fn finish(&self, mut derived: DerivedFile) -> Result<DerivedFile> {
        derived.seal(&self.fingerprint)?;
        // First, or a kill could leave a journal that vouches for a file which has gone.
        let journal = self.journal_path();
        fs::remove_file(&journal).map_err(Error::io(&journal))?;
        fs::rename(derived.path(), &self.path).map_err(Error::io(&self.path))?;
        self.discard_work()?;
        DerivedFile::open(&self.path, &self.fingerprint)
    }
}

/// Runs the tiles of one pass after another, each as a task of the journal.
struct Passes<'a> {
    tiles: Tiles<'a>,
    journal: &'a Journal,
    next_task: usize,
    progress: Progress<'a>,
}

impl Passes<'_> {
    fn run(&mut self, transform: &Transform) -> Result<()> {
        self.run_pass(|tiles, tile| tiles.first_pass(transform, tile))?;
        self.run_pass(|tiles, tile| tiles.second_pass(transform, tile))
    }

    fn run_pass(&mut self, work: impl Fn(&Tiles, usize) -> Result<()> + Sync) -> Result<()> {
        let count = self.tiles.count();
        run_tasks(count, TILES_IN_FLIGHT, |tile| {
            let task = self.next_task + tile;
            if !self.journal.was_done(task) {
                work(&self.tiles, tile)?;
                self.journal.note_done(task)?;
            }
            (self.progress)(1 << self.tiles.tile_bits);
            Ok(())
        })?;
        self.next_task += count;
        Ok(())
    }
}

/// `Dm·U + T` and V, from their files.
struct PointWeights<'a> {
    derivation: &'a Derivation<'a>,
    arithmetic: &'a dyn PointArithmetic,
    derived: &'a DerivedFile,
    shift_derivative: &'a [Fr],
    t: &'a PointFile,
    v: &'a PointFile,
    progress: Progress<'a>,
}

impl Weights for PointWeights<'_> {
    type Value = G1Affine;
    type Total = G1Projective;

    fn in_rows(&self, rows: Range<usize>) -> Result<Vec<G1Affine>> {
        let bits = self.derivation.circuit.shape.domain_bits();
        let factor = |row| self.shift_derivative[bit_reverse(row, bits)];
        let factors: Vec<_> = rows.clone().into_par_iter().map(factor).collect();
        let mut products = self.derived.u.read(rows.clone())?;
        self.arithmetic.multiply(&mut products, &factors)?;
        let pairs = products.into_par_iter().zip(self.t.read(rows.clone())?);
        let y: Vec<_> = pairs
            .map(|(product, t)| G1Projective::from(product) + t)
            .collect();
        let mut weights = to_affine(&y);
        weights.append(&mut self.v.read(rows.clone())?);
        (self.progress)(rows.len() as u64);
        Ok(weights)
    }

    fn multiply(&self, values: &mut [G1Affine], scalars: &[Fr]) -> Result<()> {
        self.arithmetic.multiply(values, scalars)
    }

    fn take(&self, first: usize, totals: Vec<G1Projective>) -> Result<()> {
        self.derivation.write_l(self.derived, first, totals)
    }
}
