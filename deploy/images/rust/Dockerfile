ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates rustc cargo gcc libc6-dev make tzdata \
 && rm -rf /var/lib/apt/lists/*
# Cargo then says at once that a crate is missing, and does not retry a network that isn't there.
ENV CARGO_NET_OFFLINE=true
