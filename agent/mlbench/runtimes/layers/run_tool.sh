# shellcheck shell=sh disable=SC2154
# Runs ./$program with the words that the file $arguments sets, and keeps its output in $log.
export LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
[ -x "$program" ] || chmod +x "$program"
mkdir -p "$dump"
# shellcheck source=/dev/null
. "./$arguments"
echo "+ $program $*"
# A pipe loses the exit code, and not every shell has pipefail.
{ "./$program" "$@" 2>&1 && echo 0 >exit-code || echo $? >exit-code; } | tee "$log"
read -r code <exit-code
exit "$code"
