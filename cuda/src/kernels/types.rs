//! Field elements and points as the kernels hold them, and their conversions to and from the
//! host's.

use blst::{blst_fp, blst_fp2, blst_fr, blst_p1, blst_p1_affine, blst_p2, blst_p2_affine};
use blstrs::{G1Affine, G1Projective, G2Projective};
use bytemuck::{Pod, Zeroable, cast};
use ff::PrimeField;
use group::Group as _;
use proofyard_circom::CurveName;
use proofyard_circom::curve::to_plain;
use proofyard_groth16::cpu::Curve;
use proofyard_groth16::{Fr, Query};
use rayon::prelude::*;

/// One of the pairing's two groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    G1,
    G2,
}

impl Group {
    pub fn of(query: Query) -> Self {
        match query {
            Query::BG2 => Self::G2,
            _ => Self::G1,
        }
    }

    /// On BLS12-381. Scratch for BN254's smaller points is planned by this too.
    pub fn affine_bytes(self) -> usize {
        match self {
            Self::G1 => size_of::<Affine<Fp>>(),
            Self::G2 => size_of::<Affine<Fp2>>(),
        }
    }

    pub fn xyzz_bytes(self) -> usize {
        2 * self.affine_bytes()
    }
}

/// The widest load or store.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Quad([u32; 4]);

/// An element of the scalar field. Transforms work on the Montgomery form, and MSMs on the
/// canonical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Scalar([u64; 4]);

impl Scalar {
    pub fn montgomery(value: impl ScalarField) -> Self {
        Self(value.montgomery_limbs())
    }

    pub fn canonical(value: impl ScalarField) -> Self {
        cast(to_plain(&value))
    }
}

/// A curve's scalars on the host.
pub trait ScalarField: PrimeField {
    const CURVE: CurveName;

    fn montgomery_limbs(self) -> [u64; 4];
}

impl ScalarField for Fr {
    const CURVE: CurveName = CurveName::Bls12381;

    fn montgomery_limbs(self) -> [u64; 4] {
        blst_fr::from(self).l
    }
}

/// A scalar's multiples, with which a product is cheaper. See `stored_factor.hpp`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct StoredFactor([Scalar; 4]);

impl StoredFactor {
    pub fn table<S: ScalarField>(factors: &[S]) -> Vec<Self> {
        let shifts = [0, 1, 2, 3].map(|piece| S::from(2).pow_vartime([64 * piece + 96]));
        let stored = |&factor: &S| Self(shifts.map(|shift| Scalar::canonical(factor * shift)));
        factors.par_iter().map(stored).collect()
    }
}

/// A coordinate in G1, in Montgomery form.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Fp([u64; 6]);

/// A coordinate in G2: the real part, then the imaginary.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Fp2([Fp; 2]);

/// A point of a proving key: x and y.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Affine<F>(pub(super) [F; 2]);

impl From<Affine<Fp>> for G1Affine {
    fn from(Affine(coordinates): Affine<Fp>) -> Self {
        let [x, y] = coordinates.map(|Fp(l)| blst_fp { l });
        let mut host = Self::default();
        *host.as_mut() = blst_p1_affine { x, y };
        host
    }
}

/// A point as the host reads it: x, y and z.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Jacobian<F>(pub(super) [F; 3]);

/// A running sum, in XYZZ coordinates.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Xyzz<F>([F; 4]);

/// The weighted sum and the plain sum of some consecutive buckets.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Node<F>([Xyzz<F>; 2]);

/// The field of a group's coordinates.
///
/// # Safety
/// The type has the size and the alignment of the field that the kernels of that group work in.
pub unsafe trait Coordinate: Pod {
    const CURVE: CurveName;
    const GROUP: Group;

    /// The group's points on the host.
    type Host: group::Group;

    fn to_host(point: &Jacobian<Self>) -> Self::Host;
}

/// One whose points the host has in blst's form, as Filecoin's are.
pub trait BlstCoordinate: Coordinate<Host: Curve> {
    fn from_host(point: &<Self::Host as Curve>::Point) -> Affine<Self>;
}

// SAFETY: twelve 32-bit limbs, as in `bls12_381.hpp`.
unsafe impl Coordinate for Fp {
    const CURVE: CurveName = CurveName::Bls12381;
    const GROUP: Group = Group::G1;
    type Host = G1Projective;

    fn to_host(point: &Jacobian<Self>) -> G1Projective {
        let [x, y, z] = point.0.map(|Fp(l)| blst_fp { l });
        let mut host = G1Projective::identity();
        *host.as_mut() = blst_p1 { x, y, z };
        host
    }
}

impl BlstCoordinate for Fp {
    fn from_host(point: &blst_p1_affine) -> Affine<Self> {
        Affine([Fp(point.x.l), Fp(point.y.l)])
    }
}

// SAFETY: two of those, as in `fp2.hpp`.
unsafe impl Coordinate for Fp2 {
    const CURVE: CurveName = CurveName::Bls12381;
    const GROUP: Group = Group::G2;
    type Host = G2Projective;

    fn to_host(point: &Jacobian<Self>) -> G2Projective {
        let [x, y, z] = point.0.map(|Fp2(parts)| blst_fp2 {
            fp: parts.map(|Fp(l)| blst_fp { l }),
        });
        let mut host = G2Projective::identity();
        *host.as_mut() = blst_p2 { x, y, z };
        host
    }
}

impl BlstCoordinate for Fp2 {
    fn from_host(point: &blst_p2_affine) -> Affine<Self> {
        Affine([point.x, point.y].map(|value| Fp2(value.fp.map(|part| Fp(part.l)))))
    }
}
