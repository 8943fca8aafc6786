# Usage: ocaml-build.sh PROGRAM SOURCE...
# OCaml's compiler needs each file to come after those that it uses.
set -eu
program="$1"
shift
sources=("$@")
interfaces=()
for source in "$@"; do
  if [ -f "${source}i" ]; then interfaces+=("${source}i"); fi
done
if [ $(($# + ${#interfaces[@]})) -gt 1 ]; then
  sorted="$(ocamldep -sort "${interfaces[@]}" "$@")"
  # A module's name has no space in it.
  read -ra sources <<<"$sorted"
fi
exec ocamlopt -w -24 -I +str -I +unix -o "$program" str.cmxa unix.cmxa "${sources[@]}"
