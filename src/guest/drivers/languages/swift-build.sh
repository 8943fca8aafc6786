# Usage: swift-build.sh MAIN_FILE COMPILER...
# The compiler takes main.swift for a script, and refuses a type marked @main there unless it is told otherwise.
set -eu
main_file="$1"
shift
if grep -qE '^[[:space:]]*@main\b' "$main_file"; then
  exec "$@" -parse-as-library "$main_file"
fi
exec "$@" "$main_file"
