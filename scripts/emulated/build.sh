#!/usr/bin/env bash
# Builds the emulated machine into the folder $1: a stock Debian 13 with Docker and bubblewrap, as a kernel, a disk and ssh keys.
set -euo pipefail
out="$1"
root="$out/root"

packages=(
  linux-image-cloud-amd64 systemd-sysv udev
  docker.io docker-cli iptables apparmor
  # For a worker that runs in the machine, with no daemon.
  bubblewrap nodejs
  # With these, a login has a systemd session and cgroups of its own, as on a real host.
  openssh-server libpam-systemd dbus dbus-user-session
)
# Housekeeping, which would take the emulated processor from the tests.
masked='systemd-networkd-wait-online.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer'
mmdebstrap --quiet --variant=apt --include="${packages[*]}" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --chrooted-customize-hook='useradd --create-home --shell /bin/bash tester' \
  --chrooted-customize-hook="systemctl enable systemd-networkd.service && systemctl mask getty.target $masked" \
  trixie "$root" </dev/null >&2

cp -R --no-preserve=mode "$(dirname "$0")/root/." "$root"
# This was the builder's.
: >"$root/etc/resolv.conf"

ssh-keygen -q -t ed25519 -N '' -C '' -f "$out/key"
for home in /root /home/tester; do
  install -D -m 644 "$out/key.pub" "$root$home/.ssh/authorized_keys"
done
echo "emulated $(cut -d ' ' -f 1,2 "$root/etc/ssh/ssh_host_ed25519_key.pub")" >"$out/known_hosts"

mv "$root"/boot/vmlinuz-* "$out/kernel"
mv "$root"/boot/initrd.img-* "$out/initrd"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/disk.raw" 8G >/dev/null
rm -rf --one-file-system "$root"
