//! A key from known secrets. γ is 1, as in snarkjs.

use std::io;
use std::path::Path;

use ff::{BatchInvert, Field, PrimeField};
use halo2curves::CurveAffine;
use rand::RngCore;
use serde_json::{Value, json};

use super::circuits::Circuit;
use super::multiples::Multiples;
use super::writer::{SectionWriter, count, sized};
use crate::curve::{Curve, Element, Point, prime, root_of_unity};
use crate::sections::ZKEY;
use crate::zkey::{self, Query, Shape};

/// The secrets, and each wire's columns of A, B and C interpolated at τ.
pub struct Setup<C: Curve> {
    shape: Shape,
    tau: C::Scalar,
    alpha: C::Scalar,
    beta: C::Scalar,
    delta: C::Scalar,
    columns: [Vec<C::Scalar>; 3],
    g1: Multiples<C::G1>,
    g2: Multiples<C::G2>,
}

impl<C: Curve> Setup<C> {
    pub fn new(circuit: &Circuit<C::Scalar>, mut rng: impl RngCore) -> Self {
        let shape = circuit.shape();
        let [tau, alpha, beta, delta] = [(); 4].map(|()| C::Scalar::random(&mut rng));
        let of_row = lagrange(shape.rows, tau);
        let mut columns = [(); 3].map(|()| vec![C::Scalar::ZERO; shape.wires]);
        for (matrix, row, wire, coefficient) in circuit.terms() {
            columns[matrix][wire] += coefficient * of_row[row];
        }
        Self {
            shape,
            tau,
            alpha,
            beta,
            delta,
            columns,
            g1: Multiples::new(),
            g2: Multiples::new(),
        }
    }

    fn combined(&self, wire: usize) -> C::Scalar {
        let [u, v, w] = &self.columns;
        self.beta * u[wire] + self.alpha * v[wire] + w[wire]
    }

    fn inputs(&self) -> Vec<C::Scalar> {
        (0..=self.shape.public)
            .map(|wire| self.combined(wire))
            .collect()
    }

    /// The sections are in the order that `snarkjs groth16 setup` gives them.
    pub fn write_key(&self, circuit: &Circuit<C::Scalar>, path: &Path) -> io::Result<()> {
        let over_delta = self.delta.invert().expect("it is random");
        let private = self.shape.first_private()..self.shape.wires;
        let l: Vec<_> = private
            .map(|wire| self.combined(wire) * over_delta)
            .collect();
        let of_odd_roots = lagrange(2 * self.shape.rows, self.tau)
            .into_iter()
            .skip(1)
            .step_by(2);
        let h: Vec<_> = of_odd_roots.map(|value| value * over_delta).collect();
        let [u, v, _] = &self.columns;

        let mut file = SectionWriter::create(path, ZKEY, 9)?;
        file.section(zkey::PROTOCOL, &zkey::GROTH16.to_le_bytes())?;
        file.section(zkey::HEADER, &self.header())?;
        file.section(zkey::TERMS, &terms(circuit))?;
        file.section(Query::Inputs as u32, &self.g1.encoded(&self.inputs()))?;
        file.section(Query::H as u32, &self.g1.encoded(&h))?;
        file.section(Query::L as u32, &self.g1.encoded(&l))?;
        file.section(Query::A as u32, &self.g1.encoded(u))?;
        file.section(Query::B1 as u32, &self.g1.encoded(v))?;
        file.section(Query::B2 as u32, &self.g2.encoded(v))
    }

    fn header(&self) -> Vec<u8> {
        [
            sized(&prime::<<C::G1 as CurveAffine>::Base>()),
            sized(&prime::<C::Scalar>()),
            count(self.shape.wires),
            count(self.shape.public),
            count(self.shape.rows),
            self.g1.encoded(&[self.alpha, self.beta]),
            self.g2.encoded(&[self.beta, C::Scalar::ONE]),
            self.g1.encoded(&[self.delta]),
            self.g2.encoded(&[self.delta]),
        ]
        .concat()
    }

    /// As `snarkjs zkey export verificationkey` writes it, but for a field that no verifier reads.
    pub fn verifying_key(&self) -> Value {
        let in_g2 = self.g2.of(&[self.beta, C::Scalar::ONE, self.delta]);
        json!({
            "protocol": "groth16",
            "curve": C::NAME.in_snarkjs(),
            "nPublic": self.shape.public,
            "vk_alpha_1": self.g1.of(&[self.alpha])[0].to_json(),
            "vk_beta_2": in_g2[0].to_json(),
            "vk_gamma_2": in_g2[1].to_json(),
            "vk_delta_2": in_g2[2].to_json(),
            "IC": Vec::from_iter(self.g1.of(&self.inputs()).iter().map(Point::to_json)),
        })
    }
}

fn terms<F: PrimeField + Element>(circuit: &Circuit<F>) -> Vec<u8> {
    let montgomery_factor = F::from(2).pow_vartime([256]);
    let of_a_and_b = || circuit.terms().filter(|&(matrix, ..)| matrix < 2);
    let mut bytes = count(of_a_and_b().count());
    for (matrix, row, wire, coefficient) in of_a_and_b() {
        bytes.extend([matrix, row, wire].into_iter().flat_map(count));
        (coefficient * montgomery_factor).write_montgomery(&mut bytes);
    }
    bytes
}

/// The Lagrange polynomial of each n-th root of unity ω, at τ: ω·(τⁿ − 1) / (n·(τ − ω)).
fn lagrange<F: PrimeField>(n: usize, tau: F) -> Vec<F> {
    let root: F = root_of_unity(n.ilog2());
    let roots = || std::iter::successors(Some(F::ONE), |power| Some(*power * root)).take(n);
    let size = F::from(n as u64);
    let mut values: Vec<F> = roots().map(|omega| size * (tau - omega)).collect();
    values.iter_mut().batch_invert();

    let vanishing = tau.pow_vartime([n as u64]) - F::ONE;
    for (value, omega) in values.iter_mut().zip(roots()) {
        *value *= omega * vanishing;
    }
    values
}
