# shellcheck shell=sh disable=SC2154
# Changes a device's settings, and changes them back. Expects: undo (a folder).
# The old value of each is in that folder before the new one is written.

count=0

refuse() {
  echo "$*" >&2
  exit 1
}

# remember KIND NAME OLD
remember() {
  count=$((count + 1))
  mkdir -p "$undo"
  printf '%s\n' "$1 $2" "$3" >"$undo/draft"
  dd if=/dev/null of="$undo/draft" conv=notrunc,fsync 2>/dev/null || true
  mv "$undo/draft" "$undo/$count"
}

# set_files PATTERN VALUE
set_files() {
  for file in $1; do
    [ -e "$file" ] || refuse "the device has no file $1"
    [ -w "$file" ] || refuse "$file cannot be written, which usually needs root"
    old=$(cat "$file")
    # Such a file lists its choices, with the present one in brackets.
    case $file:$old in /sys/*:*\[*\]*) old=${old#*\[} old=${old%%\]*} ;; esac
    remember file "$file" "$old"
    printf '%s\n' "$2" >"$file" || { rm "$undo/$count"; refuse "$file does not take $2"; }
  done
}

# set_android NAMESPACE/NAME VALUE. Older versions exit with 0 after a refusal, so it is read back.
set_android() {
  command -v settings >/dev/null || refuse "$1 is a setting of Android, which the device lacks"
  old=$(settings get "${1%%/*}" "${1#*/}")
  [ "$old" != "$2" ] || return 0
  remember android "$1" "$old"
  settings put "${1%%/*}" "${1#*/}" "$2" || true
  [ "$(settings get "${1%%/*}" "${1#*/}")" = "$2" ] || refuse "the device refuses to set $1"
}

screen_on() {
  set_android global/stay_on_while_plugged_in 7
  set_android system/screen_off_timeout 2147483647 # for one that runs on its battery
  case $(dumpsys power) in *mWakefulness=Asleep* | *mWakefulness=Dozing*) remember asleep - - ;; esac
  input keyevent KEYCODE_WAKEUP
}

# Android does not say whether the mode is on. It is off after every boot.
performance_mode() {
  remember performance - -
  cmd power set-fixed-performance-mode-enabled true ||
    { rm "$undo/$count"; refuse "the fixed performance mode needs Android 11 or later"; }
}

undo_android() {
  [ "$(settings get "${1%%/*}" "${1#*/}")" != "$2" ] || return 0
  if [ "$2" = null ]; then settings delete "${1%%/*}" "${1#*/}"
  else settings put "${1%%/*}" "${1#*/}" "$2"
  fi
  [ "$(settings get "${1%%/*}" "${1#*/}")" = "$2" ]
}
undo_file() { printf '%s\n' "$2" >"$1"; }
undo_asleep() { input keyevent KEYCODE_SLEEP; }
undo_performance() { cmd power set-fixed-performance-mode-enabled false; }

# The last change first. One that fails does not keep the others from their turn.
restore() {
  failed=''
  for record in "$undo"/[0-9]*; do
    [ ! -e "$record" ] || [ "${record##*/}" -le "$count" ] || count=${record##*/}
  done
  while [ "$count" -gt 0 ]; do
    record=$undo/$count count=$((count - 1))
    [ -e "$record" ] || continue
    { read -r kind name; old=$(cat); } <"$record"
    if "undo_$kind" "$name" "$old"; then rm "$record" || true; else failed="$failed $kind $name"; fi
  done
  [ -z "$failed" ] || refuse "could not restore:$failed"
}
