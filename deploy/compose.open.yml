# An overlay that lets further hosts join. It opens Redis, under its password, and the GPU node's port on one address.
# Neither is encrypted, so that address must be on a private network.

services:
  redis:
    ports:
      - ${HOST_ADDRESS:?set it in .env to the private address of this host}:${REDIS_PORT:-6379}:6379

  gpu-node:
    environment:
      PROOFYARD_ADVERTISE: ${HOST_ADDRESS}:9810
    ports:
      - ${HOST_ADDRESS}:9810:9810
