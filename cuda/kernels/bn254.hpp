// The fields of BN254, which is circom's usual curve.
#pragma once

#include "residue.hpp"

using Fp = Residue<8, Role::COORDINATE>;
using Fr = Residue<8, Role::SCALAR>;

// See `bls12_381.hpp`.
constexpr bool R_ENDS_SIMPLY = false;

template <> INLINE Fp Fp::modulus() {
    return {{0xd87cfd47, 0x3c208c16, 0x6871ca8d, 0x97816a91, 0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72}};
}
template <> INLINE Fp Fp::one() {
    return {{0xc58f0d9d, 0xd35d438d, 0xf5c70b3d, 0x0a78eb28, 0x7879462c, 0x666ea36f, 0x9a07df2f, 0x0e0a77c1}};
}
template <> INLINE Fp Fp::radix_squared() {
    return {{0x538afa89, 0xf32cfc5b, 0xd44501fb, 0xb5e71911, 0x0a417ff6, 0x47ab1eff, 0xcab8351f, 0x06d89f71}};
}
template <> INLINE Fr Fr::modulus() {
    return {{0xf0000001, 0x43e1f593, 0x79b97091, 0x2833e848, 0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72}};
}
template <> INLINE Fr Fr::one() {
    return {{0x4ffffffb, 0xac96341c, 0x9f60cd29, 0x36fc7695, 0x7879462e, 0x666ea36f, 0x9a07df2f, 0x0e0a77c1}};
}
template <> INLINE Fr Fr::radix_squared() {
    return {{0xae216da7, 0x1bb8e645, 0xe35c59e3, 0x53fe3ab1, 0x53bb8085, 0x8c49833d, 0x7f4e44a5, 0x0216d0b1}};
}
template <> INLINE u32 Fp::minus_inverse() { return 0xe4866389; }
template <> INLINE u32 Fr::minus_inverse() { return 0xefffffff; }
