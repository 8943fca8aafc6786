# Usage: sh start.sh javascript|typescript
#
# Stopping a busy loop skips the bookkeeping of the callback that it is in, which Node's check would take for a bug.
# The warning is about import() in a script.
exec node --no-force-async-hooks-checks --disable-warning=ExperimentalWarning "${0%/*}/main.cjs" "$1" 3<&0 </dev/null
