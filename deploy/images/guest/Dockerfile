# The files that every container gets at /.fumehood. The build context is src/guest.
ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libxxhash-dev linux-libc-dev musl-tools \
 && rm -rf /var/lib/apt/lists/*
COPY native /native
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
COPY etc /out/etc
COPY bin /out/bin
# A package manager or a checkout on Windows may have dropped the files' modes.
RUN chmod 755 /out/bin/* && ln -s apt-get /out/bin/apt
COPY drivers /out/drivers
# In a container with root, these lie over the image's files: see native/confine/system.c.
RUN mkdir /system && cd /system && mkdir -p .fumehood dev proc sys tmp etc/apt/apt.conf.d \
 && cp /out/etc/hosts /out/etc/resolv.conf etc/ && mv /out/etc/apt.conf etc/apt/apt.conf.d/99fumehood \
 && ln -s /proc/mounts etc/mtab \
 && mkdir -p /proof/folder-of-the-image

FROM scratch
COPY --from=build /out /.fumehood
# The owner is ROOT_HOST_UID of src/worker/engines/hardening.ts.
COPY --from=build --chown=65529:65534 /system /.fumehood/system
# The proof of isolation runs in this image, so it needs a system of its own.
COPY --from=build --chown=65529:65534 /proof /.fumehood-system
