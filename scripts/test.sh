#!/usr/bin/env bash
# Every test that needs no GPU, with a real Redis and the kernels compiled for the host. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need redis-server redis-server redis-server
need c++ g++
cargo test --workspace --locked --features redis-tests,proofyard-cuda/emulator "$@"
