# Copies into /out the few files of the installed packages that are needed, and into /initramfs the kernel's modules.
set -eu

mkdir -p /out/vm/firmware /initramfs/modules
programs='/usr/bin/qemu-system-x86_64 /usr/bin/mkfs.erofs /usr/bin/prlimit /usr/bin/setpriv'
libraries="$(ldd $programs | sed -n 's/^[^/]*\s\(\/\S*\) (0x.*/\1/p' | sort -u)"
# The C library loads libgcc_s only when a thread exits, so ldd does not list it.
cp --parents --dereference $programs $libraries /lib/x86_64-linux-gnu/libgcc_s.so.1 /out
for name in bios-microvm.bin linuxboot_dma.bin kvmvapic.bin; do
  cp "$(find /usr/share/qemu /usr/share/seabios -name "$name" | head -n 1)" /out/vm/firmware
done
install -m 644 /kernel/boot/vmlinuz-* /out/vm/kernel

release="$(ls /kernel/usr/lib/modules)"
ln -s usr/lib /kernel/lib
depmod --basedir /kernel "$release"
number=10
for module in $(modprobe --dirname /kernel --set-version "$release" --show-depends --all virtio_mmio virtio_blk erofs overlay |
  awk '$1 == "insmod" && !/crc32c-intel/ && !seen[$2]++ { print $2 }'); do
  xz --decompress --stdout "$module" >"/initramfs/modules/$number.ko"
  number=$((number + 1))
done
