# shellcheck shell=sh disable=SC2154
# Runs dump_layers on $job, with the first Python among the arguments that has onnxruntime.
# Where none has, the program still starts, in order to say so.
chosen=
for python; do
  command -v "$python" >/dev/null || continue
  chosen=${chosen:-$python}
  if "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("onnxruntime"))'; then
    chosen=$python
    break
  fi
done
if [ -z "$chosen" ]; then
  {
    echo error
    echo "the device has no Python: $tried was not found."
    echo "Install one with numpy and onnxruntime, or give its path as \`python\`."
  } >"$verdict"
  exit 1
fi
"$chosen" -B -m dump_layers "$job"
