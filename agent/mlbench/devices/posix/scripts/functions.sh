# shellcheck shell=sh disable=SC2013,SC2067,SC2086,SC2128,SC3013,SC3044,SC3067,SC2154
# What every session's shell knows. It must work in mksh with toybox, in busybox and in dash.
# Starting a program costs more than a round trip, so the usual paths use built-in commands only.

# _print TEXT writes it as it is; _decode TEXT expands \0NNN; _pad BYTES writes that many.
# mksh has no built-in printf.
if [ -n "${KSH_VERSION-}" ]; then
  _print() { print -rn -- "$1"; }
  _decode() { print -n -- "$1"; }
  _pad() { typeset "-R$1" _padding=x && print -rn -- "$_padding"; }
else
  _print() { printf %s "$1"; }
  _decode() { printf %b "$1"; }
  _pad() { printf "%$1s" x; }
fi

# _copy FROM TO. toybox's cat, and Android's cp before 14, move 4 KiB at a time.
if command -v dd >/dev/null; then
  _copy() { dd if="$1" of="$2" bs=1048576 2>/dev/null; }
else
  _copy() { cp "$1" "$2"; }
fi

# _follow FILE COPY appends what the file has gained since the last call, until _unfollow.
_follow() {
  if [ -z "${_following-}" ]; then
    [ -f "$1" ] && command exec 5<"$1" && _following=yes || return 0
  fi
  dd bs=1048576 <&5 >>"$2"
} 2>/dev/null

_unfollow() { exec 5<&-; _following=''; }

# _write FILE TEXT. In two steps, since ext4 flushes a file that is emptied and written in one.
_write() { true >"$1" && _print "$2" >>"$1"; }

# _has_room FILE BYTES: whether the disk can still take that much.
_has_room() {
  _pad "$2" >>"$1"
  _room=$?
  true >"$1"
  return $_room
}

# _end MARKER [LEADER] kills what has the marker or is in the leader's session, and their kin.
# Each is stopped first, so that none forks unseen or loses the parent that gives it away.
_end() {
  _kin=${2:-none} _found='' _more=1
  while [ -n "$_more" ]; do
    _more=''
    for _pid in $(grep -lsE -e "MLBENCH_RUN=$1" \
      -e "^[0-9]+ \(.*\) . ([0-9]+ [0-9]+ )?($_kin) " /proc/[0-9]*/environ /proc/[0-9]*/stat); do
      _pid=${_pid#/proc/}
      _pid=${_pid%/*}
      case "$_found " in *" $_pid "*) continue ;; esac
      kill -STOP "$_pid"
      _found="$_found $_pid" _kin="$_kin|$_pid" _more=1
    done
  done
  [ -z "$_found" ] || kill -KILL $_found
  return 0
} 2>/dev/null

# _none_since PID: whether all of the few processes that were started after it have ended.
_none_since() {
  read -r _ _ _ _ _newest </proc/loadavg || return
  [ "$_newest" -ge "$1" ] && [ "$_newest" -lt $(($1 + 100)) ] || return
  while [ "$_newest" -gt "$1" ]; do
    [ ! -e "/proc/$_newest" ] || return
    _newest=$((_newest - 1))
  done
} 2>/dev/null

# _settle FOLDER MARKER leaves no process of the command that the run folder has just run.
# Where any had to be looked for, one may have escaped, and the runner is told.
_settle() {
  _leader=''
  read -r _leader <"$1/leader"
  _none_since "$_leader" || { _end "$2" "$_leader"; _mark strays; }
  true >"$1/leader"
  true >"$1/env"
} 2>/dev/null

_remove() {
  rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }
} 2>/dev/null

# _clear WORKDIR SESSION ends a session's processes, and removes its folder.
_clear() {
  _end "$2_"
  [ -z "$1" ] || _remove "$1/run-$2".*
}

# _sessions, in the workdir, prints each of our user's sessions as `SESSION dead|busy|idle`.
# A folder's name ends in the process id of its shell, which stays in the workdir while it lives.
_sessions() {
  for _folder in run-*.*; do
    [ -O "$_folder" ] || continue
    if ! [ "/proc/${_folder##*.}/cwd" -ef . ]; then _state=dead
    elif [ -s "$_folder/leader" ]; then _state=busy
    else _state=idle; fi
    _folder=${_folder#run-}
    echo "${_folder%.*} $_state"
  done
}

# _list END prints `//MODE SIZE PATH` for all that the current folder holds. No path holds `//`.
_list() {
  _exec_end=$1
  set --
  for _path in ./* ./.[!.]* ./..?*; do
    if [ -d "$_path" ] || [ $# -gt 50 ]; then
      exec find . -exec stat -c '//%f %s %n' {} "$_exec_end"
    elif [ -e "$_path" ] || [ -L "$_path" ]; then
      set -- "$@" "$_path"
    fi
  done
  [ $# = 0 ] || exec stat -c '//%f %s %n' "$@"
}

# _enter WORKDIR makes it the current folder, and prints the shell's process id.
_enter() {
  { [ -d "$1/cache" ] || mkdir -p "$1/cache"; } && cd "$1" || return
  [ -w . ] || { echo "Permission denied" >&2; return 1; }
  echo $$
}

# _marked prints the marker of each process, which finds sessions that never got a folder.
_marked() { grep -hsaoE 'MLBENCH_RUN=[0-9a-f-]+' /proc/[0-9]*/environ 2>/dev/null; }

# _resolve LINK... prints the current folder, and then where each link leads.
_resolve() {
  pwd -P
  for _link; do echo //; readlink -f "$_link" || true; done
}

# _clock sets _uptime, which is empty where the device does not tell.
_clock() { read -r _uptime _ </proc/uptime || _uptime=''; } 2>/dev/null

# _launch RUN FOLDER MARKER ENV SCRIPT LAUNCHER... runs a case's script in a folder of the run
# folder. It goes through files, which hold any length and keep its values out of `ps`.
# Expects: _mark WORDS, and _late_stderr if the stream cannot keep stderr apart.
_launch() {
  _run=$1 _folder=$2 _marker=$3
  _write "$_run/env" "$4" && _write "$_run/script" "$5" && _write "$_run/leader" " " || return
  shift 5
  {
    (
      cd "$_run/$_folder" && export MLBENCH_RUN="$_marker" && _mark launched || exit
      [ -z "$_late_stderr" ] || exec "$@" "$_run/script" 2>"$_run/stderr" 3>&-
      exec "$@" "$_run/script" 2>&3 3>&-
    )
    _code=$?
    _clock
    _mark "exited $_code $_uptime"
  } 3>&2 2>/dev/null
  _settle "$_run" "$_marker"
  [ -z "$_late_stderr" ] && return
  _mark stderr
  cat "$_run/stderr"
  rm "$_run/stderr" && true >"$_run/stderr" # or a disk without inodes would have one to spare
}

# _is_open FILE: whether a process that we can see has it open.
_is_open() {
  for _descriptor in /proc/[0-9]*/fd/*; do [ ! "$_descriptor" -ef "$1" ] || return 0; done
  return 1
}

_stamp() { stat -c '%n %i %y/%z' "$@"; }

# _store_blob FILE NAME moves it to the cache, and prints its stamp.
_store_blob() { mv -f "$1" "cache/$2" && cd cache && _stamp "$2"; }

_date_blobs() { touch -a -c "$@"; _stamp "$@"; }

# The toybox of Android 6 has no sha256sum.
_hash() {
  [ $# != 0 ] || return 0
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else md5sum "$@"; fi
}
