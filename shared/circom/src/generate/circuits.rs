//! Some circuits, each with a witness that satisfies it.

use ff::PrimeField;
use rand::Rng;

use crate::zkey::Shape;

/// A, B and C, each as wires with their coefficients. It holds if A · B = C.
pub type Constraint<F> = [Vec<(usize, F)>; 3];

/// Wire 0 is the constant, and the `public` wires follow it.
pub struct Circuit<F> {
    pub public: usize,
    pub constraints: Vec<Constraint<F>>,
    pub witness: Vec<F>,
}

impl<F: PrimeField> Circuit<F> {
    /// With no constraint yet.
    pub fn with_public(values: &[F]) -> Self {
        Self {
            public: values.len(),
            constraints: Vec::new(),
            witness: [&[F::ONE], values].concat(),
        }
    }

    /// Squares one value over and over: one term a row, and no bits.
    pub fn chain(constraints: usize, mut rng: impl Rng) -> Self {
        let mut circuit = Self::with_public(&[F::random(&mut rng)]);
        for last in 1..=constraints {
            circuit.multiply(vec![(last, F::ONE)], vec![(last, F::ONE)]);
        }
        circuit
    }

    /// Words of 32 bits, each the AND or the XOR of earlier bits, and a long row that packs each
    /// word. Hashes such as SHA-256 look like this.
    pub fn bits(constraints: usize, mut rng: impl Rng) -> Self {
        let inputs: Vec<F> = (0..64).map(|_| F::from(rng.gen_range(0..2))).collect();
        let mut circuit = Self::with_public(&inputs);
        let mut bits = Vec::from_iter(1..=inputs.len());
        while circuit.constraints.len() < constraints {
            let mut word = Vec::new();
            for place in 0..32 {
                // One of them is an input, or the ANDs would drive all later bits to zero.
                let x = bits[rng.gen_range(0..inputs.len())];
                let y = bits[rng.gen_range(0..bits.len())];
                let bit = match place % 4 {
                    0 => circuit.multiply(vec![(x, F::ONE)], vec![(y, F::ONE)]),
                    _ => {
                        let difference = vec![(x, F::ONE), (y, -F::ONE)];
                        circuit.multiply(difference.clone(), difference)
                    }
                };
                bits.push(bit);
                word.push((bit, F::from(1 << place)));
            }
            circuit.multiply(word, vec![(0, F::ONE)]);
        }
        circuit
    }

    /// Rows of up to three terms, with any coefficients. Some are empty, and some repeat a wire.
    pub fn random(public: usize, constraints: usize, mut rng: impl Rng) -> Self {
        let values: Vec<F> = (0..public).map(|_| F::random(&mut rng)).collect();
        let mut circuit = Self::with_public(&values);
        for _ in 0..constraints {
            let wires = circuit.witness.len();
            let [a, b] = [(); 2].map(|()| {
                (0..rng.gen_range(0..4))
                    .map(|_| (rng.gen_range(0..wires), F::random(&mut rng)))
                    .collect()
            });
            circuit.multiply(a, b);
        }
        circuit
    }

    /// Adds a wire for the product, and returns it.
    pub fn multiply(&mut self, a: Vec<(usize, F)>, b: Vec<(usize, F)>) -> usize {
        let value = |terms: &[(usize, F)]| -> F {
            terms
                .iter()
                .map(|&(wire, coefficient)| coefficient * self.witness[wire])
                .sum()
        };
        let product = value(&a) * value(&b);
        let wire = self.witness.len();
        self.witness.push(product);
        self.constraints.push([a, b, vec![(wire, F::ONE)]]);
        wire
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::new(self.witness.len(), self.public, self.constraints.len())
    }

    /// Each as (matrix, row, wire, coefficient). The rows that a key adds for the constant and the
    /// public wires come last.
    pub(super) fn terms(&self) -> impl Iterator<Item = (usize, usize, usize, F)> {
        let of_constraints = self
            .constraints
            .iter()
            .enumerate()
            .flat_map(|(row, constraint)| {
                (0..3).flat_map(move |matrix| {
                    let terms = constraint[matrix].iter();
                    terms.map(move |&(wire, coefficient)| (matrix, row, wire, coefficient))
                })
            });
        let of_inputs =
            (0..=self.public).map(|wire| (0, self.constraints.len() + wire, wire, F::ONE));
        of_constraints.chain(of_inputs)
    }
}
