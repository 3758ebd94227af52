"""Says what the demo's run found, and exits with 1 unless that is the planted fault."""

import sys
from pathlib import Path

import mlbench

CASE = "planted-fault"

out = Path(sys.argv[1]).resolve()
checks = [c for case in mlbench.read_results(out).cases if case.id == CASE for c in case.checks]
found = [c for c in checks if c.replay and [each.node for each in c.replay.culprits] == ["conv3"]]
if not found:
    sys.exit(f"The demo failed: the planted fault was not found. See {out / 'report.html'}")

print(f"""
This demo planted a fault: in a copy of the int8 model, one channel of conv3 has a wrong scale.
With no tolerance set, mlbench passed the sound model, and said of the copy:

  {found[0].message}""")
for line in found[0].details:
    print(f"    {line}")
print(f"""
See each operator's own error, and the heat maps:
  {(out / "report.html").as_uri()}#case={CASE}
The manifest is examples/demo/mlbench.yml. To start your own: .venv-demo/bin/mlbench init""")
