//! The steps of a proof, one at a time.

use std::sync::Arc;

use ff::Field;
use group::{Curve as _, Group as _};
use halo2curves::bn256;
use proofyard_circom::curve::root_of_unity as circom_root;
use proofyard_groth16::cpu::{self, CpuBackend, Curve};
use proofyard_groth16::domain::{bit_reverse, root_of_unity, twiddles, twiddles_from};
use proofyard_groth16::{Assignment, Backend, Bits, Circuit, Fr};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::support::{TINY, backend, backends};
use crate::assignment::DeviceAssignment;
use crate::kernels::{
    Affine, BlstCoordinate, Bn254Fp, Bn254Fp2, CircomCoordinate, Coordinate, Fp, Fp2, Group,
    Scalar, ScalarField,
};
use crate::matrices::{Evaluation, Form, Matrices, RowSet, ValidCircuit, Wanted};
use crate::memory::{DeviceBuffer, Gpu, Scratch, StagingBuffer};
use crate::msm::{
    Density, DeviceDensity, JointOnes, MAX_WINDOWS, Msm, MsmPlan, OnesPlan, Phases, QuerySum,
    combine,
};
use crate::ntt::Ntt;
use crate::quotient::Quotient;
use crate::timeline::Timeline;
use crate::tuning::Tuning;

const ROOM_FOR_PAIRS: usize = 256 << 10;

/// A card, and all that a check needs on it.
struct Rig {
    gpu: Arc<Gpu>,
    timeline: Timeline,
    staging: StagingBuffer,
    rng: ChaCha8Rng,
}

impl Rig {
    fn new(tuning: Tuning) -> Self {
        let gpu = backend(tuning).gpu(0).unwrap();
        let timeline = Timeline::new(&gpu).unwrap();
        timeline.start().unwrap();
        Self {
            staging: StagingBuffer::new(&gpu, 1 << 20).unwrap(),
            rng: ChaCha8Rng::seed_from_u64(7),
            timeline,
            gpu,
        }
    }

    fn each() -> [Self; 2] {
        [Tuning::default(), TINY].map(Self::new)
    }

    fn is_tiny(&self) -> bool {
        self.gpu.tuning().piece_bytes == TINY.piece_bytes
    }

    /// With room for `capacity` full scalars.
    fn upload(&self, assignment: &Assignment, capacity: usize) -> DeviceAssignment {
        let mut on_card =
            DeviceAssignment::new(&self.gpu, assignment.variables(), 0, capacity).unwrap();
        on_card.upload(assignment).unwrap();
        on_card
    }
}

fn montgomery(values: &[impl ScalarField]) -> Vec<Scalar> {
    values.iter().copied().map(Scalar::montgomery).collect()
}

/// Values at the edges of the field and of signed digits, among random ones.
fn awkward_scalar<S: ScalarField>(rng: &mut ChaCha8Rng) -> S {
    let power = S::from(2).pow_vartime([rng.gen_range(0..255)]);
    let edges = [S::ZERO, S::ONE, -S::ONE, power, power - S::ONE, -power];
    let edge = edges.get(rng.gen_range(0..12)).copied();
    edge.unwrap_or(S::random(rng))
}

fn check_transforms<S: ScalarField>(rig: &mut Rig, bits: u32, block: usize, root: fn(u32) -> S) {
    let ntt = Ntt::with_roots(&mut rig.staging, bits, rig.gpu.tuning().twiddle_bits, root).unwrap();
    let table = twiddles_from(bits, 0, root);
    let mut values: Vec<S> = (0..1 << bits)
        .map(|_| awkward_scalar(&mut rig.rng))
        .collect();
    let mut vector = rig.staging.upload_new(&montgomery(&values)).unwrap();
    let stream = rig.timeline.stream();

    let forward = stream.scope(|scope| ntt.forward(scope, &mut scope.write(&mut vector), block));
    forward.unwrap();
    cpu::ntt::forward(&mut values, block, &table);
    let ours = rig.staging.download_new(&vector).unwrap();
    assert!(
        ours == montgomery(&values),
        "forward, 2^{bits}, block {block}"
    );

    let inverse = stream.scope(|scope| ntt.inverse(scope, &mut scope.write(&mut vector), block));
    inverse.unwrap();
    cpu::ntt::inverse(&mut values, block, &table);
    let ours = rig.staging.download_new(&vector).unwrap();
    assert!(
        ours == montgomery(&values),
        "inverse, 2^{bits}, block {block}"
    );
}

#[test]
fn transforms_match_the_cpu() {
    for mut rig in Rig::each() {
        // 2^20 is the least that takes three passes. It is too slow on the emulator, or through a
        // tiny buffer.
        let is_quick = cfg!(feature = "cuda") && !rig.is_tiny();
        for bits in (0..=11).chain([13]).chain(is_quick.then_some(20)) {
            for block in [0, 1] {
                check_transforms(&mut rig, bits, block, root_of_unity);
                check_transforms(&mut rig, bits, block, circom_root::<bn256::Fr>);
            }
        }
    }
}

/// One matrix times an assignment, in bit-reversed order.
fn plain_product(circuit: &Circuit, matrix: usize, assignment: &Assignment) -> Vec<Fr> {
    let bits = circuit.shape.domain_bits();
    let values = assignment.unpack();
    let value_at = |place| circuit.evaluate(matrix, bit_reverse(place, bits), &values);
    (0..1 << bits).map(value_at).collect()
}

#[test]
fn matrix_products_match_plain_evaluation() {
    for mut rig in Rig::each() {
        for random in proofyard_prover_suite::circuits() {
            let circuit = random.compile();
            let assignment = random.assignment();
            let matrices = Matrices::new(
                &mut rig.staging,
                ValidCircuit::new(&circuit).unwrap(),
                Form::Coefficients,
            )
            .unwrap();
            let capacity = if rig.is_tiny() {
                Matrices::least_page(&circuit.shape)
            } else {
                circuit.max_scalars
            };
            let mut on_card = rig.upload(&assignment, capacity);
            for (wanted, matrix) in [
                (Wanted::A, Circuit::A),
                (Wanted::B, Circuit::B),
                (Wanted::Product, Circuit::C),
            ] {
                let plain = montgomery(&plain_product(&circuit, matrix, &assignment));
                let (even, odd) = plain.split_at(plain.len() / 2);
                let cases = [
                    (RowSet::All, &plain[..]),
                    (RowSet::Even, even),
                    (RowSet::Odd, odd),
                ];
                // A single row has no halves.
                for (rows, expected) in cases.into_iter().take(if even.is_empty() { 1 } else { 3 })
                {
                    let mut out = DeviceBuffer::new(&rig.gpu, expected.len()).unwrap();
                    let evaluation = Evaluation::of(wanted, rows);
                    let outcome = rig.timeline.stream().scope(|scope| {
                        let out = &mut scope.write(&mut out);
                        matrices.evaluate(&rig.timeline, &mut on_card, &assignment, evaluation, out)
                    });
                    outcome.unwrap();
                    let ours = rig.staging.download_new(&out).unwrap();
                    assert!(ours == expected, "{wanted:?} in {rows:?} of {random:?}");
                }
            }
        }
    }
}

/// The upper half of a·b, by the schoolbook.
fn plain_quotient(circuit: &Circuit, assignment: &Assignment) -> Vec<Scalar> {
    let bits = circuit.shape.domain_bits();
    let n = 1 << bits;
    let [a, b] = [Circuit::A, Circuit::B].map(|matrix| {
        let mut values = plain_product(circuit, matrix, assignment);
        cpu::ntt::inverse(&mut values, 0, &twiddles(bits, 0));
        values
    });
    let scale = Fr::from((n * n) as u64).invert().unwrap();
    let coefficient = |k: usize| (k + 1..n).map(|i| a[i] * b[n + k - i]).sum::<Fr>() * scale;
    (0..n).map(coefficient).map(Scalar::canonical).collect()
}

#[test]
fn the_quotient_is_the_same_with_a_whole_spare_vector_or_half_of_one() {
    let mut rig = Rig::new(TINY);
    for random in proofyard_prover_suite::circuits() {
        let circuit = random.compile();
        let assignment = &random.assignment();
        let expected = plain_quotient(&circuit, assignment);
        let matrices = &Matrices::new(
            &mut rig.staging,
            ValidCircuit::new(&circuit).unwrap(),
            Form::Coefficients,
        )
        .unwrap();
        let ntt = &Ntt::new(
            &mut rig.staging,
            circuit.shape.domain_bits(),
            TINY.twiddle_bits,
        )
        .unwrap();
        for spare_len in [expected.len(), expected.len().div_ceil(2)] {
            let on_card = &mut rig.upload(assignment, Matrices::least_page(&circuit.shape));
            let mut h = DeviceBuffer::new(&rig.gpu, expected.len()).unwrap();
            let mut spare = DeviceBuffer::new(&rig.gpu, spare_len).unwrap();
            let timeline = &rig.timeline;
            let outcome = timeline.stream().scope(|scope| {
                let mut quotient = Quotient {
                    scope,
                    timeline,
                    ntt,
                    matrices,
                    on_card,
                    assignment,
                };
                quotient.compute(&mut scope.write(&mut h), &mut scope.write(&mut spare))
            });
            outcome.unwrap();
            let ours = rig.staging.download_new(&h).unwrap();
            assert!(ours == expected, "{random:?} with {spare_len} to spare");
        }
    }
}

/// A group whose points a check can upload.
trait Checked: Coordinate<Host: group::Group<Scalar: ScalarField>> {
    fn affine(point: &Self::Host) -> Affine<Self>;
}

type ScalarOf<F> = <<F as Coordinate>::Host as group::Group>::Scalar;

impl Checked for Fp {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(point.to_affine().as_ref())
    }
}

impl Checked for Fp2 {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(point.to_affine().as_ref())
    }
}

impl Checked for Bn254Fp {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(&point.to_affine())
    }
}

impl Checked for Bn254Fp2 {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(&point.to_affine())
    }
}

/// Points as known multiples of one, so that any sum of them can be worked out in the scalar field.
struct KnownPoints<F: Checked> {
    logs: Vec<ScalarOf<F>>,
    on_card: DeviceBuffer<Affine<F>>,
}

impl<F: Checked> KnownPoints<F> {
    /// With `few`, a bucket keeps meeting its own sum, that sum's negation, and the identity.
    fn new(rig: &mut Rig, count: usize, few: bool) -> Self {
        let [one, two] = [1, 2].map(ScalarOf::<F>::from);
        let small = [one, -one, two, -two];
        let log = |_| {
            if few {
                small[rig.rng.gen_range(0..4)]
            } else {
                rig.rng.r#gen::<u64>().into()
            }
        };
        let logs: Vec<_> = (0..count).map(log).collect();
        let points: Vec<_> = logs.iter().map(|log| F::Host::generator() * log).collect();
        let affine: Vec<_> = points.iter().map(F::affine).collect();
        Self {
            on_card: rig.staging.upload_new(&affine).unwrap(),
            logs,
        }
    }

    fn weighted_sum(&self, scalars: &[ScalarOf<F>]) -> F::Host {
        let log: ScalarOf<F> = scalars
            .iter()
            .zip(&self.logs)
            .map(|(scalar, log)| *scalar * log)
            .sum();
        F::Host::generator() * log
    }
}

#[track_caller]
fn assert_msm<F: Checked>(rig: &mut Rig, scratch_bytes: usize, scalars: &[ScalarOf<F>], few: bool) {
    let known = KnownPoints::<F>::new(rig, scalars.len(), few);
    let canonical: Vec<_> = scalars.iter().copied().map(Scalar::canonical).collect();
    let on_card = rig.staging.upload_new(&canonical).unwrap();
    let mut scratch = DeviceBuffer::new(&rig.gpu, scratch_bytes).unwrap();
    let mut out = rig
        .staging
        .upload_new(&[bytemuck::Zeroable::zeroed(); MAX_WINDOWS])
        .unwrap();
    let windows = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let scratch = Scratch::new(scope.write(&mut scratch));
        let msm = Msm::new(
            &rig.timeline,
            Phases::all("msm"),
            points,
            scope.read(&on_card),
            scratch,
            0,
        );
        msm.finish(scope.write(&mut out))
    });
    let sum = combine(&rig.staging.download_new(&out).unwrap()[..windows.unwrap()]);
    assert!(
        sum == known.weighted_sum(scalars),
        "{} points, few: {few}",
        scalars.len()
    );
}

fn check_msm<F: Checked>(sizes: &[usize]) {
    for mut rig in Rig::each() {
        let tuning = &rig.gpu.tuning().clone();
        let most = *sizes.iter().max().unwrap();
        let scratch = MsmPlan::scratch_bytes(most, F::GROUP, 0, tuning) + ROOM_FOR_PAIRS;
        let adds_pairs = MsmPlan::new(most, F::GROUP, scratch, 0, tuning)
            .chunks
            .levels
            > 0;
        assert_eq!(
            adds_pairs,
            rig.is_tiny(),
            "the two tunings must cover both ways of adding"
        );
        for &count in sizes {
            for few in [false, true] {
                let scalars: Vec<_> = (0..count).map(|_| awkward_scalar(&mut rig.rng)).collect();
                assert_msm::<F>(&mut rig, scratch, &scalars, few);
            }
            let equal = vec![ScalarOf::<F>::random(&mut rig.rng); count];
            assert_msm::<F>(&mut rig, scratch, &equal, true);
        }
    }
}

#[test]
fn g1_msm_matches_the_scalar_field() {
    check_msm::<Fp>(&[0, 1, 2, 31, 32, 33, 255, 257, 4097]);
}

#[test]
fn g2_msm_matches_the_scalar_field() {
    check_msm::<Fp2>(&[0, 1, 2, 31, 33, 513]);
}

#[test]
fn bn254_msms_match_the_scalar_field() {
    check_msm::<Bn254Fp>(&[0, 1, 2, 31, 32, 33, 255, 257, 4097]);
    check_msm::<Bn254Fp2>(&[0, 1, 2, 31, 33, 513]);
}

#[test]
fn pairs_are_added_in_chunks_of_the_real_length() {
    // So few threads that each has as much to add as on a card at full size.
    let tuning = Tuning {
        pair_threads: Some([33, 33]),
        ..Tuning::default()
    };
    let count = 2048;
    let scratch = 16 << 20;
    let plan = MsmPlan::new(count, Group::G1, scratch, 0, &tuning);
    assert_eq!(plan.chunks.length, tuning.pair_chunk[1]);
    let mut rig = Rig::new(tuning);
    for few in [false, true] {
        let scalars: Vec<_> = (0..count).map(|_| Fr::random(&mut rig.rng)).collect();
        assert_msm::<Fp>(&mut rig, scratch, &scalars, few);
    }
}

/// Of `words` words of variables, which follow three others. Only bits within `mask` can be one.
fn assert_ones<F: Checked>(rig: &mut Rig, words: usize, few: bool, mask: u32) {
    let range = 3..3 + words;
    let mut assignment = Assignment::default();
    let mut present = Bits::default();
    for _ in 0..range.end {
        assignment.push_bits(rig.rng.r#gen::<u32>() & mask, 32);
        present.push(rig.rng.r#gen(), 32);
    }
    let variables = (32 * range.start..32 * range.end).filter(|&variable| present.get(variable));
    let weight = |variable| u64::from(assignment.ones().get(variable)).into();
    let weights: Vec<_> = variables.map(weight).collect();

    let known = KnownPoints::<F>::new(rig, weights.len(), few);
    let on_card = rig.upload(&assignment, 0);
    let density = DeviceDensity::new(&mut rig.staging, Density::new(&present)).unwrap();
    let scratch_bytes = OnesPlan::scratch_bytes(weights.len(), F::GROUP, rig.gpu.tuning());
    let mut scratch = DeviceBuffer::new(&rig.gpu, scratch_bytes + ROOM_FOR_PAIRS).unwrap();
    let mut out = DeviceBuffer::new(&rig.gpu, 1).unwrap();
    let outcome = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let sum = QuerySum::new(
            scope,
            &rig.timeline,
            points,
            &density,
            on_card.slice(scope, range),
        );
        sum.add_ones(
            Scratch::new(scope.write(&mut scratch)),
            scope.write(&mut out),
        )
    });
    outcome.unwrap();
    let sum = combine(&rig.staging.download_new(&out).unwrap());
    assert!(
        sum == known.weighted_sum(&weights),
        "{words} words, few: {few}"
    );
}

#[test]
fn sums_of_ones_match_the_scalar_field() {
    let cases = [
        (1, false, 0),
        (1, true, !0),
        (7, false, !0),
        (9, true, 1),
        (65, true, !0),
    ];
    for mut rig in Rig::each() {
        for (words, few, mask) in cases {
            assert_ones::<Fp>(&mut rig, words, few, mask);
            assert_ones::<Fp2>(&mut rig, words, few, mask);
            assert_ones::<Bn254Fp>(&mut rig, words, few, mask);
            assert_ones::<Bn254Fp2>(&mut rig, words, few, mask);
        }
    }
}

/// As [`assert_ones`], for each of so many assignments at once.
fn assert_joint_ones<F: Checked<Host: Curve>>(
    rig: &mut Rig,
    members: usize,
    words: usize,
    few: bool,
) {
    let range = 3..3 + words;
    let mut present = Bits::default();
    let mut assignments = vec![Assignment::default(); members];
    for word in 0..range.end {
        present.push(rig.rng.r#gen(), 32);
        // Half of the words are the same in all, so that one bucket has many heads.
        let common = rig.rng.r#gen();
        for assignment in &mut assignments {
            let own = rig.rng.r#gen();
            assignment.push_bits(if word % 2 == 0 { common } else { own }, 32);
        }
    }
    let variables = (32 * range.start..32 * range.end).filter(|&variable| present.get(variable));
    let variables: Vec<_> = variables.collect();

    let known = KnownPoints::<F>::new(rig, variables.len(), few);
    let upload = |assignment| rig.upload(assignment, 0);
    let on_card: Vec<_> = assignments.iter().map(upload).collect();
    let density = DeviceDensity::new(&mut rig.staging, Density::new(&present)).unwrap();
    let mut scratch = DeviceBuffer::new(&rig.gpu, ROOM_FOR_PAIRS + (8 << 20)).unwrap();
    let mut out = DeviceBuffer::new(&rig.gpu, members).unwrap();
    let outcome = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let indexes = on_card.iter().map(|member| member.arrays(scope).0);
        let joint = JointOnes::new(scope, &rig.timeline, points, &density, range, indexes);
        let mut scratch = Scratch::new(scope.write(&mut scratch));
        let mut out = scope.write(&mut out);
        let too_little = Scratch::new(scratch.take(256));
        assert!(!joint.add(too_little, out.reborrow())?);
        joint.add(scratch, out)
    });
    assert!(outcome.unwrap());
    let sums = rig.staging.download_new(&out).unwrap();
    for (assignment, sum) in assignments.iter().zip(sums) {
        let values = assignment.unpack();
        let weights: Vec<_> = variables.iter().map(|&variable| values[variable]).collect();
        assert!(
            combine(&[sum]) == known.weighted_sum(&weights),
            "{members} members, {words} words, few: {few}"
        );
    }
}

#[test]
fn joint_sums_of_ones_match_the_scalar_field() {
    for mut rig in Rig::each() {
        for (members, words, few) in [(3, 1, false), (8, 9, false), (5, 65, true)] {
            assert_joint_ones::<Fp>(&mut rig, members, words, few);
            assert_joint_ones::<Fp2>(&mut rig, members, words, few);
        }
        // More than one block of threads sorts these.
        assert_joint_ones::<Fp>(&mut rig, 8, 530, true);
    }
}

#[test]
fn generated_points_match_the_cpu() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let mut scalars = vec![Fr::ZERO, Fr::ONE, -Fr::ONE];
    scalars.extend((0..130).map(|_| awkward_scalar::<Fr>(rng)));
    let points = |backend: &dyn Backend| {
        let maker = backend.point_maker(50).unwrap();
        let mut g1 = vec![0; scalars.len() * Group::G1.affine_bytes()];
        let mut g2 = vec![0; scalars.len() * Group::G2.affine_bytes()];
        maker.g1(&scalars, &mut g1).unwrap();
        maker.g2(&scalars, &mut g2).unwrap();
        [g1, g2]
    };
    assert!(points(&backends()[0]) == points(&CpuBackend));
}
