#!/usr/bin/env bash
# Every test that needs no GPU, with a real Redis and the kernels compiled for the host. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need redis-server redis-server redis-server=7.0
need openssl openssl openssl
need c++ g++
# Many of them mostly wait for leases, so more can run than there are cores.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) + 1))}
cargo test --workspace --locked --features fault-tests,proofyard-cuda/emulator "$@"
