#!/usr/bin/env bash
# Brings docker-compose.yml up with no GPU, as a project of its own, and treats it as an operator would.
#
#   scripts/compose-check.sh [--local-images]     with the flag, no image is pulled: see local-images.sh
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh
need jq jq jq
need curl curl curl
need ip iproute2

work=$(mktemp -d)
url=http://127.0.0.1:18080
token=$(head -c 24 /dev/urandom | base64)
# Containers of another project reach this host there.
host_address=$(ip -4 -json address show docker0 | jq --raw-output '.[0].addr_info[0].local')
cat >"$work/env" <<END
PROOFYARD_TOKEN=$token
REDIS_PASSWORD='a/b@c:d #$token'
HTTP_ADDRESS=${url#http://}
GRPC_ADDRESS=127.0.0.1:19820
ASSIGNMENTS_PORT=19810
REDIS_PORT=16379
SUBNET=172.29.99.0/24
PROOFYARD_SYNTH_WORKERS=1
END
[[ ${1:-} != --local-images ]] || scripts/local-images.sh >>"$work/env"

read -ra program <<<"${COMPOSE:-$(docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)}"
program+=(--env-file "$work/env")
files=(--file docker-compose.yml --file deploy/compose.no-gpu.yml)
compose() { "${program[@]}" --project-name proofyard-check "${files[@]}" "$@"; }
further() { PROOFYARD_REDIS=redis://$host_address:16379 "${program[@]}" --project-name "proofyard-check-$1" --file "deploy/$1/docker-compose.yml" "${@:2}"; }
proofyard() { compose exec -T coordinator proofyard "$@"; }
api() { curl --silent --show-error --fail --noproxy '*' --header "Authorization: Bearer $token" "$url$1" "${@:2}"; }

finish() {
    (($? == 0)) || compose logs --tail 20 >&2
    further synth-host down --volumes >/dev/null 2>&1 || true
    compose down --volumes >/dev/null 2>&1 || true
    rm -rf "$work"
}
trap finish EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# holds PATH JQ_FILTER
holds() { api "$1" 2>/dev/null | jq --exit-status --null-input "input | $2" >/dev/null 2>&1; }

eventually() {
    local deadline=$((SECONDS + 180))
    until "$@"; do
        ((SECONDS < deadline)) || fail "it never happened: $*"
        sleep 0.2
    done
}

nodes_are() { holds /v1/nodes "[(map(select(.role == \"synth\")) | length), (map(select(.role == \"gpu\")) | length)] == [$1, $2]"; }

all_healthy() {
    ! compose ps -q redis coordinator synth-node cpu-node | xargs docker inspect --format '{{.State.Health.Status}}' | grep -qvx healthy
}

# submit SEED SECTORS. Prints the job's path.
submit() {
    proofyard sample wpost-2k --seed "$1" --sectors "$2" >"$work/$1.json"
    api /v1/jobs --data-binary "@$work/$1.json" | jq --raw-output '"/v1/jobs/" + .id'
}

# verify SEED PATH. The stock verifier judges it.
verify() {
    holds "$2?wait=300" '.state == "done"' || fail "$(api "$2")"
    api "$2/proof" --output "$work/$1.proof"
    compose exec -T coordinator sh -c 'cat >/tmp/proof' <"$work/$1.proof"
    proofyard verify - /tmp/proof <"$work/$1.json"
}

echo "== Up"
compose down --volumes
compose up --build --detach
eventually nodes_are 1 1
eventually all_healthy
proofyard doctor coordinator | tee "$work/doctor"
! grep -q WARNING "$work/doctor" || fail "the doctor is not content"
for container in $(compose ps -q redis coordinator synth-node cpu-node); do
    [[ $(docker exec "$container" id -u) != 0 ]] || fail "a container runs as root"
done
[[ -z $(docker port "$(compose ps -q redis)") ]] || fail "Redis is published"
[[ $(curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}' "$url/v1/jobs") == 401 ]] || fail "no token is needed"
first=$(submit 1 4)
verify 1 "$first"

echo "== Three synth nodes"
compose up --detach --no-recreate --scale synth-node=3
eventually nodes_are 3 1
job=$(submit 2 24)
verify 2 "$job"
holds "$job" '[.partitions[].synth_node] | unique | length == 3' || fail "not all three worked"

echo "== Two containers killed in mid-job"
job=$(submit 3 20)
eventually holds "$job" '[.partitions[].state] | index("done") and index("proving")'
docker kill "$(compose ps -q synth-node | tail -n 1)"
container=$(compose ps -q cpu-node)
# This one from inside, as a crash would: after `docker kill` no restart policy applies.
# shellcheck disable=SC2016
docker exec "$container" sh -c 'kill -KILL $(grep -lx proofyard /proc/[0-9]*/comm | cut -d / -f 3)' || true
verify 3 "$job"
holds "$job" 'any(.partitions[]; .last_error.code == "node_lost")' || fail "no work was lost with it"
[[ $(docker inspect --format '{{.RestartCount}}' "$container") == 1 ]] || fail "it was not restarted once"

echo "== Down and up, now open to further hosts"
api /v1/jobs >"$work/history"
compose down
export HOST_ADDRESS=$host_address
files+=(--file deploy/compose.open.yml)
compose up --detach
eventually nodes_are 1 1
api /v1/jobs | cmp - "$work/history" || fail "the history changed"
holds /v1/jobs '.jobs | length == 3' || fail "jobs are missing"
api "$first/proof" | cmp - "$work/1.proof" || fail "a proof changed"

echo "== A further synth host"
compose stop synth-node
eventually nodes_are 0 1
further synth-host up --build --detach
verify 4 "$(submit 4 4)"
[[ $(compose exec -T redis env -u REDISCLI_AUTH redis-cli ping) == NOAUTH* ]] || fail "Redis needs no password"
further gpu-host config --quiet

echo "All compose checks passed"
