# shellcheck shell=sh disable=SC2154
# Runs ./$program once for each of $runs that has a file RUN.sh, which sets its arguments.
export LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
[ -x "$program" ] || chmod +x "$program"
mkdir -p "$dump"
for run in $runs; do
  [ -f "$run.sh" ] || continue
  [ "$run" != outputs ] || mkdir -p outputs
  # shellcheck source=/dev/null
  . "./$run.sh"
  echo "+ $program $*"
  # A pipe loses the exit code, and not every shell has pipefail.
  { "./$program" "$@" 2>&1 && echo 0 >exit-code || echo $? >exit-code; } | tee -a "$log"
  read -r code <exit-code
  [ "$code" = 0 ] || exit "$code"
done
