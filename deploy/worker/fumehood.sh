#!/bin/bash
# This is the `fumehood` command of the worker image. As root, it uses the container's capabilities for three steps, and
# then gives them up for good. It runs before any code of a caller's, and docs/worker-image.md explains each privilege.
set -euo pipefail

# On the host, the worker is this user, with no capability. The Dockerfile makes the account.
WORKER_UID=65528
# The api has the same group, so that the two can share a storage folder.
WORKER_GID=1000
# Containers get these ids. They are ROOT_HOST_UID and UID in hardening.ts, and HOST_UIDS in allowances.ts.
CONTAINER_UIDS=(65529:65529:1 65534:65534:1 1879048192:1879048192:134217728)
CONTAINER_GID=65534
declare -A CAPABILITIES=([CHOWN]=0 [SETGID]=6 [SETUID]=7 [SYS_ADMIN]=21)

refuse() {
  printf 'error: This container cannot isolate programs. %s\n%s See docs/worker-image.md.\n' "$1" "$2" >&2
  exit 1
}

status_field() { sed -n "s/^$1:\s*//p" "/proc/$$/status"; }

check_privileges() {
  local held=$((16#$(status_field CapEff)))
  local name
  for name in "${!CAPABILITIES[@]}"; do
    ((held >> CAPABILITIES[$name] & 1)) || refuse "It lacks CAP_$name." "Add that to its capabilities."
  done
}

# The kernel lets a user namespace mount /proc only beside one of which nothing is hidden. The container's own stays
# masked, and this one is in a folder that the worker can't enter.
mount_whole_proc() {
  mountpoint --quiet /root/proc || mount -t proc -o nosuid,nodev,noexec proc /root/proc ||
    refuse "It may not mount." "Run it with no AppArmor profile, and under SELinux as spc_t."
}

# The worker may make cgroups below the container's. The files with the container's own limits stay root's.
delegate_cgroup() {
  local mount_point="$1"
  local folder="$2"
  # The host's root cgroup is the only one that has the first of these files under v1, or lacks the second under v2.
  if [ -e "$folder/release_agent" ] || { [ -e "$folder/cgroup.controllers" ] && [ ! -e "$folder/cgroup.type" ]; }; then
    refuse "It sees the host's cgroups at $folder." "Run it with a cgroup of its own, and mount nothing at /sys/fs/cgroup."
  fi
  mount -o remount,bind,rw "$mount_point" && chown "$WORKER_UID" "$folder" "${@:3}" ||
    refuse "Its cgroup, $folder, cannot be made writable." "Use runc or crun, with no user namespace around the container."
}

delegate_cgroups() {
  local root=/sys/fs/cgroup
  local folder
  if [ -e "$root/cgroup.controllers" ]; then
    folder="$root$(sed -n 's/^0:://p' "/proc/$$/cgroup")"
    # A command that is started later, such as `fumehood doctor`, begins in the worker's child of that cgroup.
    folder="${folder%/fumehood.worker}"
    delegate_cgroup "$root" "$folder" "$folder"/cgroup.{procs,subtree_control}
    return
  fi
  for folder in "$root"/{memory,pids,cpu,cpuacct,freezer}; do
    # The worker names a controller that is missing.
    [ ! -e "$folder" ] || delegate_cgroup "$(realpath "$folder")" "$(realpath "$folder")"
  done
}

# The worker is root in this namespace, so that it can make each container another user. The namespace belongs to the
# worker's own user, or programs would draw on the allowances of the host's root.
in_user_namespace=(
  setpriv --reuid "$WORKER_UID" --regid "$WORKER_GID" --clear-groups --no-new-privs
  --inh-caps +setuid,+setgid,+sys_admin --ambient-caps +setuid,+setgid,+sys_admin
  unshare --user --map-users "0:$WORKER_UID:1" "${CONTAINER_UIDS[@]/#/--map-users=}"
  --map-groups "0:$WORKER_GID:1" --map-groups "$CONTAINER_GID:$CONTAINER_GID:1"
)

command=(node /app/dist/cli/main.js "$@")
# An api needs none of this.
[ "$EUID" -eq 0 ] || exec "${command[@]}"

check_privileges
mount_whole_proc
delegate_cgroups
chown "$WORKER_UID:$WORKER_GID" "$FUMEHOOD_DATA_DIR"
"${in_user_namespace[@]}" true ||
  refuse "It may not make a user namespace." "On the host, run: sysctl -w user.max_user_namespaces=65536"
[ $$ -ne 1 ] || command=(/app/deploy/worker/init.sh "${command[@]}")
exec "${in_user_namespace[@]}" "${command[@]}"
