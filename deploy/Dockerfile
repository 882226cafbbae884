# Targets: cpu for any role, cuda for GPU nodes, and redis. Build it from the repository's root:
#
#   docker build --file deploy/Dockerfile --target cuda --tag proofyard:cuda .

# The first two must be of one Debian release, for the sake of glibc.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim
ARG CUDA_IMAGE=nvidia/cuda:13.0.0-devel-ubuntu24.04

FROM ${RUNTIME_IMAGE} AS runtime
# A new volume takes its owner from the image's folder.
RUN useradd --uid 10001 --user-group --no-create-home proofyard \
    && install --directory --owner proofyard --group proofyard /data /params

FROM runtime AS redis
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/redis.conf /etc/proofyard-redis.conf
USER 10001:10001
CMD ["sh", "-c", "exec redis-server /etc/proofyard-redis.conf --requirepass \"${REDISCLI_AUTH:?}\" --maxmemory \"${REDIS_MAXMEMORY:?}\""]

FROM ${RUST_IMAGE} AS build-cpu
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM runtime AS server
# For a Redis with TLS.
COPY --from=build-cpu /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PROOFYARD_DATA=/data PROOFYARD_PARAMS=/params
USER 10001:10001
ENTRYPOINT ["proofyard"]

FROM server AS cpu
COPY --from=build-cpu /source/target/release/proofyard /usr/local/bin/

# These come last, so that a builder which runs every stage up to its target needs no CUDA for the others.
FROM ${CUDA_IMAGE} AS toolkit
# The toolkit's own folder has its version in its name, and this is a link to it.
RUN cp --archive /usr/local/cuda/. /toolkit

FROM build-cpu AS build-cuda
COPY --from=toolkit /toolkit /usr/local/cuda
ARG PROOFYARD_CUDA_ARCHS
RUN CUDA_LIBRARY_PATH=/usr/local/cuda cargo build --release --locked --features cuda

# The kernels are in the binary. It needs only the driver's library, which the NVIDIA Container Toolkit mounts.
FROM server AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /source/target/release/proofyard /usr/local/bin/
