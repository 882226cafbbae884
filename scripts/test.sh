#!/usr/bin/env bash
# Every test that needs no GPU: with a real Redis, the kernels compiled for the host, and a browser.
#
#   scripts/test.sh                     all of them
#   scripts/test.sh rust [ARGUMENT...]  with arguments for `cargo test`
#   scripts/test.sh web [ARGUMENT...]   the dashboard, the API's description and the metrics, with arguments for pytest
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

# Both halves use one build.
need c++ g++
cargo=(cargo test --workspace --locked --features "fault-tests,proofyard-cuda/emulator,proofyard-gpu-node/emulator-tests,${FEATURES:-}")

test_rust() {
    need redis-server redis-server redis-server=7.0
    need openssl openssl openssl
    # Many of them mostly wait for leases, so more can run than there are cores.
    RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) + 1))} "${cargo[@]}" "$@"
}

test_web() {
    need redis-server redis-server redis-server=7.0
    need chromium chromium
    need_prometheus
    need_python
    "${cargo[@]}" --no-run --quiet
    pytest tests/web "$@"
}

case ${1:-} in
    "") test_rust "${@:2}"; test_web "${@:2}" ;;
    rust | web) "test_$1" "${@:2}" ;;
    *) echo "usage: scripts/test.sh [rust|web] [ARGUMENT...]" >&2 && exit 2 ;;
esac
