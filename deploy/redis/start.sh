#!/bin/sh
# Starts the compose stack's Redis, making its password at the first start.
set -eu

password=/run/fumehood/redis-password
if [ ! -s "$password" ]; then
  od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$password.new"
  # The api is another user. Only the three services that need this volume have it.
  chmod 644 "$password.new"
  mv "$password.new" "$password"
fi

# In a file, so that the password is in no command line.
{
  cat /etc/fumehood-redis/redis.conf
  echo "requirepass $(cat "$password")"
  echo "maxmemory $FUMEHOOD_REDIS_MAX_MEMORY"
} >/tmp/redis.conf
exec docker-entrypoint.sh redis-server /tmp/redis.conf
