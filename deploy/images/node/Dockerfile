ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# npm would otherwise look for a newer npm, and an innocent `npm test` would be told that there is no network.
ENV NPM_CONFIG_UPDATE_NOTIFIER=false
# For TypeScript. It lies outside /node_modules, which belongs to the packages that an operator adds.
RUN mkdir /opt/esbuild && cd /opt/esbuild && echo '{}' >package.json \
 && npm install --ignore-scripts --no-audit --no-fund --cache=/tmp/npm-cache esbuild@0.28.2 \
 && rm -rf /tmp/npm-cache /tmp/node-compile-cache
