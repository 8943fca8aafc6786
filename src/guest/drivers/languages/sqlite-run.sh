# Usage: sqlite-run.sh SCRIPT ARGUMENT...
# Runs a script of SQL, and stops at its first error. SQL can read neither stdin nor arguments, so they become tables.
set -eu
script="$1"
shift

# The tables are in a database of their own, so the script's tables come first if they have the same names.
print_input_tables() {
  local argument
  echo "ATTACH ':memory:' AS input; BEGIN;"
  echo 'CREATE TABLE input.stdin (number INTEGER PRIMARY KEY, line TEXT);'
  echo 'CREATE TABLE input.args (number INTEGER PRIMARY KEY, value TEXT);'
  LC_ALL=C sed "s/\r\$//; s/\x00//g; s/'/''/g; s/.*/INSERT INTO input.stdin (line) VALUES ('&');/"
  echo
  for argument in "$@"; do
    echo "INSERT INTO input.args (value) VALUES (CAST(x'$(printf %s "$argument" | xxd -p -c 0)' AS TEXT));"
  done
  echo 'COMMIT;'
}

database=:memory:
if [ -f db.sqlite ]; then database=db.sqlite; fi
# A script that names neither table does not get them, so that `.tables` lists only its own.
if grep -qiwE 'stdin|args' "$script"; then
  exec stdbuf -oL sqlite3 -batch -bail -init <(print_input_tables "$@" <&3) "$database" <"$script"
fi 3<&0
exec stdbuf -oL sqlite3 -batch -bail "$database" <"$script"
