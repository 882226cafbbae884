//! The two curves, and their elements as circom's files and JSON hold them.

use std::io::Write;

use ff::{Field, PrimeField};
use group::Group;
use halo2curves::serde::SerdeObject;
use halo2curves::{CurveAffine, bls12381, bn256};
use num_bigint::BigUint;
use pairing::MultiMillerLoop;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A scalar as a little-endian integer below the group's order.
pub type Plain = [u8; 32];

pub const ZERO: Plain = [0; 32];
pub const ONE: Plain = {
    let mut bytes = ZERO;
    bytes[0] = 1;
    bytes
};

/// A sum of points, in projective coordinates.
pub type Sum<P> = <P as CurveAffine>::CurveExt;

/// A curve, before its types are known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum CurveName {
    #[strum(to_string = "BN254")]
    Bn254,
    #[strum(to_string = "BLS12-381")]
    Bls12381,
}

impl CurveName {
    /// Files name their curve only by a prime, in little-endian bytes.
    pub fn with_order(order: &[u8]) -> Option<Self> {
        let mut curves = [Self::Bn254, Self::Bls12381].into_iter();
        curves.find(|curve| curve.order() == order)
    }

    /// The prime of its scalars, in little-endian bytes.
    pub fn order(self) -> Vec<u8> {
        match self {
            Self::Bn254 => prime::<bn256::Fr>(),
            Self::Bls12381 => prime::<bls12381::Fr>(),
        }
    }

    pub(crate) fn in_snarkjs(self) -> &'static str {
        match self {
            Self::Bn254 => "bn128",
            Self::Bls12381 => "bls12381",
        }
    }
}

/// A pairing-friendly curve.
pub trait Curve: Sized + Sync + 'static {
    const NAME: CurveName;
    type Scalar: PrimeField + Element;
    type G1: Point<ScalarExt = Self::Scalar>;
    type G2: Point<ScalarExt = Self::Scalar>;
    type Engine: MultiMillerLoop<G1Affine = Self::G1, G2Affine = Self::G2, G2Prepared = Self::G2>;
}

/// circom's default, which snarkjs calls bn128.
pub struct Bn254;

impl Curve for Bn254 {
    const NAME: CurveName = CurveName::Bn254;
    type Scalar = bn256::Fr;
    type G1 = bn256::G1Affine;
    type G2 = bn256::G2Affine;
    type Engine = bn256::Bn256;
}

/// The curve of `circom --prime bls12381`.
pub struct Bls12381;

impl Curve for Bls12381 {
    const NAME: CurveName = CurveName::Bls12381;
    type Scalar = bls12381::Fr;
    type G1 = bls12381::G1Affine;
    type G2 = bls12381::G2Affine;
    type Engine = bls12381::Bls12381;
}

/// A scalar or a coordinate.
pub trait Element: Field {
    const BYTES: usize;
    /// `None` unless it is below the prime.
    fn from_montgomery(bytes: &[u8]) -> Option<Self>;
    /// # Panics
    /// Unless `out` takes it all.
    fn write_montgomery(&self, out: &mut impl Write);
    fn to_json(&self) -> Value;
    fn from_json(json: &Value) -> Option<Self>;
}

macro_rules! prime_element {
    ($($field:ty),*) => {$(
        impl Element for $field {
            const BYTES: usize = <$field>::SIZE;

            #[inline]
            fn from_montgomery(mut bytes: &[u8]) -> Option<Self> {
                Self::read_raw(&mut bytes).ok()
            }

            fn write_montgomery(&self, out: &mut impl Write) {
                self.write_raw(out).expect("it has room");
            }

            fn to_json(&self) -> Value {
                decimal(self.to_repr().as_ref())
            }

            fn from_json(json: &Value) -> Option<Self> {
                Self::from_str_vartime(json.as_str()?)
            }
        }
    )*};
}

prime_element!(bn256::Fr, bn256::Fq, bls12381::Fr, bls12381::Fq);

/// c0 comes first, unlike in Solidity's call data and in blst's bytes.
macro_rules! quadratic_element {
    ($($field:ty: $base:ty),*) => {$(
        impl Element for $field {
            const BYTES: usize = 2 * <$base>::BYTES;

            fn from_montgomery(bytes: &[u8]) -> Option<Self> {
                let (c0, c1) = bytes.split_at(<$base>::BYTES);
                Some(Self::new(<$base>::from_montgomery(c0)?, <$base>::from_montgomery(c1)?))
            }

            fn write_montgomery(&self, out: &mut impl Write) {
                self.c0().write_montgomery(out);
                self.c1().write_montgomery(out);
            }

            fn to_json(&self) -> Value {
                json!([self.c0().to_json(), self.c1().to_json()])
            }

            fn from_json(json: &Value) -> Option<Self> {
                Some(Self::new(<$base>::from_json(&json[0])?, <$base>::from_json(&json[1])?))
            }
        }
    )*};
}

quadratic_element!(bn256::Fq2: bn256::Fq, bls12381::Fq2: bls12381::Fq);

/// An affine point of G1 or G2. Infinity is (0, 0), in memory as in a key.
pub trait Point: CurveAffine<Base: Element> {
    const BYTES: usize = 2 * Self::Base::BYTES;

    fn unchecked(x: Self::Base, y: Self::Base) -> Self;
    fn x(&self) -> &Self::Base;
    fn y(&self) -> &Self::Base;

    /// Quicker than the library's, which takes constant time.
    #[inline]
    fn is_infinity(&self) -> bool {
        *self.y() == Self::Base::ZERO && *self.x() == Self::Base::ZERO
    }

    /// `None` unless it is on the curve.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (x, y) = bytes.split_at(Self::Base::BYTES);
        let x = Self::Base::from_montgomery(x)?;
        let y = Self::Base::from_montgomery(y)?;
        let point = Self::unchecked(x, y);
        (y.square() == x.square() * x + Self::b() || point.is_infinity()).then_some(point)
    }

    fn encode(&self, out: &mut impl Write) {
        self.x().write_montgomery(out);
        self.y().write_montgomery(out);
    }

    /// In projective coordinates.
    fn to_json(&self) -> Value {
        let (zero, one) = (Self::Base::ZERO, Self::Base::ONE);
        let coordinates = if self.is_infinity() {
            [zero, one, zero]
        } else {
            [*self.x(), *self.y(), one]
        };
        coordinates.iter().map(Element::to_json).collect()
    }

    /// `None` unless it is in the group, and is not infinity.
    fn from_json(json: &Value) -> Option<Self> {
        let x = Self::Base::from_json(&json[0])?;
        let y = Self::Base::from_json(&json[1])?;
        let point = Self::from_xy(x, y).into_option()?;
        (point.is_in_group() && !point.is_infinity()).then_some(point)
    }

    /// By doubling and adding.
    fn is_in_group(&self) -> bool {
        let order = BigUint::from_bytes_le(&prime::<Self::ScalarExt>());
        let mut multiple = Sum::<Self>::identity();
        for bit in (0..order.bits()).rev() {
            multiple = multiple.double();
            if order.bit(bit) {
                multiple += *self;
            }
        }
        multiple.is_identity().into()
    }
}

macro_rules! point {
    ($($affine:ty),*) => {$(
        impl Point for $affine {
            #[inline]
            fn unchecked(x: Self::Base, y: Self::Base) -> Self {
                Self { x, y }
            }

            #[inline]
            fn x(&self) -> &Self::Base {
                &self.x
            }

            #[inline]
            fn y(&self) -> &Self::Base {
                &self.y
            }
        }
    )*};
}

point!(
    bn256::G1Affine,
    bn256::G2Affine,
    bls12381::G1Affine,
    bls12381::G2Affine
);

pub fn to_plain<F: PrimeField>(scalar: &F) -> Plain {
    let repr = scalar.to_repr();
    repr.as_ref()
        .try_into()
        .expect("both curves' have 32 bytes")
}

/// `None` unless it is below the prime.
pub fn from_plain<F: PrimeField>(plain: &Plain) -> Option<F> {
    let mut repr = F::Repr::default();
    repr.as_mut().copy_from_slice(plain);
    F::from_repr(repr).into()
}

pub fn decimal(little_endian: &[u8]) -> Value {
    BigUint::from_bytes_le(little_endian).to_string().into()
}

/// In little-endian bytes.
pub fn prime<F: PrimeField>() -> Vec<u8> {
    let mut bytes = (-F::ONE).to_repr().as_ref().to_vec();
    // The prime is odd, so nothing is carried.
    bytes[0] += 1;
    bytes
}

/// The root of order `2^bits` that snarkjs uses. It starts from 5, where the libraries start from 7.
pub fn root_of_unity<F: PrimeField>(bits: u32) -> F {
    let exponent = BigUint::from_bytes_le(&prime::<F>()) >> bits;
    F::from(5).pow_vartime(exponent.to_u64_digits())
}
