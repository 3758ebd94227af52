# shellcheck shell=sh disable=SC2015,SC2154,SC3067
# The notes of teardowns that are owed on a device, one file each. Expects: spare (a folder).

# Not under workdir, on which two machines need not agree, and if possible where a reboot keeps it.
for place in /data/local/tmp /var/tmp /tmp "$spare"; do
  [ -d "$place" ] && [ -w "$place" ] && break
done
notes=$place/.mlbench-owed

# Only those that our own user wrote, since a note's script is run.
list() {
  for note in "$notes".*; do
    [ -f "$note" ] && [ -O "$note" ] && [ ! -h "$note" ] || continue
    text=''
    read -r text <"$note"
    printf '\n=owed= %s %s\n' "${note#"$notes".}" "$text"
  done
}

# add NAME TEXT
add() {
  (umask 077 && set -C && printf '%s\n' "$2" >"$notes.$1") || return
  dd if=/dev/null of="$notes.$1" conv=notrunc,fsync 2>/dev/null || true
}

remove() { rm -f "$notes.$1"; }
