//! The pairing check.

use blstrs::{Bls12, G1Affine, G1Projective, G2Affine, G2Prepared, Gt};
use group::Curve as _;
use group::prime::PrimeCurveAffine;
use pairing::{MillerLoopResult, MultiMillerLoop};

use crate::Fr;
use crate::cpu::Curve;
use crate::params::VerifyingKey;
use crate::proof::ProofBytes;

/// Gives bellperson's verdicts, on the calling thread alone. bellperson's own verifier would queue
/// behind synthesis for rayon's threads, and first build 600 MB of tables for a 32 GiB WindowPoSt.
pub struct Verifier {
    alpha_beta: Gt,
    minus_gamma: G2Prepared,
    minus_delta: G2Prepared,
    input_points: Vec<blst::blst_p1_affine>,
}

impl Verifier {
    pub fn new(key: &VerifyingKey) -> Self {
        Self {
            alpha_beta: blstrs::pairing(&key.alpha_g1, &key.beta_g2),
            minus_gamma: (-key.gamma_g2).into(),
            minus_delta: (-key.delta_g2).into(),
            input_points: key.ic.iter().map(|point| *point.as_ref()).collect(),
        }
    }

    /// Whether the key is for a circuit with this many public inputs, the constant one aside.
    pub fn takes(&self, inputs: usize) -> bool {
        inputs + 1 == self.input_points.len()
    }

    /// Whether `e(A, B) = e(α, β) · e(inputs, γ) · e(C, δ)`.
    pub fn accepts(&self, inputs: &[Fr], proof: &ProofBytes) -> bool {
        let Some(proof) = Proof::decompress(proof) else {
            return false;
        };
        if !self.takes(inputs.len()) {
            return false;
        }
        let mut scalars = vec![Fr::from(1).to_bytes_le()];
        scalars.extend(inputs.iter().map(Fr::to_bytes_le));
        let weighted: G1Affine =
            G1Projective::weighted_sum(&self.input_points, &scalars).to_affine();
        let b = <G2Prepared as From<G2Affine>>::from(proof.b);
        let pairs = [
            (&proof.a, &b),
            (&weighted, &self.minus_gamma),
            (&proof.c, &self.minus_delta),
        ];
        Bls12::multi_miller_loop(&pairs).final_exponentiation() == self.alpha_beta
    }
}

struct Proof {
    a: G1Affine,
    b: G2Affine,
    c: G1Affine,
}

impl Proof {
    /// `None` unless each point is in its group, and is not the identity. bellperson's reader
    /// checks the same, but on rayon's threads.
    fn decompress(bytes: &ProofBytes) -> Option<Self> {
        let (a, rest) = bytes.split_first_chunk()?;
        let (b, c) = rest.split_first_chunk()?;
        let a = G1Affine::from_compressed(a).into_option()?;
        let b = G2Affine::from_compressed(b).into_option()?;
        let c = G1Affine::from_compressed(c.as_array()?).into_option()?;
        let has_identity = a.is_identity() | b.is_identity() | c.is_identity();
        (!bool::from(has_identity)).then_some(Self { a, b, c })
    }
}
