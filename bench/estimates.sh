#!/usr/bin/env bash
# Queues 24 jobs of ten partitions, for two tenants of weights 3 and 1, and prints each one's eta_ms
# beside when it ended. A stand-in device takes the milliseconds given for each turn.
#
#   bench/estimates.sh [MILLISECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."

export TURN_MS=${1:-300}
cargo test --features fault-tests --test scenarios -- --ignored --nocapture estimates_beside
