//! A proof: its check, and its JSON.

use ff::Field;
use group::{Curve as _, Group};
use pairing::{MillerLoopResult, MultiMillerLoop};
use serde_json::{Value, json};

use crate::curve::{Curve, Plain, Point, decimal, to_plain};
use crate::error::Result;
use crate::prover::sum;
use crate::zkey::{Key, Query};

/// Groth16's three points.
pub struct Proof<C: Curve> {
    pub a: C::G1,
    pub b: C::G2,
    pub c: C::G1,
}

/// What snarkjs writes to proof.json and to public.json.
#[derive(Debug)]
pub struct ProofJson {
    pub proof: Value,
    pub public: Value,
}

impl<C: Curve> Proof<C> {
    /// Whether e(A, B) = e(α, β) · e(inputs, γ) · e(C, δ).
    pub fn verifies(&self, key: &Key<C>, public: &[Plain]) -> Result<bool> {
        let with_constant = [&[to_plain(&C::Scalar::ONE)], public].concat();
        let inputs = sum::<C, C::G1>(key, Query::Inputs, &with_constant)?.to_affine();
        let product = C::Engine::multi_miller_loop(&[
            (&-self.a, &self.b),
            (&key.alpha, &key.beta_g2),
            (&inputs, &key.gamma),
            (&self.c, &key.delta_g2),
        ]);
        Ok(product.final_exponentiation().is_identity().into())
    }

    pub fn to_json(&self, public: &[Plain]) -> ProofJson {
        ProofJson {
            proof: json!({
                "pi_a": self.a.to_json(),
                "pi_b": self.b.to_json(),
                "pi_c": self.c.to_json(),
                "protocol": "groth16",
                "curve": C::NAME.in_snarkjs(),
            }),
            public: public.iter().map(|value| decimal(value)).collect(),
        }
    }
}
