//! Seeded circuits of any size, with every kind of row and value.

use std::sync::Arc;

use bellperson::{ConstraintSystem, LinearCombination, SynthesisError, Variable};
use ff::Field;
use proofyard_groth16::{Assignment, Circuit, Fr, Stretches, Witness};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What the free variables hold.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    Mixed,
    Bits,
    Wide,
    Zeros,
    MinusOnes,
}

/// A satisfied circuit of `head` rows, then `repeats` like blocks of `block` rows.
#[derive(Clone, Copy, Debug)]
pub struct RandomCircuit {
    /// Fixes the matrices.
    pub seed: u64,
    pub head: usize,
    pub block: usize,
    pub repeats: usize,
    pub values: Values,
    /// Fixes the values.
    pub witness: u64,
}

type Known = Vec<(Variable, Fr)>;

const STRETCH: usize = 3;

/// Uneven, as a SnapDeals circuit's are.
fn stretch_shift(repeat: usize) -> usize {
    repeat * STRETCH + repeat / 2
}

impl RandomCircuit {
    pub fn compile(self) -> Arc<Circuit> {
        if self.repeats == 0 {
            return Arc::new(Circuit::record(self).unwrap());
        }
        let compiled = Circuit::record_first_block(self, "block", self.repeats).unwrap();
        let start = compiled.shape.head_variables()[1].end - self.pool_len();
        let shifts = (0..self.repeats)
            .map(|repeat| stretch_shift(repeat) as u32)
            .collect();
        Arc::new(Circuit {
            stretches: Stretches {
                first: start..start + STRETCH,
                shifts,
            },
            ..compiled
        })
    }

    /// The head ends with variables that each block reads a stretch of.
    fn pool_len(&self) -> usize {
        self.repeats
            .checked_sub(1)
            .map_or(0, |last| stretch_shift(last) + STRETCH)
    }

    pub fn assignment(self) -> Assignment {
        Witness::join(vec![Witness::synthesize(self).unwrap()])
    }

    fn value(&self, rng: &mut ChaCha8Rng) -> Fr {
        match (self.values, rng.gen_range(0..6)) {
            (Values::Zeros, _) => Fr::ZERO,
            (Values::MinusOnes, _) | (Values::Mixed, 0) => -Fr::ONE,
            (Values::Wide, _) | (Values::Mixed, 1) => Fr::random(rng),
            (Values::Mixed, 2) => Fr::from(rng.r#gen::<u64>()),
            _ => Fr::from(rng.gen_range(0..2)),
        }
    }

    /// Each row is `a · b = product + free`, with two new variables. Bits also get their own row.
    fn add_rows<CS: ConstraintSystem<Fr>>(
        &self,
        cs: &mut CS,
        rows: usize,
        mut layout: ChaCha8Rng,
        values: &mut ChaCha8Rng,
        known: &mut Known,
    ) -> Result<(), SynthesisError> {
        for row in 0..rows {
            let free_value = self.value(values);
            let free = match row % 61 {
                0 => cs.alloc_input(|| "free", || Ok(free_value))?,
                _ => cs.alloc(|| "free", || Ok(free_value))?,
            };
            known.push((free, free_value));
            if matches!(self.values, Values::Bits) {
                cs.enforce(|| "bit", |a| a + CS::one() - free, |b| b + free, |c| c);
            }
            let (a, a_value) = combination(&mut layout, known);
            let (b, b_value) = combination(&mut layout, known);
            let product = cs.alloc(|| "product", || Ok(a_value * b_value - free_value))?;
            cs.enforce(|| "row", |_| a, |_| b, |c| c + product + free);
            if layout.gen_ratio(1, 8) {
                known.push((product, a_value * b_value - free_value));
            }
        }
        Ok(())
    }
}

/// Mostly short, sometimes empty or long, with zero coefficients and terms that cancel.
fn combination(rng: &mut ChaCha8Rng, known: &Known) -> (LinearCombination<Fr>, Fr) {
    let terms = if rng.gen_ratio(1, 20) {
        90
    } else {
        rng.gen_range(0..4)
    };
    (0..terms).fold((LinearCombination::zero(), Fr::ZERO), |(lc, sum), _| {
        let (variable, value) = known[rng.gen_range(0..known.len())];
        let choices = [
            Fr::ONE,
            Fr::ONE,
            -Fr::ONE,
            Fr::ZERO,
            Fr::from(2),
            Fr::random(&mut *rng),
        ];
        let coefficient = choices[rng.gen_range(0..choices.len())];
        (lc + (coefficient, variable), sum + coefficient * value)
    })
}

impl bellperson::Circuit<Fr> for RandomCircuit {
    fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let values = &mut ChaCha8Rng::seed_from_u64(self.witness);
        let mut head = vec![(CS::one(), Fr::ONE)];
        let layout = ChaCha8Rng::seed_from_u64(self.seed);
        self.add_rows(cs, self.head, layout, values, &mut head)?;
        let mut pool = Known::new();
        let mut fixed = ChaCha8Rng::seed_from_u64(self.seed);
        for _ in 0..self.pool_len() {
            let value = self.value(&mut fixed);
            let variable = cs.alloc(|| "pool", || Ok(value))?;
            cs.enforce(
                || "in C alone",
                |a| a + (value, CS::one()),
                |b| b + CS::one(),
                |c| c + variable,
            );
            pool.push((variable, value));
        }
        (0..self.repeats).try_for_each(|repeat| {
            let known = &mut [&head[..], &pool[stretch_shift(repeat)..][..STRETCH]].concat();
            self.add_rows(
                &mut cs.namespace(|| "block"),
                self.block,
                ChaCha8Rng::seed_from_u64(!self.seed),
                values,
                known,
            )
        })
    }
}

/// Circuits from one row up, around powers of two, with and without blocks, and with every kind of
/// value.
pub fn circuits() -> Vec<RandomCircuit> {
    let cases = [
        (0, 0, 0, Values::Mixed),
        (1, 0, 0, Values::Mixed),
        (2, 1, 1, Values::Mixed),
        (0, 5, 3, Values::Mixed),
        (7, 30, 2, Values::Mixed),
        (61, 0, 0, Values::Mixed),
        (62, 0, 0, Values::Mixed),
        (40, 150, 5, Values::Mixed),
        (9, 70, 3, Values::Mixed),
        (9, 70, 3, Values::Bits),
        (9, 70, 3, Values::Wide),
        (9, 70, 3, Values::Zeros),
        (9, 70, 3, Values::MinusOnes),
    ];
    let circuit = |(seed, (head, block, repeats, values))| RandomCircuit {
        seed,
        head,
        block,
        repeats,
        values,
        witness: 0,
    };
    (0..).zip(cases).map(circuit).collect()
}
