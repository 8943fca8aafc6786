ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
