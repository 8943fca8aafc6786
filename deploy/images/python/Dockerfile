ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# Debian compiles the bytecode as it installs, which a read-only root could not do later.
RUN apt-get update && apt-get install -y --no-install-recommends \
      python3 python-is-python3 python3-pip python3-pytest ca-certificates tzdata \
 && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED
