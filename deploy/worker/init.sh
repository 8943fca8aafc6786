#!/bin/bash
# Runs a command as the child of PID 1. It passes signals on, and Bash reaps the orphans that Node would leave.

"$@" <&0 &
child=$!
trap 'kill -TERM "$child"' TERM INT HUP
# A signal ends the wait early, and leaves `ended` unset.
until [ -n "${ended:-}" ]; do
  wait -p ended "$child"
  status=$?
done

# Under cgroup v1 a frozen process can't die, so after a crash, a paused sandbox would keep the container from ending.
for state in /sys/fs/cgroup/freezer/fumehood.*/freezer.state; do
  [ ! -e "$state" ] || echo THAWED >"$state"
done
exit "$status"
