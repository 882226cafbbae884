#!/usr/bin/env bash
# Times `proofyard prove` beside another prover that takes the same four arguments, from start to
# exit, on generated BN254 circuits. The two take turns, three times.
#
#   bench/circom/on-cpu.sh PROVER [KIND:CONSTRAINTS...]
set -euo pipefail
peer=$(realpath "$1")
shift
(($#)) || set -- chain:100000 chain:400000 bits:400000
cd "$(dirname "$0")/../.."

cargo build --release --workspace --exclude proofyard-cuda --bin proofyard --example generate
built=${CARGO_TARGET_DIR:-target}/release
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
files=("$work/c.zkey" "$work/c.wtns" "$work/proof.json" "$work/public.json")

for circuit; do
    "$built/examples/generate" "${circuit%:*}" "${circuit#*:}" "$work/c"
    for _ in 1 2 3; do
        TIMEFORMAT="$circuit proofyard %R s"
        time "$built/proofyard" prove --backend cpu "${files[@]}"
        TIMEFORMAT="$circuit peer      %R s"
        time "$peer" "${files[@]}" >/dev/null
    done
done
