//! The derivative form of the quotient, and the file of points that it needs.
//!
//! Differentiating `a·b − c = h·(Xⁿ − 1)` gives h on the domain itself, from the rows' values and
//! their derivatives. That takes four transforms and not six, and the result is zero in every row
//! where a and b both are. So the h query's MSM loses a third of its scalars or more.
//!
//! Write `F` for the transform from coefficients to values, `G` for n times its inverse, and
//! `D = F·diag(i)·G`, which is `n·X·d/dX`. The [shift](shifted_a) m is one on the rows that
//! make a variable a bit. With `ã = a − m`, which is zero there whenever b is:
//!
//! ```text
//! Σ hᵢ·Hᵢ + Σ wᵢ·Lᵢ = Σ sⱼ·Uⱼ + Σ wᵢ·L'ᵢ        s = ã·Db + b·Dã
//!
//! U = G(H) / n³        V = −G(i·H) / n²        T = G(i·F(m·U))
//! L' = L + Bᵀ(Dm·U + T) + CᵀV
//! ```
//!
//! The derived file holds U and L'. They come from the parameter file alone, by four transforms of
//! points.

mod arithmetic;
mod check;
mod columns;
mod derivation;
mod file;
mod journal;
mod point_file;
mod rows;
mod shift;
mod shortcut;
mod tasks;
mod transform;

pub use arithmetic::PointArithmetic;
pub use derivation::Derivation;
pub use file::DerivedFile;
pub(crate) use point_file::PointFile;
pub(crate) use rows::differentiate;
pub(crate) use shift::is_shifted;
pub use shift::shifted_a;
