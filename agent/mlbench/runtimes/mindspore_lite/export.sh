# shellcheck shell=sh
# Runs an export script, whose command line is the arguments.
if ! command -v "$1" >/dev/null; then
  echo "the device lacks $1. Install it, or name another as export.python."
  exit 78
fi
# Export scripts write beside themselves, or into one of these two folders.
mkdir -p mindir input_output
"$@"
for file in mindir/*.mindir; do [ ! -f "$file" ] || mv "$file" .; done
for file in *_input*.bin *_output*.bin; do [ ! -f "$file" ] || mv "$file" input_output; done
