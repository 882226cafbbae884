//! The matrices' products with an assignment, and the quotient that is made from them.

use ff::Field;
use proofyard_groth16::derived::shifted_a;
use proofyard_groth16::domain::{bit_reverse, twiddles};
use proofyard_groth16::{Assignment, Circuit, Fr, cpu};
use proofyard_prover_suite::{RandomCircuit, SHIFTED};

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

/// `ã·Db + b·Dã` in row order, by the CPU's transforms.
fn plain_derivative_form(circuit: &Circuit, assignment: &Assignment) -> Vec<Scalar> {
    let bits = circuit.shape.domain_bits();
    let table = twiddles(bits, 0);
    let mut shifted = Circuit::clone(circuit);
    shifted.matrices[Circuit::A] = shifted_a(circuit);
    let [a, b] = [Circuit::A, Circuit::B].map(|matrix| plain_product(&shifted, matrix, assignment));
    let [da, db] = [&a, &b].map(|values| {
        let mut values = values.clone();
        cpu::ntt::inverse(&mut values, 0, &table);
        for (coefficient, power) in values.iter_mut().zip(0..) {
            *coefficient *= Fr::from(power);
        }
        cpu::ntt::forward(&mut values, 0, &table);
        values
    });
    let places = (0..1 << bits).map(|row| bit_reverse(row, bits));
    let values = places.map(|at| a[at] * db[at] + b[at] * da[at]);
    values.map(Scalar::canonical).collect()
}

/// With a whole spare vector and with half of one, and with the scalars whole and in pages.
fn assert_quotient(
    random: RandomCircuit,
    form: Form,
    plain: fn(&Circuit, &Assignment) -> Vec<Scalar>,
) {
    let mut rig = Rig::new(TINY);
    let circuit = random.compile();
    let assignment = &random.assignment();
    let expected = plain(&circuit, assignment);
    let valid = ValidCircuit::new(&circuit).unwrap();
    let matrices = &Matrices::new(&mut rig.staging, valid, form).unwrap();
    let bits = circuit.shape.domain_bits();
    let ntt = &Ntt::new(&mut rig.staging, bits, TINY.twiddle_bits).unwrap();
    for spare_len in [expected.len(), expected.len().div_ceil(2)] {
        for capacity in [circuit.max_scalars, Matrices::least_page(&circuit.shape)] {
            let on_card = &mut rig.upload(assignment, capacity);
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
            assert!(
                ours == expected,
                "{random:?} with {spare_len} to spare, in pages of {capacity}"
            );
        }
    }
}

#[test]
fn the_quotient_matches_the_schoolbook_in_any_room() {
    for random in proofyard_prover_suite::circuits() {
        assert_quotient(random, Form::Coefficients, plain_quotient);
    }
}

#[test]
fn the_derivative_form_matches_the_cpu_in_any_room() {
    // Its transforms take two passes, and its blocks several blocks of threads.
    let large = RandomCircuit {
        block: 300,
        repeats: 7,
        ..SHIFTED
    };
    let circuits = proofyard_prover_suite::circuits()
        .into_iter()
        .chain([SHIFTED, large]);
    // A single row has no derived file.
    for random in circuits.filter(|random| random.compile().shape.rows() > 1) {
        assert_quotient(random, Form::Derivative, plain_derivative_form);
    }
}
