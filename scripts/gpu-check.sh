#!/usr/bin/env bash
# Every check that needs a GPU.
#
#   scripts/gpu-check.sh [JOB [--miner N]]               build and check; also prove JOB, an 8 MiB PoRep
#   scripts/gpu-check.sh --build DIR                     only build, into DIR
#   scripts/gpu-check.sh --built DIR [JOB [--miner N]]   only check, on a host that has no Rust
#
# CHECKS picks among them.
set -euo pipefail

checks=${CHECKS:-kernels memcheck initcheck racecheck kinds streaming derived soak}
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

fail() {
    echo "$*" >&2
    exit 1
}

# serve 'CIRCUIT...' FLAG...
serve() {
    export PROOFYARD_PARAMS PROOFYARD_URL PROOFYARD_INSECURE_PARAMS=true
    PROOFYARD_PARAMS=$(mktemp -d -p "$work")
    xargs proofyard params generate --params "$PROOFYARD_PARAMS" <<<"$1" >/dev/null
    # Emptied here, or the loop below could still find the last server's address.
    : >"$work/log"
    proofyard up --listen 127.0.0.1:0 --grpc off --data "$(mktemp -d -p "$work")" "${@:2}" 2>"$work/log" &
    server=$!
    until PROOFYARD_URL=$(grep -so 'http://.*' "$work/log"); do
        kill -0 "$server" || { server= && fail "$(cat "$work/log")"; }
        sleep 0.1
    done
}

stop() {
    kill "$server"
    wait "$server"
    server=
    ! grep -E 'WARN|ERROR' "$work/log" | grep -v 'a derived file would make' || fail "the server complained"
}

prove() {
    local proof
    proof=$(mktemp -p "$work")
    proofyard submit "$@" --json --output "$proof" >"$proof.job"
    ! grep '"attempts"' "$proof.job" | grep -v ': 1,' || fail "a partition was proved more than once"
    proofyard verify "$@" "$proof"
}

prove_sample() {
    local job
    job=$(mktemp -p "$work")
    proofyard sample "$@" --seed "$SRANDOM" --output "$job"
    prove "$job"
}

check_kernels() { kernel-checks; }

# sanitize TOOL TESTS. Each test has a process of its own, since the sanitizer can lose track of launches from several threads.
sanitize() {
    kernel-checks --list "$2" | sed -n 's/: test$//p' >"$work/tests"
    [[ -s $work/tests ]] || fail "no test is named $2"
    xargs -P 4 -n 1 compute-sanitizer --tool "$1" --error-exitcode 1 --require-cuda-init no \
        "$(command -v kernel-checks)" --exact <"$work/tests"
}
check_memcheck() { sanitize memcheck checks::; }
check_initcheck() { sanitize initcheck checks::; }
check_racecheck() { sanitize racecheck checks::kernels::; }

check_kinds() {
    serve 'porep-2k snarkpack porep-8m wpost-8m winning-8m snap-8m'
    for version in V1 V1_1 V1_1_Feat_SyntheticPoRep V1_2_Feat_NonInteractivePoRep; do
        prove_sample porep-2k --registered-proof "StackedDrg2KiB$version"
    done
    proofyard sample porep-2k --registered-proof StackedDrg2KiBV1_2_Feat_NonInteractivePoRep |
        proofyard submit - --no-aggregation --output "$work/partitions"
    (($(wc -c <"$work/partitions") == 13 * 192)) || fail "those are not 13 partitions' proofs"
    prove_sample wpost-8m --sectors 7
    prove_sample wpost-8m --sectors 3 --registered-proof StackedDrgWindow8MiBV1
    for circuit in porep-8m winning-8m snap-8m; do prove_sample "$circuit"; done
    ((${#own_job[@]} == 0)) || prove "${own_job[@]}"
    stop
}

check_streaming() {
    serve snap-8m --gpu-memory 4GiB
    prove_sample snap-8m
    grep 'will stream' "$work/log" || fail "the parameters were not streamed"
    stop
}

# The real transform gives the bytes that the secrets do, and the running server takes the file up.
check_derived() {
    local data derived
    data=$(mktemp -d -p "$work")
    derived=$(mktemp -d -p "$work")
    serve 'porep-2k --with-derived' --derived "$derived"
    mv "$PROOFYARD_PARAMS"/*.derived "$work/from-secrets"
    proofyard params derive porep-2k --data "$data" --derived "$derived"
    cmp "$derived"/*.derived "$work/from-secrets"
    prove_sample porep-2k
    grep 'derived=true' "$work/log" || fail "the derived file was not used"
    stop
}

# Proves 2 * COUNT partitions, then prints the card's and the host's MiB in use, the threads and the descriptors.
soak_for() {
    export -f prove prove_sample fail
    export work
    seq "$1" | xargs -P 4 -I @ bash -euc 'prove_sample porep-8m; prove_sample wpost-8m' >"$work/soak" 2>&1 || fail "$(tail "$work/soak")"
    sleep 2.5 # For a heartbeat.
    proofyard nodes --json | awk '/"total_memory"/ { used += $2 } /"free_memory"/ { used -= $2 } END { printf "%d ", used / 2^20 }'
    awk '/VmRSS/ { printf "%d ", $2 / 1024 } /Threads/ { printf "%d ", $2 }' "/proc/$server/status"
    find "/proc/$server/fd" -mindepth 1 | wc -l
}

check_soak() {
    local early late names=('device MiB' 'host MiB' threads descriptors) slack=(16 200 16 16)
    serve 'porep-8m wpost-8m'
    early=$(soak_for 10)
    late=$(soak_for 90)
    read -ra early <<<"$early"
    read -ra late <<<"$late"
    for nth in "${!names[@]}"; do
        echo "${names[nth]}: ${early[nth]} after 20 proofs, ${late[nth]} after 200"
        ((late[nth] <= early[nth] + slack[nth])) || fail "that is a leak"
    done
    stop
}

case ${1:-} in
    --build) build "$2"; exit ;;
    --built) PATH=$(realpath "$2"):$PATH; shift 2 ;;
    *) build "$work"; PATH=$work:$PATH ;;
esac
own_job=("$@")
for check in $checks; do
    echo "== $check"
    "check_$check"
done
echo "Passed: $checks"
