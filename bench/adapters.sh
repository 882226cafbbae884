#!/usr/bin/env bash
# What the Lotus worker adds to a WinningPoSt, and how it takes sixteen C2 calls of full size at
# once. The miner and the prover are stand-ins.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo test --features fault-tests --test scenarios -- --include-ignored --nocapture --test-threads 1 \
    through_the_worker sixteen_calls
