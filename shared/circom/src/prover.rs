//! The CPU prover: four sums over the key, and their blinding.

use ff::Field;
use group::prime::PrimeCurveAffine;
use group::{Curve as _, Group};
use proofyard_groth16::host_memory;
use rand::{CryptoRng, RngCore};
use rayon::join;

use crate::curve::{Curve, Plain, Point, Sum};
use crate::error::Result;
use crate::msm::msm;
use crate::proof::Proof;
use crate::quotient::Rows;
use crate::witness::Witness;
use crate::zkey::{Key, Query};

/// Points of one query that are in memory at once. More would hardly make them cheaper.
const PIECE: usize = 1 << 21;

/// All of a proof that depends on the witness. It does not hide that yet.
pub struct Sums<C: Curve> {
    pub a: Sum<C::G1>,
    pub b: Sum<C::G2>,
    pub l: Sum<C::G1>,
    pub h: Sum<C::G1>,
}

pub fn sums<C: Curve>(key: &Key<C>, witness: &Witness) -> Result<Sums<C>> {
    host_memory::check(memory_needed(key))?;
    let values = witness.values();
    let private = &values[key.shape.first_private()..];
    let in_g1 = |query, scalars: &[Plain]| sum::<C, C::G1>(key, query, scalars);

    // All at once, since one alone has too few windows to keep many cores busy.
    let h = || in_g1(Query::H, &Rows::evaluate(key, witness)?.into_quotient());
    let a_and_l = || join(|| in_g1(Query::A, values), || in_g1(Query::L, private));
    let b = || sum::<C, C::G2>(key, Query::B2, values);
    let (h, (b, (a, l))) = join(h, || join(b, a_and_l));
    Ok(Sums {
        a: a?,
        b: b?,
        l: l?,
        h: h?,
    })
}

fn memory_needed<C: Curve>(key: &Key<C>) -> u64 {
    // a, b, c, the twiddles and the quotient.
    let vectors = 5 * key.shape.rows * size_of::<Plain>();
    let piece = PIECE.min(key.shape.rows.max(key.shape.wires));
    (vectors + piece * (3 * C::G1::BYTES + C::G2::BYTES)) as u64
}

/// Each of a query's points, from its first, times its scalar.
fn sum<C: Curve, P: Point>(key: &Key<C>, query: Query, scalars: &[Plain]) -> Result<Sum<P>> {
    let mut total = Sum::<P>::identity();
    for (piece, scalars) in scalars.chunks(PIECE).enumerate() {
        let first = piece * PIECE;
        total += msm::<P>(&key.points(query, first..first + scalars.len())?, scalars);
    }
    Ok(total)
}

impl<C: Curve> Sums<C> {
    /// Groth's r would need B in G1 too, so it is zero here. A is hidden by a factor k instead:
    /// (A/k, k·B, C) satisfies the same pairing equation. For uniform k and s, its A and B are uniform
    /// and independent, and they fix C, so it is distributed as a textbook proof is.
    pub(crate) fn blind(&self, key: &Key<C>, mut rng: impl RngCore + CryptoRng) -> Proof<C> {
        let s = C::Scalar::random(&mut rng);
        let a = key.alpha.to_curve() + self.a;
        let b = key.beta_g2.to_curve() + self.b + key.delta_g2 * s;
        let c = self.l + self.h + a * s;

        let k = C::Scalar::random(&mut rng);
        let over_k = k.invert().expect("a random scalar is not zero");
        Proof {
            a: (a * over_k).to_affine(),
            b: (b * k).to_affine(),
            c: c.to_affine(),
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for sum in [self.a, self.l, self.h] {
            sum.to_affine().encode(&mut bytes);
        }
        self.b.to_affine().encode(&mut bytes);
        bytes
    }
}
