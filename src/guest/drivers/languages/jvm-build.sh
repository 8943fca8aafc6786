# Usage: jvm-build.sh BUILD_DIR USUAL_CLASS COMPILER...
# Runs a compiler that writes BUILD_DIR/main.jar, and then writes the name of the class to start to BUILD_DIR/main-class.
set -eu
build_dir="$1"
usual_class="$2"
shift 2
"$@"

jar="$build_dir/main.jar"
# A manifest breaks a long line, and begins the rest of it with a space.
main_class="$(unzip -p "$jar" META-INF/MANIFEST.MF 2>/dev/null | sed -z 's/\r//g; s/\n //g' | sed -n 's/^Main-Class: //p')"
if [ -z "$main_class" ]; then
  usual_file="$(unzip -Z1 "$jar" 2>/dev/null | grep -E -m 1 "(^|/)$usual_class\.class$" || true)"
  # A class file holds the name of each of its methods, after the two bytes of that name's length.
  if [ -n "$usual_file" ] && unzip -p "$jar" "$usual_file" | LC_ALL=C grep -qaP '\x00\x04main'; then
    main_class="${usual_file%.class}"
  fi
fi
if [ -z "$main_class" ]; then
  echo "error: the program needs a main function. If it has several, one must be in the class $usual_class." >&2
  exit 1
fi
printf '"%s"\n' "${main_class//\//.}" >"$build_dir/main-class"
