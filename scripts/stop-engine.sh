#!/usr/bin/env bash
# Stops the private Docker engine that set-up started. Its images stay in the cache.
. "$(dirname "$0")/setup/all.sh"

stop_private_engine
say "The private engine is stopped. Its data is in $ENGINE_DATA"
