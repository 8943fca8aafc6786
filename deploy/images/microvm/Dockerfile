# All that the microVM engine needs: QEMU, a kernel, an initramfs with the guest in it, and a program that makes disks.
# It takes the place of the guest's image, which is its parent. QEMU sees nothing but this image, so it has no shell.
ARG DEBIAN_IMAGE=debian:13-slim
ARG PARENT_IMAGE
FROM ${DEBIAN_IMAGE} AS packages
RUN apt-get update && apt-get install -y --no-install-recommends cpio erofs-utils kmod qemu-system-x86 xz-utils \
 && kernel="$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: \(linux-image-.*\)/\1/p')" \
 && cd /tmp && apt-get download "$kernel" && dpkg-deb -x ./*.deb /kernel \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
COPY collect.sh /
RUN sh /collect.sh

FROM ${PARENT_IMAGE} AS guest

FROM packages AS assembly
COPY --from=guest /.fumehood /initramfs/.fumehood
# The owner is ROOT_HOST_UID of src/worker/engines/hardening.ts. The identity has no file's time in it, so two hosts that
# build from the same sources and packages get the same one, and can restore each other's saved memory.
RUN cd /initramfs && mv .fumehood/vm-init init && chown -hR 65529:65534 .fumehood/system \
 && install -m 444 /dev/null .fumehood/boot_id \
 && find . | LC_ALL=C sort | cpio --quiet --create --format=newc >/out/vm/initramfs \
 && find . /out/vm/kernel /out/vm/firmware /out/usr/bin/qemu-system-x86_64 -type f | LC_ALL=C sort \
      | xargs sha256sum | sha256sum | cut -d ' ' -f 1 >/out/vm/identity

FROM guest
COPY --from=assembly /out /
