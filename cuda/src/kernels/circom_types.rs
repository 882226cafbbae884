//! The same for circom's two curves, whose arithmetic on the host is halo2curves'.

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast};
use halo2curves::{CurveExt, bls12381, bn256};
use proofyard_circom::curve::{Element, Point, Sum};
use proofyard_circom::{Bls12381, Bn254, Curve, CurveName};
use rand::rngs::OsRng;

use super::types::{Affine, Coordinate, Group, Jacobian, ScalarField};

/// A curve with its kernels' types.
pub trait OnCard: Curve<Scalar: ScalarField> {
    type Fp: CircomCoordinate<Point = Self::G1, Host = Sum<Self::G1>>;
    type Fp2: CircomCoordinate<Point = Self::G2, Host = Sum<Self::G2>>;
}

impl OnCard for Bn254 {
    type Fp = Bn254Fp;
    type Fp2 = Bn254Fp2;
}

impl OnCard for Bls12381 {
    type Fp = Bls12381Fp;
    type Fp2 = Bls12381Fp2;
}

/// The field of a group of a circom key.
pub trait CircomCoordinate: Coordinate + Send + Sync {
    type Point: Point;

    /// Infinity gets the kernels' mark: a top limb of all ones, in x or in its real part.
    fn from_host(point: &Self::Point) -> Affine<Self> {
        let mut affine = Affine::<Self>::zeroed();
        let mut bytes = bytes_of_mut(&mut affine);
        if !point.is_infinity() {
            point.encode(&mut bytes);
            return affine;
        }
        let real_bytes = match Self::GROUP {
            Group::G1 => size_of::<Self>(),
            Group::G2 => size_of::<Self>() / 2,
        };
        bytes[real_bytes - size_of::<u32>()..real_bytes].fill(u8::MAX);
        affine
    }
}

/// Only a faulty card leaves a point off the curve. That comes out as a random one, so that no two
/// such runs agree, as they would for a wrong witness.
fn to_host<F: Pod, G: CurveExt<Base: Element>>(Jacobian(coordinates): &Jacobian<F>) -> G {
    let element = |value| G::Base::from_montgomery(bytes_of(value));
    let [Some(x), Some(y), Some(z)] = coordinates.each_ref().map(element) else {
        return G::random(OsRng);
    };
    // A `CtOption` would make the random point every time.
    let point = G::new_jacobian(x, y, z).into_option();
    point.unwrap_or_else(|| G::random(OsRng))
}

macro_rules! coordinates {
    ($($name:ident: $limbs:literal, $curve:ident, $group:ident, $point:ty;)*) => {$(
        /// In Montgomery form, and in G2 with the real part first.
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C, align(16))]
        pub struct $name([u32; $limbs]);

        const _: () = assert!(2 * size_of::<$name>() == <$point>::BYTES);

        // SAFETY: a key's file has the kernels' form, and the size is checked against that.
        unsafe impl Coordinate for $name {
            const CURVE: CurveName = CurveName::$curve;
            const GROUP: Group = Group::$group;
            type Host = Sum<$point>;

            fn to_host(point: &Jacobian<Self>) -> Self::Host {
                to_host(point)
            }
        }

        impl CircomCoordinate for $name {
            type Point = $point;
        }
    )*};
}

coordinates! {
    Bn254Fp: 8, Bn254, G1, bn256::G1Affine;
    Bn254Fp2: 16, Bn254, G2, bn256::G2Affine;
    Bls12381Fp: 12, Bls12381, G1, bls12381::G1Affine;
    Bls12381Fp2: 24, Bls12381, G2, bls12381::G2Affine;
}

fn montgomery_limbs(value: impl Element) -> [u64; 4] {
    let mut bytes = [0u8; 32];
    value.write_montgomery(&mut &mut bytes[..]);
    cast(bytes)
}

impl ScalarField for bn256::Fr {
    const CURVE: CurveName = CurveName::Bn254;

    fn montgomery_limbs(self) -> [u64; 4] {
        montgomery_limbs(self)
    }
}

impl ScalarField for bls12381::Fr {
    const CURVE: CurveName = CurveName::Bls12381;

    fn montgomery_limbs(self) -> [u64; 4] {
        montgomery_limbs(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_are_the_identity_and_garbage_never_reads_the_same_twice() {
        let read = |limb| Bn254Fp::to_host(&Jacobian([Bn254Fp([limb; 8]); 3]));
        assert_eq!(read(0), Default::default());
        for limb in [7, u32::MAX] {
            assert_ne!(read(limb), read(limb));
        }
    }
}
