# What the services of the other compose files extend.

x-build-arguments: &build-arguments
  RUST_IMAGE: ${RUST_IMAGE:-rust:1.95-bookworm}
  RUNTIME_IMAGE: ${RUNTIME_IMAGE:-debian:bookworm-slim}
  CUDA_IMAGE: ${CUDA_IMAGE:-nvidia/cuda:13.0.0-devel-ubuntu24.04}
  PROOFYARD_CUDA_ARCHS: ${PROOFYARD_CUDA_ARCHS:-}

services:
  container:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
      args: *build-arguments
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: json-file
      options: {max-size: 50m, max-file: "4"}

  server:
    extends: {service: container}
    restart: unless-stopped
    # Longer than --grace, so that a node hands back what it cannot finish.
    stop_grace_period: 30s
    environment:
      PROOFYARD_REDIS: ${PROOFYARD_REDIS:-redis://redis:6379}
      PROOFYARD_REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env, as .env.example shows}
      PROOFYARD_LOG_FORMAT: ${PROOFYARD_LOG_FORMAT:-}
      RUST_LOG: ${RUST_LOG:-}
    healthcheck:
      test: [CMD, proofyard, health, node]
      interval: 10s
      timeout: 10s
      # A GPU node first tests its cards and warms WinningPoSt.
      start_period: 5m

  synth-node:
    extends: {service: server}
    command: synth-node
    environment:
      PROOFYARD_SYNTH_WORKERS: ${PROOFYARD_SYNTH_WORKERS:-}
    # For their names.
    volumes:
      - cache:/data
    deploy:
      replicas: ${SYNTH_NODES:-1}

  # A GPU node, but for its image and its cards. Its cache also keeps the derived files:
  # docker compose run --rm --no-deps gpu-node params derive CIRCUIT...
  prover:
    extends: {service: server}
    command: gpu-node
    environment:
      PROOFYARD_LISTEN: 0.0.0.0:9810
      PROOFYARD_DEVICES: ${PROOFYARD_DEVICES:-}
      PROOFYARD_GPU_MEMORY: ${PROOFYARD_GPU_MEMORY:-}
      PROOFYARD_ONLY: ${PROOFYARD_ONLY:-}
      PROOFYARD_WORKERS_PER_DEVICE: ${PROOFYARD_WORKERS_PER_DEVICE:-}
    volumes:
      - ${PARAMS_DIR:-params}:/params:ro
      - cache:/data

  # A worker for a lotus-miner, but for its role and its port.
  lotus-worker:
    extends: {service: container}
    command: lotus-worker
    restart: unless-stopped
    # Longer than --grace, so that a WindowPoSt in hand is finished.
    stop_grace_period: 310s
    environment:
      PROOFYARD_MINER_API: ${MINER_API_INFO:-}
      PROOFYARD_URL: http://coordinator:8080
      PROOFYARD_TOKEN: ${PROOFYARD_TOKEN:-}
      PROOFYARD_LOG_FORMAT: ${PROOFYARD_LOG_FORMAT:-}
      RUST_LOG: ${RUST_LOG:-}

  # docker compose run --rm params fetch CIRCUIT...
  params:
    extends: {service: container}
    entrypoint: [proofyard, params]
    environment:
      IPFS_GATEWAY: ${IPFS_GATEWAY:-}
    volumes:
      - ${PARAMS_DIR:-params}:/params
      # Shared with the servers, so that a file which was checked here is not hashed again.
      - cache:/data
