# The worker image: see docs/worker-image.md. The build context is the checkout.
# Generated from the other Dockerfiles by: npm run deploy-files
ARG DEBIAN_IMAGE=debian:13-slim
ARG NODE_IMAGE=node:24-trixie-slim

FROM ${DEBIAN_IMAGE} AS python-image
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# Debian compiles the bytecode as it installs, which a read-only root could not do later.
RUN apt-get update && apt-get install -y --no-install-recommends \
      python3 python-is-python3 python3-pip python3-pytest ca-certificates tzdata \
 && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED
RUN ["sed","-znE","/^(HOME|HOSTNAME|TRACEPARENT|TRACESTATE|OTEL_[A-Z_]+|[a-z]+_proxy)=/I!w /.variables","/proc/self/environ"]

FROM ${NODE_IMAGE} AS node-image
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
RUN ["sed","-znE","/^(HOME|HOSTNAME|TRACEPARENT|TRACESTATE|OTEL_[A-Z_]+|[a-z]+_proxy)=/I!w /.variables","/proc/self/environ"]

FROM ${DEBIAN_IMAGE} AS bash-image
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# What shell scripts take for granted and a slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends \
      bc bsdextrautils bzip2 ca-certificates curl file gawk jq procps tzdata unzip xxd xz-utils zip \
 && rm -rf /var/lib/apt/lists/*
RUN ["sed","-znE","/^(HOME|HOSTNAME|TRACEPARENT|TRACESTATE|OTEL_[A-Z_]+|[a-z]+_proxy)=/I!w /.variables","/proc/self/environ"]

FROM ${NODE_IMAGE} AS base-image
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# Debian compiles the bytecode as it installs, which a read-only root could not do later.
# A build that is cut short is thrown away, so dpkg need not wait for the disk.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      -o Dpkg::Options::=--force-unsafe-io \
      python3 python-is-python3 python3-dev python3-pip python3-pytest python3-venv \
      g++ gcc libc6-dev make pkgconf \
      git patch fd-find ripgrep \
      bc bsdextrautils file gawk jq less nano sqlite3 time tree xxd \
      bzip2 rsync unzip xz-utils zip zstd \
      ca-certificates curl iproute2 netcat-openbsd wget \
      lsof procps psmisc tmux tzdata \
 && ln -s /usr/bin/fdfind /usr/local/bin/fd \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/lib/python3*/EXTERNALLY-MANAGED
# npm, pnpm and pip would otherwise look for a newer self, and an innocent command would be told that there is no network.
# uv can't make a hard link from its cache to another writable folder, and would warn of that at every install.
# pip turns to ~/.local by itself when it can't write elsewhere. npm is told to below.
ENV NPM_CONFIG_UPDATE_NOTIFIER=false PIP_DISABLE_PIP_VERSION_CHECK=1 UV_LINK_MODE=copy
# For TypeScript, only esbuild's native program is kept: starting it through Node takes longer than its work.
# A JavaScript context parses each run with acorn, to find the declarations that must outlive it.
RUN mkdir /tmp/tools && cd /tmp/tools && echo '{}' >package.json \
 && npm install --ignore-scripts --no-audit --no-fund --cache=cache esbuild@0.28.2 acorn@8.19.2 pnpm@10.34.10 \
 && install node_modules/@esbuild/*/bin/esbuild /usr/local/bin/ \
 && mkdir /usr/local/lib/fumehood && mv node_modules/acorn node_modules/pnpm /usr/local/lib/fumehood/ \
 && python3 -m pip install --no-cache-dir --root-user-action=ignore --only-binary=:all: uv==0.14.0 \
 && settings="$(npm config get globalconfig)" && mkdir -p "${settings%/*}" && echo 'prefix=${HOME}/.local' >>"$settings" \
 && rm -rf /tmp/tools /tmp/node-compile-cache /root/.npm
ENV PATH=/home/user/.local/bin:$PATH NODE_PATH=/home/user/.local/lib/node_modules
COPY deploy/images/base/gitconfig /etc/gitconfig
COPY deploy/images/base/pnpm /usr/local/bin/pnpm
# Debian's profile replaces PATH, so a login shell would lose what the image, a template or a caller put there.
RUN sed -i '/^if .*id -u/,/^export PATH$/d' /etc/profile && ! grep -q PATH /etc/profile \
 && chmod 755 /usr/local/bin/pnpm
RUN ["sed","-znE","/^(HOME|HOSTNAME|TRACEPARENT|TRACESTATE|OTEL_[A-Z_]+|[a-z]+_proxy)=/I!w /.variables","/proc/self/environ"]

FROM ${DEBIAN_IMAGE} AS guest-build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libxxhash-dev linux-libc-dev musl-tools \
 && rm -rf /var/lib/apt/lists/*
COPY src/guest/native /native
# musl keeps it small and static, so that it runs in any image. The kernel's headers come after musl's, as does xxHash,
# which is all in its header.
RUN mkdir /out && cd /native \
 && flags="-std=gnu11 -D_GNU_SOURCE -O2 -s -Wall -Wextra -Wshadow -Wconversion -Werror \
           -fstack-protector-strong -idirafter /usr/include -idirafter /usr/include/$(gcc -print-multiarch)" \
 && musl-gcc $flags -static -o /out/guest ./*.c \
 && musl-gcc $flags -static -o /out/confine confine/*.c \
 && musl-gcc $flags -static -o /out/spawner spawner/*.c confine/capabilities.c confine/steps.c confine/system.c \
      child.c descriptors.c seccomp.c wire.c \
 && musl-gcc $flags -static -o /out/vm-init vm/*.c spawner/cgroup.c spawner/container.c spawner/monitor.c \
      spawner/request.c confine/capabilities.c confine/steps.c confine/system.c child.c descriptors.c seccomp.c wire.c \
 && musl-gcc $flags -static -o /out/probe probe/*.c \
 && mkdir -p /out/drivers/python-waiting \
 && musl-gcc $flags -shared -fPIC -nostdlib -fvisibility=hidden -ffunction-sections -Wl,--gc-sections,-z,now \
      -o /out/drivers/python-waiting/_fumehood_fork.abi3.so python/*.c confine/capabilities.c child.c descriptors.c
COPY src/guest/etc /out/etc
COPY src/guest/bin /out/bin
# A package manager or a checkout on Windows may have dropped the files' modes.
RUN chmod 755 /out/bin/* && ln -s apt-get /out/bin/apt
COPY src/guest/drivers /out/drivers
# In a container with root, these lie over the image's files: see native/confine/system.c.
RUN mkdir /system && cd /system && mkdir -p .fumehood dev proc sys tmp etc/apt/apt.conf.d \
 && cp /out/etc/hosts /out/etc/resolv.conf etc/ && mv /out/etc/apt.conf etc/apt/apt.conf.d/99fumehood \
 && ln -s /proc/mounts etc/mtab \
 && mkdir -p /proof/folder-of-the-image

FROM scratch AS guest-image
COPY --from=guest-build /out /.fumehood
# The owner is ROOT_HOST_UID of src/worker/engines/hardening.ts.
COPY --from=guest-build --chown=65529:65534 /system /.fumehood/system
# The proof of isolation runs in this image, so it needs a system of its own.
COPY --from=guest-build --chown=65529:65534 /proof /.fumehood-system

FROM ${DEBIAN_IMAGE} AS packed
COPY deploy/worker/pack-image.sh /
COPY --from=python-image / /stages/python/
RUN bash /pack-image.sh python
COPY --from=node-image / /stages/node/
RUN bash /pack-image.sh node
COPY --from=bash-image / /stages/bash/
RUN bash /pack-image.sh bash
COPY --from=base-image / /stages/base/
RUN bash /pack-image.sh base
COPY --from=guest-image / /stages/guest/
RUN bash /pack-image.sh guest

FROM ${NODE_IMAGE} AS service-build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && chmod -R a+rX .

FROM ${NODE_IMAGE}
# newuidmap gets its rights from fumehood.sh, and maps only the ids that are listed here.
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap uidmap && rm -rf /var/lib/apt/lists/* \
 && find / -xdev -type f -perm /6000 -exec chmod ug-s {} + \
 && useradd --uid 65528 --gid node --no-create-home --key UID_MAX=65528 worker \
 && printf 'worker:%s\n' 65529:1 65534:1 1879048192:134217728 >/etc/subuid && echo worker:65534:1 >/etc/subgid \
 && install -d -m 700 /root /root/proc && install -d -o node -g node -m 700 /data \
 && install -d -o node -g node -m 2770 /storage
COPY --from=packed /images /images
COPY --from=service-build /app /app
RUN chmod 755 /app/deploy/worker/*.sh && ln -s /app/deploy/worker/fumehood.sh /usr/local/bin/fumehood
# A recipe's hash covers the names of its bases, so the worker must know those that its images were built on.
ARG DEBIAN_IMAGE
ARG NODE_IMAGE
ENV FUMEHOOD_DEBIAN_IMAGE=${DEBIAN_IMAGE} FUMEHOOD_NODE_IMAGE=${NODE_IMAGE}
ENV FUMEHOOD_ENGINE=bubblewrap FUMEHOOD_INSTALL_IMAGES=false FUMEHOOD_BUNDLE_DIR=/images FUMEHOOD_ROOTFS_DIR=/data/rootfs
ENV NODE_ENV=production FUMEHOOD_DATA_DIR=/data FUMEHOOD_HOST=0.0.0.0 FUMEHOOD_METRICS_HOST=0.0.0.0 FUMEHOOD_WORKER_HOST=0.0.0.0
EXPOSE 8080 9464
ENTRYPOINT ["fumehood"]
CMD ["worker"]
