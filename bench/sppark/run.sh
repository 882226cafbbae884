#!/usr/bin/env bash
# Times the G1 MSM and the NTT beside sppark's, on a GPU.
#
#   bench/sppark/run.sh [BITS...]      build and run, by default at 2^20, 2^24 and 2^27
#   bench/sppark/run.sh --build DIR    only build; then run DIR/beside_sppark DIR/peer.so BITS...
#
# sppark is compiled for the first of PROOFYARD_CUDA_ARCHS. Unset, that is this host's first card, or else Hopper.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
source "$root/scripts/tools.sh"

# The source of a crate that supraseal-c2 is locked to.
source_of() {
    cargo metadata --locked --format-version 1 --manifest-path "$root/bench/supraseal/Cargo.toml" |
        grep -o "\"manifest_path\":\"[^\"]*/$1-[0-9.]*/" | cut -d '"' -f 4
}

build() {
    local sppark blst architecture
    architecture=${PROOFYARD_CUDA_ARCHS:-$(nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null)} ||
        architecture=90
    architecture=${architecture%%,*}
    sppark=$(source_of sppark)sppark
    blst=$(source_of blst)blst
    need_cuda
    mkdir -p "$1"
    "$CUDA_LIBRARY_PATH/bin/nvcc" -std=c++17 -O3 -shared -Xcompiler -fPIC -arch "sm_${architecture//[. ]/}" \
        -DFEATURE_BLS12_381 -D__BLST_PORTABLE__ -I "$sppark" -I "$blst/src" -L "$CUDA_LIBRARY_PATH/lib" -o "$1/peer.so" \
        "$root/bench/sppark/peer.cu" "$sppark/util/all_gpus.cpp" "$blst/src/server.c" "$blst/build/assembly.S"
    cp "$(cargo build --release --locked --features cuda -p proofyard -p proofyard-cuda --example beside_sppark \
        --manifest-path "$root/Cargo.toml" --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')" "$1"
}

if [[ ${1:-} == --build ]]; then
    build "$2"
    exit
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
build "$work"
(($# > 0)) || set -- 20 24 27
"$work/beside_sppark" "$work/peer.so" "$@"
