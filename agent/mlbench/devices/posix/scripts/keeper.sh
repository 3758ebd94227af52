# shellcheck shell=sh disable=SC2015,SC2016,SC2086,SC2154,SC3045,SC3067
# Keeps one run's place in the queue on a device, for as long as the run keeps talking.
#
# Expects: slot, token, who, patience (seconds), spare (a folder), marker (on the run's processes)
# and _end from functions.sh. Reads one request a line, and answers each with one line.
# A ticket is an empty file, so a full disk does not stop it:
#
#   .mlbench-lease.RANK.SLOT.PID.START.TOKEN.WHO
#
# Ranks give the order. A second ticket of rank 0 claims the device. A claim stands if a look
# taken after making it finds no other, so of two claims at once, at most one stands.

# Not under workdir, on which two machines need not agree.
for place in /data/local/tmp /tmp "$spare"; do [ -d "$place" ] && [ -w "$place" ] && break; done
tickets=$place/.mlbench-lease
saved=$place/.mlbench-clocks
ticket='' claim='' rank=0 holding=''

# Sets `born`, which tells a process from a later one with its pid. Fails if it is gone.
birth() {
  if { read -r stat <"/proc/$1/stat"; } 2>/dev/null; then
    set -- ${stat##*) }
    born=${20}
    [ "$1" != Z ]
  else # no /proc, or one that hides other users
    born=0
    case $(LC_ALL=C kill -0 "$1" 2>&1 && echo permitted) in *permitted*) ;; *) false ;; esac
  fi
}

# Sets `holder`, `ahead`, `behind` and `last` from the live tickets for our slot.
look() {
  holder='' ahead='' behind='' last=0
  for file in "$tickets".*; do
    [ "$file" != "$ticket" ] && [ "$file" != "$claim" ] || continue
    set -f; IFS=.; set -- ${file#"$tickets".}; unset IFS; set +f
    [ $# = 6 ] || continue
    case $1$3 in *[!0-9]*) continue ;; esac
    # One with our token is from a connection that we have lost.
    if [ "$5" = "$token" ] || ! birth "$3" || { [ "$born" != 0 ] && [ "$born" != "$4" ]; }; then
      [ -z "$ticket" ] || rm -f "$file" 2>/dev/null
    elif [ "$2" = "$slot" ] || [ "$2" = all ] || [ "$slot" = all ]; then
      [ "$1" -le "$last" ] || last=$1
      if [ "$1" = 0 ]; then holder=" $6"
      elif [ "$1" -lt "$rank" ] || { [ "$1" = "$rank" ] && [ "$3" -lt $$ ]; }; then ahead="$ahead $6"
      else behind=" $6"
      fi
    fi
  done
}

make_ticket() {
  problem=$( (set -C; true >"$1") 2>&1) || { echo "refused" $problem; exit; }
}

take() {
  if [ -z "$ticket" ]; then
    look
    birth $$
    rank=$((last + 1)) mine=$slot.$$.$born.$token.$who
    ticket=$tickets.$rank.$mine
    make_ticket "$ticket"
  fi
  look
  if [ -z "$holder$ahead" ]; then
    claim=$tickets.0.$mine
    make_ticket "$claim"
    look
    if [ -z "$holder" ]; then holding=yes; restore; else rm -f "$claim"; fi
  fi
  if [ -n "$holding" ]; then echo "held$behind"; else echo "waiting$holder$ahead"; fi
}

beat() {
  look
  if [ -e "$claim" ] && [ -z "$holder" ]; then echo "held$behind"; else holding=''; echo lost; fi
}

# pin PATTERN VALUE. The old value is on disk before the new one is written, for a later run.
pin() {
  [ -O "$saved" ] || make_ticket "$saved"
  for file in $1; do
    problem=$({ old=$(cat "$file") && printf '%s\n' "$file $old" >>"$saved" &&
      printf '%s\n' "$2" >"$file"; } 2>&1) || { echo "unpinned $file:" ${problem##*: }; return; }
  done
  echo held
}

undo_last_first() {
  read -r file old || return 0
  set -- "$file" "$old"
  undo_last_first
  { printf '%s\n' "$2" >"$1"; } 2>/dev/null
}

restore() {
  [ -O "$saved" ] && [ ! -h "$saved" ] || return 0
  undo_last_first <"$saved"
  rm -f "$saved"
}

leave() {
  trap '' HUP INT TERM PIPE
  # A holder that goes without a word may be frozen or cut off, with its command still running.
  [ -z "$holding" ] || [ -z "$marker" ] || _end "$marker"
  [ -z "$holding" ] || [ ! -e "$claim" ] || restore
  [ -z "$ticket" ] || rm -f "$ticket" ${claim:+"$claim"}
}

goodbye() {
  marker=''
  exit
}

next_request() {
  if [ -n "$timed_read" ]; then read -r -t "$patience" request
  elif command -v timeout >/dev/null; then # dash
    request=$(timeout "$patience" sh -c 'read -r line && printf %s "$line"')
  else read -r request
  fi
}

serve() {
  trap leave EXIT
  trap exit HUP INT TERM PIPE
  timed_read=$(echo yes | { read -r -t 1 word && echo "$word"; } 2>/dev/null)
  take
  while next_request; do eval "$request"; done
}
