ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# Node has root certificates built in, but the official image has none for any other program.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*
# npm would otherwise look for a newer npm, and an innocent `npm test` would be told that there is no network.
ENV NPM_CONFIG_UPDATE_NOTIFIER=false
# For TypeScript. Only the native program is kept: starting it through Node takes longer than its work.
RUN mkdir /tmp/esbuild && cd /tmp/esbuild && echo '{}' >package.json \
 && npm install --ignore-scripts --no-audit --no-fund --cache=cache esbuild@0.28.2 \
 && install node_modules/@esbuild/*/bin/esbuild /usr/local/bin/ && rm -rf /tmp/esbuild /tmp/node-compile-cache
