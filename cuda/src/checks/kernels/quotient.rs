//! The matrices' products with an assignment, and the quotient that is made from them.

use ff::Field;
use proofyard_groth16::domain::{bit_reverse, twiddles};
use proofyard_groth16::{Assignment, Circuit, Fr, cpu};

use super::{Rig, montgomery};
use crate::checks::support::TINY;
use crate::kernels::Scalar;
use crate::matrices::{Evaluation, Form, Matrices, RowSet, ValidCircuit, Wanted};
use crate::memory::DeviceBuffer;
use crate::ntt::Ntt;
use crate::quotient::Quotient;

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
