# shellcheck shell=sh disable=SC2013,SC2016,SC2046,SC2086,SC2154,SC3040
# Runs a script, and leaves its memory in $_folder: `timer` has what the kernel tells of its largest
# process, and `samples` a line `KIB` for each new peak of the whole tree.
# Expects: _folder, _script, _timer (shell words, or nothing). Every name starts with _, since one
# that the stage exports would be overwritten.

set +e

# Sets _fresh to the files that tell the kin of each process that was not there a round ago.
_list_fresh() {
  _fresh='' _round=$((_round + 1))
  for _pid in /proc/[0-9]*; do
    _pid=${_pid#/proc/}
    case $_pid in *[!0-9]*) continue ;; esac
    eval "_last=\${_seen$_pid:--1} _seen$_pid=$_round"
    [ "$_last" = $((_round - 1)) ] || [ "$_pid" = "$_sampler" ] ||
      _fresh="$_fresh /proc/$_pid/stat /proc/$_pid/environ"
  done
}

# A process is ours by its session, its parent or its environment, as in `_end`.
_adopt() {
  [ -n "$_fresh" ] || return
  for _pid in $(grep -lsE -e "MLBENCH_RUN=$MLBENCH_RUN" \
    -e "^[0-9]+ \(.*\) . (($_parents) |[0-9]+ [0-9]+ $_session )" $_fresh); do
    case "$_tree " in *" ${_pid%/*} "*) ;; *) _tree="$_tree ${_pid%/*}" ;; esac
  done
}

# _figures FILE KEYS prints `PATH:KEY: KIB kB` for each process of the tree.
_figures() {
  _files=''
  for _pid in $_tree; do
    case " $_helpers " in *" ${_pid#/proc/} "*) ;; *) _files="$_files $_pid/$1" ;; esac
  done
  grep -sE "^($2):" /dev/null $_files
}

_note() { [ "$1" -le "$_peak" ] || { _peak=$1 && echo "$1" >>"$_folder/samples"; }; }

# Shared pages would count twice in a sum of resident sizes. The kernel can share them out, but
# that holds up the process, so it is asked only where the sum of several could be a new peak.
_sample() {
  _sum=0 _largest=0 _shares=0 _alive='' _parents=$$
  set -- $(_figures status 'VmHWM|VmRSS')
  while [ $# -ge 3 ]; do
    case $1 in
      *VmHWM:) _note "$2" ;;
      *)
        _sum=$((_sum + $2)) _pid=${1%/*}
        _alive="$_alive $_pid" _parents="$_parents|${_pid#/proc/}"
        [ "$2" -le "$_largest" ] || _largest=$2
        ;;
    esac
    shift 3
  done
  _tree=$_alive
  [ "$_sum" -gt "$_peak" ] && [ $((_sum - _largest)) -gt 8192 ] || return
  [ -e /proc/self/smaps_rollup ] || { _note "$_sum"; return; }
  set -- $(_figures smaps_rollup Pss)
  while [ $# -ge 3 ]; do _shares=$((_shares + $2)) && shift 3; done
  _note "$_shares"
}

# Often at first, for short commands. Android 6 sleeps only whole seconds.
_watch() {
  read -r _sampler _ _ _ _ _session _ </proc/self/stat || return
  _peak=0 _tree='' _parents=$$ _sleeper='' _helpers=''
  trap 'kill $_sleeper; wait; exit' TERM
  while [ -d "$_folder" ]; do
    _list_fresh
    _adopt
    [ -n "$_helpers" ] || read -r _helpers <"$_folder/helpers"
    [ -z "$_helpers" ] || _sample
    if [ "$_round" -lt 25 ]; then _pause=0.02; else _pause=0.2; fi
    sleep $_pause &
    _sleeper=$!
    wait $_sleeper || sleep 1
    _sleeper=''
  done
}

_shell='sh'
[ -z "${BASH_VERSION-}" ] || _shell="$BASH --norc"
! (set -o pipefail) 2>/dev/null || _shell="$_shell -o pipefail"
mkdir -p "$_folder" || exit
{
  # macOS takes these out of a shell's environment. mksh has no built-in printf.
  [ -d /proc/self ] || export -p | grep ' DYLD_' | tr '\n' ';'
  if [ -n "${KSH_VERSION-}" ]; then print -r -- "$_script"; else printf '%s\n' "$_script"; fi
} >"$_folder/script" || exit

_round=0 _sampler=''
_list_fresh
_watch </dev/null >/dev/null 2>&1 &
_sampler=$!

# Timers garble a signal's exit code, and Python sets LC_CTYPE, so a shell stands in between.
set -- sh -c 'echo $$ $PPID >"$0/helpers"; [ -n "$2" ] || unset LC_CTYPE
  $1 -e "$0/script" 2>&3 3>&-; echo $? >"$0/code"' \
  "$_folder" "$_shell" "${LC_CTYPE+set}"
eval "$_timer \"\$@\"" 3>&2 2>"$_folder/timer"
{
  kill $_sampler
  wait $_sampler
  read -r _code <"$_folder/code"
} 2>/dev/null
exit "${_code:-137}"
