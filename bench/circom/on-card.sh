#!/usr/bin/env bash
# Times circom proofs on a GPU, on generated BN254 circuits: with the key loaded, beside
# risc0-groth16-sys, and then small ones through HTTP.
#
#   bench/circom/on-card.sh               build and run
#   bench/circom/on-card.sh --build DIR   only build, into DIR
#   bench/circom/on-card.sh --built DIR   only run, on a host that has no Rust
#
# The peer is compiled for the first of PROOFYARD_CUDA_ARCHS, or else for Hopper.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Prints the folder of the peer's crate, or of one that it depends on.
source_of() {
    if [[ ! -d $work/peer ]]; then
        cargo new --quiet --vcs none "$work/peer"
        cargo add --quiet --manifest-path "$work/peer/Cargo.toml" --features cuda risc0-groth16-sys@=5.0.0-rc.1
    fi
    cargo metadata --quiet --format-version 1 --manifest-path "$work/peer/Cargo.toml" |
        grep -o "\"manifest_path\":\"[^\"]*/$1-[0-9][^/]*/" | cut -d '"' -f 4
}

build() {
    local peer sppark blst architecture=${PROOFYARD_CUDA_ARCHS:-90} built=${CARGO_TARGET_DIR:-$root/target}/release
    architecture=${architecture%%,*}
    # shellcheck source=scripts/tools.sh
    source "$root/scripts/tools.sh"
    need_cuda
    peer=$(source_of risc0-groth16-sys)kernels/cuda
    sppark=$(source_of risc0-sppark)
    blst=$(source_of blst)blst
    mkdir -p "$1"
    cc -D__ADX__ -c -o "$work/assembly.o" "$blst/build/assembly.S"
    "$CUDA_LIBRARY_PATH/bin/nvcc" -std=c++17 -O3 -arch "sm_${architecture//[. ]/}" -DSRS_READ_COEFFS -D__ADX__ \
        -I "$peer" -I "$sppark" -I "$blst/src" -L "$CUDA_LIBRARY_PATH/lib" -o "$1/peer" \
        "$root/bench/circom/peer.cu" "$sppark/util/all_gpus.cpp" "$blst/src/server.c" "$work/assembly.o"
    cargo build --release --locked --features cuda --manifest-path "$root/Cargo.toml" \
        -p proofyard -p proofyard-cuda -p proofyard-circom --bin proofyard --example circom_on_card --example generate
    cp "$built/proofyard" "$built/examples/circom_on_card" "$built/examples/generate" "$1"
}

run() {
    for kind in chain bits; do
        echo "== $kind, 3,200,000 constraints"
        "$1/generate" $kind 3200000 "$work/large"
        "$1/circom_on_card" "$work/large.zkey" "$work/large.wtns"
        "$1/peer" "$work/large.zkey" "$work/large.wtns" || echo "the peer failed"
    done
    echo "== chain, 100,000 constraints, through HTTP"
    "$1/generate" chain 100000 "$work/small"
    "$1/proofyard" bench small --circom "$work" --params "$work" --data "$work/data" --jobs 250
}

case ${1:-} in
    --build) build "$2" ;;
    --built) run "$2" ;;
    *) build "$work/built" && run "$work/built" ;;
esac
