# shellcheck shell=sh disable=SC2154
# Runs load_and_run on the arguments. $libraries says that some were pushed with it.
[ -x load_and_run ] || chmod +x load_and_run
[ -z "$libraries" ] || export LD_LIBRARY_PATH=".${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
./load_and_run "$@"
