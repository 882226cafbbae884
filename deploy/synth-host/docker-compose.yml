# Joins a further host as synth nodes. It needs no parameters and opens no port. Put a .env beside this file:
#
#   PROOFYARD_REDIS=redis://10.0.0.1:6379
#   REDIS_PASSWORD=...

services:
  synth-node:
    extends: {file: ../common.yml, service: synth-node}
    environment:
      PROOFYARD_REDIS: ${PROOFYARD_REDIS:?set it in .env to redis://HOST:6379}

volumes:
  cache:
