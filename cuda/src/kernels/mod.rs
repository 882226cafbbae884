//! The kernels as the host sees them: a typed struct for each one's arguments, and the one way to
//! launch it.

mod arguments;
mod declare;
mod launch;
mod types;

pub use arguments::*;
pub use launch::{Kernel, to_u32};
pub use types::{
    Affine, Coordinate, Fp, Fp2, Group, Jacobian, Node, Quad, Scalar, StoredFactor, Xyzz,
};
