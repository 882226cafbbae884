//! Declares what the host shares with the kernels' headers, so that a test can compare the two.

/// The names and the types of a struct's fields, as written.
#[cfg(test)]
pub type Fields = &'static [(&'static str, &'static str)];

/// Structs that a header declares under the same name.
macro_rules! shared_structs {
    ($($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            $(#[$meta])*
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        #[cfg(test)]
        const STRUCTS: &[(&str, super::declare::Fields)] =
            &[$((stringify!($name), &[$((stringify!($field), stringify!($type)),)*]),)*];
    };
}

/// One kernel's arguments.
macro_rules! arguments {
    ($(#[$meta:meta])* $name:ident $(<$F:ident>)? { $($field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name $(<$F>)? { $(pub $field: $type,)* }
    };
}

/// A struct for each kernel's function. They differ in their entry points:
///
/// | Section | Entry points |
/// |---|---|
/// | `plain` | One |
/// | `for_each_curve` | One for each curve's scalars |
/// | `for_each_group` | One for G1 and one for G2, on each curve |
/// | `for_each_filecoin_group` | Those two on BLS12-381 alone |
macro_rules! kernels {
    (
        plain { $($(#[$meta:meta])* $name:ident = $function:ident $fields:tt)* }
        for_each_curve { $($(#[$c_meta:meta])* $c_name:ident = $c_function:ident $c_fields:tt)* }
        for_each_group { $($(#[$g_meta:meta])* $g_name:ident<$G:ident> = $g_function:ident $g_fields:tt)* }
        for_each_filecoin_group { $($(#[$f_meta:meta])* $f_name:ident<$F:ident> = $f_function:ident $f_fields:tt)* }
    ) => {
        $(
            arguments!($(#[$meta])* $name $fields);

            // SAFETY: a test compares the fields with the function's parameters.
            unsafe impl Kernel for $name {
                const ENTRY_POINT: &'static str = concat!(stringify!($function), "_kernel");
            }
        )*
        $(
            arguments!($(#[$c_meta])* $c_name $c_fields);

            // SAFETY: as above, and scalars have one size on both curves.
            unsafe impl ScalarKernel for $c_name {
                fn entry_point(curve: CurveName) -> &'static str {
                    match curve {
                        CurveName::Bls12381 => concat!(stringify!($c_function), "_bls12_381"),
                        CurveName::Bn254 => concat!(stringify!($c_function), "_bn254"),
                    }
                }
            }
        )*
        $(
            arguments!($(#[$g_meta])* $g_name<$G> $g_fields);

            // SAFETY: as above, and `Coordinate` promises that this is the group of its field.
            unsafe impl<$G: Coordinate> Kernel for $g_name<$G> {
                const ENTRY_POINT: &'static str = match ($G::CURVE, $G::GROUP) {
                    (CurveName::Bls12381, Group::G1) => concat!(stringify!($g_function), "_bls12_381_g1"),
                    (CurveName::Bls12381, Group::G2) => concat!(stringify!($g_function), "_bls12_381_g2"),
                    (CurveName::Bn254, Group::G1) => concat!(stringify!($g_function), "_bn254_g1"),
                    (CurveName::Bn254, Group::G2) => concat!(stringify!($g_function), "_bn254_g2"),
                };
            }
        )*
        $(
            arguments!($(#[$f_meta])* $f_name<$F> $f_fields);

            // SAFETY: as above.
            unsafe impl<$F: Coordinate> Kernel for $f_name<$F> {
                const ENTRY_POINT: &'static str = match ($F::CURVE, $F::GROUP) {
                    (CurveName::Bls12381, Group::G1) => concat!(stringify!($f_function), "_bls12_381_g1"),
                    (CurveName::Bls12381, Group::G2) => concat!(stringify!($f_function), "_bls12_381_g2"),
                    (CurveName::Bn254, _) => panic!("it is not compiled for BN254"),
                };
            }
        )*

        /// All that a driver must look up.
        pub fn entry_points() -> Vec<&'static str> {
            vec![
                $($name::ENTRY_POINT,)*
                $($c_name::entry_point(CurveName::Bls12381), $c_name::entry_point(CurveName::Bn254),)*
                $($g_name::<Fp>::ENTRY_POINT, $g_name::<Fp2>::ENTRY_POINT,)*
                $($g_name::<Bn254Fp>::ENTRY_POINT, $g_name::<Bn254Fp2>::ENTRY_POINT,)*
                $($f_name::<Fp>::ENTRY_POINT, $f_name::<Fp2>::ENTRY_POINT,)*
            ]
        }

        #[cfg(test)]
        const FUNCTIONS: &[(&str, super::declare::Fields)] = &[
            $((stringify!($function), super::declare::fields!($fields)),)*
            $((stringify!($c_function), super::declare::fields!($c_fields)),)*
            $((stringify!($g_function), super::declare::fields!($g_fields)),)*
            $((stringify!($f_function), super::declare::fields!($f_fields)),)*
        ];
    };
}

#[cfg(test)]
macro_rules! fields {
    ({ $($field:ident: $type:ty,)* }) => {
        &[$((stringify!($field), stringify!($type)),)*]
    };
}

#[cfg(test)]
pub(super) use fields;
pub(super) use {arguments, kernels, shared_structs};
