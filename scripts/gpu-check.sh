#!/usr/bin/env bash
# Every check that needs a GPU: kernels against their CPU references, compute-sanitizer, and jobs over HTTP.
#
#   scripts/gpu-check.sh [JOB [--miner N]]               build and check; also prove JOB, an 8 MiB PoRep
#   scripts/gpu-check.sh --build DIR                     only build, into DIR
#   scripts/gpu-check.sh --built DIR [JOB [--miner N]]   only check, on a host that has no Rust
set -euo pipefail

work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT

build() {
    local cargo=(--release --locked --features cuda --manifest-path "$(dirname "$0")/../Cargo.toml" --message-format json-render-diagnostics)
    executable() { sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -n 1; }
    mkdir -p "$1"
    cp "$(cargo build "${cargo[@]}" | executable)" "$1/proofyard"
    cp "$(cargo test "${cargo[@]}" -p proofyard -p proofyard-cuda --lib --no-run | executable)" "$1/kernel-checks"
}

# Starts a server with these flags, and has it prove every job.
prove_all() {
    "$bin/proofyard" up --backend cuda --listen 127.0.0.1:0 --data "$(mktemp -d -p "$work")" "$@" 2>"$work/log" &
    server=$!
    until PROOFYARD_URL=$(grep -o 'http://.*' "$work/log"); do
        kill -0 "$server" || { server= && cat "$work/log" && exit 1; }
        sleep 0.1
    done
    export PROOFYARD_URL
    prove "$work/porep.json"
    prove "$work/wpost.json"
    ((${#own_job[@]} == 0)) || prove "${own_job[@]}"
    kill "$server"
    wait "$server"
    server=
    grep 'will stream' "$work/log" || true
}

prove() {
    "$bin/proofyard" submit "$@" --output "$work/proof"
    "$bin/proofyard" verify "$@" "$work/proof"
}

case ${1:-} in
    --build) build "$2" && exit ;;
    --built) bin=$2 && shift 2 ;;
    *) bin=$work && build "$bin" ;;
esac
own_job=("$@")

echo "== Kernels and proofs against their references"
"$bin/kernel-checks"

for tool in memcheck initcheck; do
    echo "== compute-sanitizer $tool"
    compute-sanitizer --tool "$tool" --error-exitcode 1 "$bin/kernel-checks" --quiet checks::
done

export PROOFYARD_PARAMS=$work/params PROOFYARD_INSECURE_PARAMS=true
"$bin/proofyard" params generate porep-8m wpost-8m --backend cuda --params "$PROOFYARD_PARAMS"
"$bin/proofyard" sample porep-8m --seed "$RANDOM" --output "$work/porep.json"
"$bin/proofyard" sample wpost-8m --seed "$RANDOM" --sectors 7 --output "$work/wpost.json"
echo "== Over HTTP, with the parameters on the card"
prove_all
echo "== Over HTTP, with the parameters streamed"
prove_all --gpu-memory 2900MiB
grep -q 'will stream' "$work/log"
echo "All GPU checks passed"
