//! The derivative form on the CPU, the derivation, and the derived file.

use std::fs;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use blstrs::{G1Affine, G1Projective};
use proofyard_groth16::cpu::{Arithmetic, CpuBackend};
use proofyard_groth16::derived::{Derivation, DerivedFile, PointArithmetic, shifted_a};
use proofyard_groth16::{Circuit, Error, Fr, ParamFile, Result};
use proofyard_prover_suite::{self as suite, SHIFTED, StockParams};

#[test]
fn derived_proofs_match_bellperson() {
    suite::derived_proofs_match_bellperson(&CpuBackend);
}

#[test]
fn derivation_matches_its_shortcut() {
    suite::derivation_matches_its_shortcut(&CpuBackend);
}

#[test]
fn the_shift_takes_one_term_from_each_row_that_makes_a_bit() {
    let circuit = SHIFTED.compile();
    let dropped = circuit.matrices[Circuit::A].terms.len() - shifted_a(&circuit).terms.len();
    assert_eq!(dropped, SHIFTED.head + SHIFTED.block);
}

/// Counts its calls, and goes wrong at one of them.
struct Unsteady {
    calls: AtomicUsize,
    fails_from: usize,
    errs_at: usize,
}

impl Unsteady {
    fn failing_from(call: usize) -> Self {
        Self {
            calls: AtomicUsize::new(0),
            fails_from: call,
            errs_at: usize::MAX,
        }
    }

    /// Whether this is the call that errs.
    fn count(&self) -> Result<bool> {
        let call = self.calls.fetch_add(1, Relaxed);
        if call >= self.fails_from {
            return Err(Error::Device("killed".into()));
        }
        Ok(call == self.errs_at)
    }
}

impl PointArithmetic for Unsteady {
    fn multiply(&self, points: &mut [G1Affine], scalars: &[Fr]) -> Result<()> {
        let errs = self.count()?;
        Arithmetic.multiply(points, scalars)?;
        if errs {
            points[0] = -points[0];
        }
        Ok(())
    }

    fn transform(&self, points: &mut [G1Affine], len: usize) -> Result<()> {
        if self.count()? {
            points.swap(0, 1);
        }
        Arithmetic.transform(points, len)
    }

    fn weighted_sum(&self, points: &[G1Affine], scalars: &[Fr]) -> Result<G1Projective> {
        self.count()?;
        Arithmetic.weighted_sum(points, scalars)
    }
}

#[test]
fn a_derivation_that_is_stopped_again_and_again_goes_on_to_the_same_file() {
    let circuit = SHIFTED.compile();
    let stock = StockParams::generate(SHIFTED, 0);
    stock.open_derived(&circuit);
    let path = stock.path.with_file_name("resumed");
    let derivation = Derivation::new(&circuit, &stock.open(), &path).unwrap();
    let at_first = derivation.disk_bytes_to_come();

    // A whole run takes over 80 calls, and no task more than 25.
    let steps = AtomicU64::new(0);
    let mut stops = 0;
    loop {
        steps.store(0, Relaxed);
        let count = |more| _ = steps.fetch_add(more, Relaxed);
        let Err(error) = derivation.run(&Unsteady::failing_from(26), &count) else {
            break;
        };
        assert!(!derivation.is_damaged_work(&error), "{error}");
        assert!(!path.exists());
        assert!(derivation.disk_bytes_to_come() < at_first);
        stops += 1;
        assert!(stops < 10, "it does not get on");
    }
    assert!(stops >= 3, "{stops}");
    assert_eq!(steps.into_inner(), derivation.steps());
    assert!(fs::read(&path).unwrap() == fs::read(stock.derived_path()).unwrap());
    assert!(!derivation.work_folder().exists());
}

#[test]
fn work_from_another_parameter_file_is_not_taken_up() {
    let circuit = SHIFTED.compile();
    let [other, stock] = [1, 2].map(|seed| StockParams::generate(SHIFTED, seed));
    let path = stock.derived_path();
    let begun = Derivation::new(&circuit, &other.open(), &path).unwrap();
    assert!(begun.run(&Unsteady::failing_from(30), &|_| {}).is_err());
    let derivation = Derivation::new(&circuit, &stock.open(), &path).unwrap();
    derivation.run(&Arithmetic, &|_| {}).unwrap();
    assert!(path.exists());
}

#[test]
fn one_wrong_point_in_any_step_fails_the_check() {
    let circuit = SHIFTED.compile();
    let stock = StockParams::generate(SHIFTED, 0);
    let derivation = Derivation::new(&circuit, &stock.open(), &stock.derived_path()).unwrap();
    // In the second pass of U, of T and of V, and in the columns.
    for errs_at in [9, 41, 57, 60] {
        let arithmetic = Unsteady {
            errs_at,
            ..Unsteady::failing_from(usize::MAX)
        };
        let error = derivation
            .run(&arithmetic, &|_| {})
            .err()
            .expect("it passed");
        assert!(error.to_string().contains("fail their check"), "{error}");
        assert!(derivation.is_damaged_work(&error));
        assert!(!stock.derived_path().exists());
        derivation.discard_work().unwrap();
    }
}

#[test]
fn a_file_that_is_stale_short_or_of_another_version_is_refused_by_its_cause() {
    let circuit = SHIFTED.compile();
    let stock = StockParams::generate(SHIFTED, 0);
    stock.open_derived(&circuit);
    let path = stock.derived_path();
    let good = fs::read(&path).unwrap();
    let fingerprint = ParamFile::fingerprint(&stock.path).unwrap();
    let open = |bytes: &[u8], fingerprint| {
        fs::write(&path, bytes).unwrap();
        DerivedFile::open(&path, fingerprint)
    };
    let flipped = |place: usize| {
        let mut bytes = good.clone();
        bytes[place] ^= 1;
        bytes
    };
    assert!(good.starts_with(b"proofyard derived 1\n"));
    assert_eq!(good.len() as u64, DerivedFile::bytes_for(&circuit.shape));

    for (outcome, words) in [
        (open(&good, "0123456789ab"), "another parameter file"),
        (
            open(&good[..good.len() - 1], &fingerprint),
            "bytes, and not",
        ),
        (open(&[], &fingerprint), "of this version"),
        (open(&flipped(18), &fingerprint), "of this version"),
    ] {
        let refusal = outcome.err().expect("it was accepted").to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    for (bytes, is_sound) in [(good.clone(), true), (flipped(good.len() - 1), false)] {
        let file = open(&bytes, &fingerprint).unwrap();
        assert_eq!(
            file.compute_checksum(&|_| {}).unwrap() == file.checksum(),
            is_sound
        );
        assert!(
            file.check_fits(&suite::circuits()[3].compile().shape)
                .is_err()
        );
    }
}
