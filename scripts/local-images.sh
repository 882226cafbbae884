#!/usr/bin/env bash
# Makes the Dockerfile's base images without a registry, and prints the variables that name them. It needs root.
#
#   scripts/local-images.sh [--cuda] >>.env
#
# They are made of Debian, this host's Rust toolchain and certificates, and with --cuda its toolkit.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

is_made() {
    docker image inspect "proofyard-base:$1" >/dev/null 2>&1
}

# import TAG FOLDER OPTION...
import() {
    tar --create --directory "$2" . | docker import "${@:3}" - "proofyard-base:$1"
}

make_debian_images() {
    local root=$work/root toolchain
    need debootstrap debootstrap
    debootstrap --variant=minbase bookworm "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$work/log" || { cat "$work/log" && exit 1; }
    rm "$root"/var/cache/apt/archives/*.deb
    import runtime "$root"

    chroot "$root" sh -c 'apt-get install -y -qq --no-install-recommends g++ >/dev/null && apt-get clean'
    toolchain=$(rustc --print sysroot)
    cp -R "$toolchain/bin" "$toolchain/lib" "$root/usr/local"
    install -D -m 644 {,"$root"}/etc/ssl/certs/ca-certificates.crt
    import rust "$root"
}

is_made rust || make_debian_images >&2
echo RUNTIME_IMAGE=proofyard-base:runtime
echo RUST_IMAGE=proofyard-base:rust

if [[ ${1:-} == --cuda ]]; then
    if ! is_made cuda; then
        need_cuda
        mkdir -p "$work/cuda/usr/local"
        cp -a "$CUDA_LIBRARY_PATH/." "$work/cuda/usr/local/cuda-13.0"
        # As in NVIDIA's images.
        ln -s /usr/local/cuda-13.0 "$work/cuda/usr/local/cuda"
        import cuda "$work/cuda"
    fi >&2
    echo CUDA_IMAGE=proofyard-base:cuda
fi
