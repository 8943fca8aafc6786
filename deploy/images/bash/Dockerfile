ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# What shell scripts take for granted and a slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends \
      bc bsdextrautils bzip2 ca-certificates curl file gawk jq procps tzdata unzip xxd xz-utils zip \
 && rm -rf /var/lib/apt/lists/*
