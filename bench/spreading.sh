#!/usr/bin/env bash
# Simulates one job of ten partitions on 1 to 10 cards. Stand-in devices compute nothing, and take
# the milliseconds given for each turn, so this shows what the queue makes of them.
#
#   bench/spreading.sh [MILLISECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."

export TURN_MS=${1:-560}
cargo test --features fault-tests --test scenarios -- --ignored --nocapture one_job_s_time
