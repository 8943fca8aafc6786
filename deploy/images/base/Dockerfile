ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# Debian compiles the bytecode as it installs, which a read-only root could not do later.
RUN apt-get update && apt-get install -y --no-install-recommends \
      ca-certificates curl gcc git libc6-dev make procps python3 python-is-python3 python3-pip python3-venv tzdata \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED
# Both would otherwise look for a newer self, and an innocent command would be told that there is no network.
ENV NPM_CONFIG_UPDATE_NOTIFIER=false PIP_DISABLE_PIP_VERSION_CHECK=1
# For TypeScript, only esbuild's native program is kept: starting it through Node takes longer than its work.
# A JavaScript context parses each run with acorn, to find the declarations that must outlive it.
RUN mkdir /tmp/tools && cd /tmp/tools && echo '{}' >package.json \
 && npm install --ignore-scripts --no-audit --no-fund --cache=cache esbuild@0.28.2 acorn@8.19.2 \
 && install node_modules/@esbuild/*/bin/esbuild /usr/local/bin/ \
 && mkdir /usr/local/lib/fumehood && mv node_modules/acorn /usr/local/lib/fumehood/ \
 && rm -rf /tmp/tools /tmp/node-compile-cache
# pip turns to ~/.local by itself when it can't write elsewhere. npm has to be told.
RUN settings="$(npm config get globalconfig)" && mkdir -p "${settings%/*}" && echo 'prefix=${HOME}/.local' >>"$settings" \
 && rm -rf /root/.npm /tmp/node-compile-cache
ENV PATH=/home/user/.local/bin:$PATH NODE_PATH=/home/user/.local/lib/node_modules
# Debian's profile replaces PATH, so a login shell would lose what the image, a template or a caller put there.
RUN sed -i '/^if .*id -u/,/^export PATH$/d' /etc/profile && ! grep -q PATH /etc/profile
