# A cluster on one GPU host. Copy .env.example to .env first; docs/deploying.md has the rest.

services:
  # Not published: only the containers below reach it.
  redis:
    extends: {file: deploy/common.yml, service: container}
    build: {context: ., dockerfile: deploy/Dockerfile, target: redis}
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env, as .env.example shows}
      REDIS_MAXMEMORY: ${REDIS_MAXMEMORY:-12gb}
    volumes:
      - jobs:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 5m

  coordinator:
    extends: {file: deploy/common.yml, service: server}
    command: coordinator
    depends_on: &after-redis
      redis: {condition: service_healthy}
    environment:
      PROOFYARD_TOKEN: ${PROOFYARD_TOKEN:?set it in .env, as .env.example shows}
      PROOFYARD_LISTEN: 0.0.0.0:8080
      PROOFYARD_GRPC: 0.0.0.0:9820
      # Calls from this host arrive from the network's gateway.
      PROOFYARD_GRPC_ALLOW: ${SUBNET:-172.29.98.0/24},${CURIO_HOSTS:-127.0.0.1}
      PROOFYARD_GRPC_TENANT: ${PROOFYARD_GRPC_TENANT:-}
      PROOFYARD_MAX_JOBS: ${PROOFYARD_MAX_JOBS:-}
      PROOFYARD_MAX_BACKLOG: ${PROOFYARD_MAX_BACKLOG:-}
      PROOFYARD_KEEP_HOURS: ${PROOFYARD_KEEP_HOURS:-}
    ports:
      - ${HTTP_ADDRESS:-127.0.0.1:8080}:8080
      - ${GRPC_ADDRESS:-127.0.0.1:9820}:9820
    volumes:
      - ${PARAMS_DIR:-params}:/params:ro
      - cache:/data
    healthcheck:
      test: [CMD, proofyard, health, coordinator]
      interval: 10s
      timeout: 10s

  synth-node:
    extends: {file: deploy/common.yml, service: synth-node}
    depends_on: *after-redis

  gpu-node:
    extends: {file: deploy/common.yml, service: prover}
    depends_on: *after-redis
    environment:
      PROOFYARD_ADVERTISE: gpu-node:9810
    build: {context: ., dockerfile: deploy/Dockerfile, target: cuda}
    ulimits:
      memlock: -1
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  # See docs/lotus.md.
  lotus-worker:
    extends: {file: deploy/common.yml, service: lotus-worker}
    profiles: [lotus]
    environment:
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS:-127.0.0.1}:3456
    ports:
      - ${HOST_ADDRESS:-127.0.0.1}:3456:3456
    volumes:
      - lotus-calls:/data

  lotus-window-post:
    extends: {file: deploy/common.yml, service: lotus-worker}
    profiles: [lotus-post]
    environment:
      PROOFYARD_POST: window
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS:-127.0.0.1}:3457
    ports:
      - ${HOST_ADDRESS:-127.0.0.1}:3457:3456

  lotus-winning-post:
    extends: {file: deploy/common.yml, service: lotus-worker}
    profiles: [lotus-post]
    environment:
      PROOFYARD_POST: winning
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS:-127.0.0.1}:3458
    ports:
      - ${HOST_ADDRESS:-127.0.0.1}:3458:3456

  params:
    extends: {file: deploy/common.yml, service: params}
    profiles: [tools]

volumes:
  jobs:
  params:
  cache:
  lotus-calls:

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.29.98.0/24}
