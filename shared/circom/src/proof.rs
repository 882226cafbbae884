//! A proof: its check, and its JSON.

use group::{Curve as _, Group};
use pairing::{MillerLoopResult, MultiMillerLoop};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::curve::{Curve, Element, ONE, Plain, Point, decimal, to_plain};
use crate::msm::msm;
use crate::zkey::Key;

/// Groth16's three points.
pub struct Proof<C: Curve> {
    pub a: C::G1,
    pub b: C::G2,
    pub c: C::G1,
}

/// What snarkjs writes to proof.json and to public.json.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProofJson {
    pub proof: Value,
    pub public: Value,
}

impl<C: Curve> Proof<C> {
    /// Whether e(A, B) = e(α, β) · e(inputs, γ) · e(C, δ).
    pub fn verifies(&self, key: &Key<C>, public: &[Plain]) -> bool {
        if public.len() != key.shape.public {
            return false;
        }
        let with_constant = [&[ONE], public].concat();
        let inputs = msm(&key.inputs, &with_constant).to_affine();
        let product = C::Engine::multi_miller_loop(&[
            (&-self.a, &self.b),
            (&key.alpha, &key.beta_g2),
            (&inputs, &key.gamma),
            (&self.c, &key.delta_g2),
        ]);
        product.final_exponentiation().is_identity().into()
    }

    /// With its public values. It takes only the very form that [`Self::to_json`] gives.
    pub fn from_json(json: &ProofJson) -> Option<(Self, Vec<Plain>)> {
        let proof = Self {
            a: Point::from_json(json.proof.get("pi_a")?)?,
            b: Point::from_json(json.proof.get("pi_b")?)?,
            c: Point::from_json(json.proof.get("pi_c")?)?,
        };
        let mut public = Vec::new();
        for value in json.public.as_array()? {
            public.push(to_plain(&C::Scalar::from_json(value)?));
        }
        (proof.to_json(&public) == *json).then_some((proof, public))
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
