# Joins a further host as a GPU node. Put a .env beside this file, with the address at which synth nodes reach this host:
#
#   PROOFYARD_REDIS=redis://10.0.0.1:6379
#   REDIS_PASSWORD=...
#   HOST_ADDRESS=10.0.0.2

services:
  gpu-node:
    extends: {file: ../common.yml, service: prover}
    environment:
      PROOFYARD_REDIS: ${PROOFYARD_REDIS:?set it in .env to redis://HOST:6379}
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS:?set it in .env to the private address of this host}:9810
    ports:
      - ${HOST_ADDRESS}:9810:9810
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: cuda}
    ulimits:
      memlock: -1
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  params:
    extends: {file: ../common.yml, service: params}
    profiles: [tools]

volumes:
  params:
  cache:
