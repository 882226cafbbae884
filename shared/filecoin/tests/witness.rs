//! The fast paths against the stock circuits.

use proofyard_filecoin::stock::{self, CircuitUser};
use proofyard_filecoin::{CircuitId, FastSynthesizer, Kind, SectorSize, sample, shard};
use proofyard_groth16::{Assignment, Circuit, Fr, Witness};
use proofyard_workload::Synthesizer;

struct Synthesize;

impl CircuitUser for Synthesize {
    type Output = Witness;

    fn run(self, circuit: impl bellperson::Circuit<Fr>) -> Witness {
        Witness::synthesize(circuit).unwrap()
    }
}

struct Record;

impl CircuitUser for Record {
    type Output = Circuit;

    fn run(self, circuit: impl bellperson::Circuit<Fr>) -> Circuit {
        Circuit::record(circuit).unwrap()
    }
}

fn traced(job: &[u8]) -> Assignment {
    let sharded = shard(job).unwrap();
    let assignment = FastSynthesizer.synthesize(&sharded.partitions[0].input).unwrap();
    assert!(assignment.packed_bytes() <= sharded.assignment_bytes);
    assignment
}

#[test]
fn small_witnesses_equal_plain_synthesis() {
    for (circuit, seed) in CircuitId::all().filter(|circuit| circuit.size.bytes() < 1 << 30).zip(0..) {
        let job = sample(circuit, seed, None).unwrap();
        assert_eq!(
            traced(&job),
            Witness::join(vec![stock::with_circuit(&job, None, Synthesize).unwrap()]),
            "{circuit}"
        );
    }
}

#[test]
fn a_short_partition_repeats_its_last_sector() {
    let job = sample("wpost-2k".parse().unwrap(), 1, Some(1)).unwrap();
    assert_eq!(traced(&job), Witness::join(vec![stock::with_circuit(&job, None, Synthesize).unwrap()]));
}

/// Plain synthesis of a whole partition takes a minute, so this stops after one block. The `witness` example does all.
#[test]
fn full_size_porep_witnesses_begin_as_plain_synthesis_does() {
    for size in [SectorSize::GiB32, SectorSize::GiB64] {
        let job = sample(CircuitId { kind: Kind::PoRep, size }, 1, None).unwrap();
        let (fast, plain) = (traced(&job), stock::with_circuit(&job, Some(1), Synthesize).unwrap());
        assert!(fast.packed_bytes() < 80_000_000);

        let inputs = 4 + 18 * 18;
        let (fast_bits, plain_bits) = (fast.ones(), plain.aux.ones());
        assert!((0..plain_bits.len()).all(|aux| fast_bits.get(inputs + aux) == plain_bits.get(aux)));
        let wide_inputs: u32 =
            fast.runs().iter().map(|run| run.len.min((inputs as u32).saturating_sub(run.start))).sum();
        assert!(fast.scalars()[wide_inputs as usize..].starts_with(plain.aux.scalars()));
    }
}

#[test]
fn a_compiled_circuit_unrolls_to_the_stock_one() {
    for name in ["wpost-2k", "wpost-8m", "porep-2k"] {
        let job = sample(name.parse().unwrap(), 2, None).unwrap();
        let (folded, whole) =
            (stock::compile(name.parse().unwrap()).unwrap(), stock::with_circuit(&job, None, Record).unwrap());
        assert_eq!((folded.shape.rows(), folded.shape.variables()), (whole.shape.rows(), whole.shape.variables()));
        assert!(folded.coefficients == whole.coefficients);
        for (matrix, row) in (0..3).flat_map(|matrix| (0..whole.shape.constraints()).map(move |row| (matrix, row))) {
            assert!(folded.terms(matrix, row).eq(whole.terms(matrix, row)), "{name}, matrix {matrix}, row {row}");
        }
        let assignment = traced(&job);
        assignment.check_fits(&folded).unwrap();
        assert!(assignment.scalars().len() * 101 / 100 > folded.max_scalars, "{name} reserves too much");
    }
}

#[test]
fn the_32_gib_circuits_have_their_published_sizes() {
    for (name, constraints) in [("porep-32g", 130_278_869), ("wpost-32g", 125_305_057)] {
        assert_eq!(stock::compile(name.parse().unwrap()).unwrap().shape.rows(), constraints);
    }
}
