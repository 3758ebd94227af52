#!/bin/sh
# Finds a Python that can run mlbench, and hands over to install.py.

usable() { "$1" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 10))' >/dev/null 2>&1; }

if [ -n "${MLBENCH_ACTION_PYTHON:-}" ]; then
  set -- "$MLBENCH_ACTION_PYTHON"
  problem='The input "python" does not name a Python 3.10 or later.'
else
  # The job may have put an older Python first, for its own tools.
  set -- python3 /usr/bin/python3 python3.14 python3.13 python3.12 python3.11 python3.10 python
  problem='This runner has no Python 3.10 or later. Install one, or name it in the input "python".'
fi

for python; do
  if usable "$python"; then exec "$python" -I "${0%/*}/install.py"; fi
done
echo "::error title=mlbench::$problem"
exit 3
