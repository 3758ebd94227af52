# shellcheck shell=sh disable=SC2154
# Runs benchmark_train, whose command line is the arguments. A phone keeps its C++ library at $libcxx.
export LD_LIBRARY_PATH=".:runtime${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# The library is copied, not looked for where it lies: a stale libmindspore-lite.so beside it would
# hide one that the release lacks. The linker then tells whether it needs one, and takes ours.
if [ -n "$libcxx" ] && [ ! -f libc++_shared.so ] && [ ! -f runtime/libc++_shared.so ]; then
  [ ! -r "$libcxx" ] || cp "$libcxx" .
  case $(runtime/benchmark_train --help 2>&1) in
  *libc++_shared.so*)
    echo "the device lacks the shared library $libcxx, built for this target." \
      "Push the NDK's copy there with adb, or name one on the host in the libcxx key."
    exit 78
    ;;
  esac
fi
if ! command -v "$1" >/dev/null; then
  echo "the device lacks $1. Install it there."
  exit 78
fi
"$@"
