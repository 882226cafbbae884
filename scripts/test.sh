#!/usr/bin/env bash
# Every test that needs no GPU, with a real Redis and the kernels compiled for the host. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need redis-server redis-server redis-server=7.0
need valkey-server valkey-server valkey-server
need openssl openssl openssl
need c++ g++
cargo test --workspace --locked --features fault-tests,proofyard-cuda/emulator "$@"
