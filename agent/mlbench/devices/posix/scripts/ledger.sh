# shellcheck shell=sh disable=SC2015,SC2154,SC3067
# The notes of teardowns that are owed on a device, one file each. Expects: spare (a folder).

# Not under workdir, on which two machines need not agree, and if possible where a reboot keeps it.
places="/data/local/tmp /var/tmp /tmp"

# Every place is read, since the first may have been read-only when a note was written.
# Only notes that our own user wrote count, since a note's script is run.
list() {
  for place in $places "$spare"; do
    for note in "$place"/.mlbench-owed.*; do
      [ -f "$note" ] && [ -O "$note" ] && [ ! -h "$note" ] || continue
      text=''
      read -r text <"$note"
      printf '\n=owed= %s %s\n' "${note##*/.mlbench-owed.}" "$text"
    done
  done
}

# add NAME TEXT
add() {
  for place in $places "$spare"; do
    [ -d "$place" ] && [ -w "$place" ] && break
  done
  note=$place/.mlbench-owed.$1
  (umask 077 && set -C && printf '%s\n' "$2" >"$note") || return
  dd if=/dev/null of="$note" conv=notrunc,fsync 2>/dev/null || true
}

remove() {
  for place in $places "$spare"; do
    [ ! -e "$place/.mlbench-owed.$1" ] || rm -f "$place/.mlbench-owed.$1" || return
  done
}
