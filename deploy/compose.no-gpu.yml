# An overlay for trying the cluster with no GPU. It proves 2 KiB WindowPoSts on the CPU, with insecure parameters that have a
# volume of their own.

services:
  # An overlay cannot take back a reservation, so this is switched off and cpu-node stands in.
  gpu-node:
    profiles: [gpu]

  trial-params:
    extends: {file: deploy/common.yml, service: container}
    entrypoint: [sh, -c, "ls /params/*.params 2>/dev/null || proofyard params generate wpost-2k --params /params"]
    volumes:
      - trial-params:/params

  coordinator:
    depends_on:
      trial-params: {condition: service_completed_successfully}
    environment:
      PROOFYARD_INSECURE_PARAMS: "true"
    volumes:
      - trial-params:/params:ro

  cpu-node:
    extends: {file: deploy/common.yml, service: prover}
    depends_on:
      redis: {condition: service_healthy}
      trial-params: {condition: service_completed_successfully}
    environment:
      PROOFYARD_INSECURE_PARAMS: "true"
      PROOFYARD_LISTEN: 0.0.0.0:${ASSIGNMENTS_PORT:-9810}
      # With compose.open.yml, other hosts must reach it too.
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS:-cpu-node}:${ASSIGNMENTS_PORT:-9810}
    ports:
      - ${HOST_ADDRESS:-127.0.0.1}:${ASSIGNMENTS_PORT:-9810}:${ASSIGNMENTS_PORT:-9810}
    volumes:
      - trial-params:/params:ro

volumes:
  trial-params:
