"""Says what the demo's run found, and exits with 1 unless that is the planted fault."""

import json
import sys
from pathlib import Path
from urllib.parse import urlencode

CASE = "planted-fault/actual"
PLANTED = ("conv3", "border")

out = Path(sys.argv[1]).resolve()
cases = json.loads((out / "results.json").read_text(encoding="utf-8"))["cases"]
checks = [check for case in cases if case["id"] == CASE for check in case["checks"]]
found = [
    (check, tensor)
    for check in checks
    for tensor in (check.get("comparison") or {}).get("tensors", [])
    if tensor["name"] == check["comparison"].get("first_divergence_name")
    and (tensor["name"], (tensor.get("pattern") or {}).get("name")) == PLANTED
]
if not found:
    sys.exit(f"The demo failed: the planted fault was not found. See {out / 'report.html'}")

check, tensor = found[0]
print(f"""
This demo planted a fault: in a copy of the model, conv3 pads with edge pixels instead of zeros.
From the two runs' tensors, mlbench found:

  {check["message"]}""")
for line in check["details"]:
    print(f"    {line}")
link = urlencode({"case": CASE}, safe="/")
print(f"""
See the error by layer and the heat maps:
  {(out / "report.html").as_uri()}#{link}
The manifest is examples/demo/mlbench.yml. To start your own: .venv-demo/bin/mlbench init""")
