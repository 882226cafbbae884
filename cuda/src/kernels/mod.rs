//! The kernels as the host sees them: a typed struct for each one's arguments, and the one way to
//! launch it.

mod arguments;
mod circom_types;
mod declare;
mod launch;
mod types;

pub use arguments::*;
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
pub use circom_types::{Bn254Fp, Bn254Fp2};
pub use circom_types::{CircomCoordinate, OnCard};
pub use launch::{Kernel, to_u32};
pub use types::{
    Affine, BlstCoordinate, Coordinate, Fp, Fp2, Group, Jacobian, Node, Quad, Scalar, ScalarField,
    StoredFactor, Xyzz,
};
