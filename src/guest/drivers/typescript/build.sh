# Usage: sh build.sh FOLDER FILE... Leaves each file's JavaScript in FOLDER, under the file's own absolute path.
# It goes file by file, because a bundle would make `__filename` and `require.main` lie.
built=$1
shift

transform_all() {
  format=$1
  shift
  for path; do
    file="$PWD/${path#./}"
    mkdir -p "$built${file%/*}" && sh "${0%/*}/transform.sh" "$format" "$file" >"$built$file" || return
  done
}

asks_for_modules() {
  [ "${1%.mts}" != "$1" ] || { [ -f package.json ] && grep -Eq '"type" *: *"module"' package.json; }
}

# All get the same format, because a default export means another thing across the two.
if ! asks_for_modules "$1" && transform_all commonjs "$@" 2>/dev/null; then exit; fi
transform_all unchanged "$@"
