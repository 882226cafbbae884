//! The CPU prover: five sums over the key, and their blinding.

use ff::Field;
use group::prime::PrimeCurveAffine;
use group::{Curve as _, Group};
use halo2curves::CurveAffine;
use proofyard_groth16::host_memory;
use rand::{CryptoRng, RngCore};
use rayon::join;

use crate::curve::{Curve, Plain, Point};
use crate::error::Result;
use crate::msm::msm;
use crate::proof::Proof;
use crate::quotient::Rows;
use crate::wtns::Witness;
use crate::zkey::{Key, Query};

/// Points of one query that are in memory at once. More would hardly make them cheaper.
const PIECE: usize = 1 << 21;

type Sum<P> = <P as CurveAffine>::CurveExt;

/// All of a proof that depends on the witness. It does not hide that yet.
pub struct Sums<C: Curve> {
    a: Sum<C::G1>,
    b_g1: Sum<C::G1>,
    b_g2: Sum<C::G2>,
    l: Sum<C::G1>,
    h: Sum<C::G1>,
}

pub fn sums<C: Curve>(key: &Key<C>, witness: &Witness) -> Result<Sums<C>> {
    host_memory::check(memory_needed(key))?;
    let values = witness.values();
    let private = &values[key.shape.first_private()..];
    let in_g1 = |query, scalars: &[Plain]| sum::<C, C::G1>(key, query, scalars);

    // All at once, since one alone has too few windows to keep many cores busy.
    let h = || in_g1(Query::H, &Rows::evaluate(key, witness)?.into_quotient());
    let a_and_l = || join(|| in_g1(Query::A, values), || in_g1(Query::L, private));
    let b_g2 = || sum::<C, C::G2>(key, Query::B2, values);
    let both_b = || join(b_g2, || in_g1(Query::B1, values));
    let (h, ((b_g2, b_g1), (a, l))) = join(h, || join(both_b, a_and_l));
    Ok(Sums {
        a: a?,
        b_g1: b_g1?,
        b_g2: b_g2?,
        l: l?,
        h: h?,
    })
}

fn memory_needed<C: Curve>(key: &Key<C>) -> u64 {
    // a, b, c, the twiddles and the quotient.
    let vectors = 5 * key.shape.rows * size_of::<Plain>();
    let piece = PIECE.min(key.shape.rows.max(key.shape.wires));
    (vectors + piece * (4 * C::G1::BYTES + C::G2::BYTES)) as u64
}

/// Each of a query's points, from its first, times its scalar.
pub fn sum<C: Curve, P: Point>(key: &Key<C>, query: Query, scalars: &[Plain]) -> Result<Sum<P>> {
    let mut total = Sum::<P>::identity();
    for (piece, scalars) in scalars.chunks(PIECE).enumerate() {
        let first = piece * PIECE;
        total += msm::<P>(&key.points(query, first..first + scalars.len())?, scalars);
    }
    Ok(total)
}

impl<C: Curve> Sums<C> {
    pub fn blind(&self, key: &Key<C>, mut rng: impl RngCore + CryptoRng) -> Proof<C> {
        let r = C::Scalar::random(&mut rng);
        let s = C::Scalar::random(&mut rng);
        let a = key.alpha.to_curve() + self.a + key.delta_g1 * r;
        let b = key.beta_g2.to_curve() + self.b_g2 + key.delta_g2 * s;
        // Without its own s·δ, which would only cancel the r·s·δ that c must lose.
        let b_g1 = key.beta_g1.to_curve() + self.b_g1;
        let c = self.l + self.h + a * s + b_g1 * r;
        Proof {
            a: a.to_affine(),
            b: b.to_affine(),
            c: c.to_affine(),
        }
    }
}
