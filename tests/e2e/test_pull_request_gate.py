"""One manifest with all that a speed gate on a pull request uses, on the lab's phones."""

from tests.file_server import serving
from tests.histories import commit
from tests.support import cases_of, mlbench, write

MANIFEST = r"""
version: 1
secrets: [HF_TOKEN]
stages:
  build:
    matrix: {rev: [base, head]}
    checkout: ${{ matrix.rev }}
    cache: true
    run: mkdir b && sh -n runner.sh && install runner.sh b/runner
    pull: [b/runner]
  infer:
    needs: build
    device: {kind: adb, each: device}
    push:
      - {url: "%(url)s", sha256: "%(sha256)s", to: net.tflite}
      - {from: "${{ needs.build.dirs }}/build-base/b/runner", to: base}
      - {from: "${{ needs.build.dirs }}/build-head/b/runner", to: head}
    setup: echo up
    teardown: echo down
    paired: {base: {tool: ./base}, candidate: {tool: ./head}}
    run: ${{ variant.tool }} net.tflite
    metrics:
      latency_ms: {pattern: 'avg ([\d.]+) ms'}
      memory: {peak_memory: true, max: 300}
      arena: {pattern: 'arena (\d+)', exact: true, max_regression: 1%%}
    operators: {runtime: litert}
  trace:
    device: {kind: adb}
    run_on: host
    run: echo ${{ device.serial }}
"""
RUNNER = "test -s $1; echo avg %s ms; echo arena 64"


def test_the_mend_is_green_the_slowdown_red_and_bisect_names_it(lab, tmp_path):
    folder, env = tmp_path / "project", {"MLBENCH_CACHE_DIR": str(tmp_path / "cache")}
    commit(folder, {"runner.sh": "if then"})
    mend = commit(folder, {"runner.sh": RUNNER % "10.00", ".gitignore": "mlbench-results"})
    env["MLBENCH_LAB"] = str(lab.write_file(folder / "lab.yml", "phone1", "phone2"))
    with serving() as server:
        write(folder / "mlbench.yml", MANIFEST % server.offer("net.tflite", b"weights"))
        done = mlbench("run", "--base", "HEAD~", cwd=folder, env=env)
    assert done.returncode == 0, done.stdout
    assert "nothing was compared" in done.stdout

    slower = commit(folder, {"runner.sh": RUNNER % "12.00"})
    assert mlbench("run", "--base", mend, cwd=folder, env=env).returncode == 1
    cases = cases_of(folder)
    assert cases["build[rev=base]"]["cached"]
    red = [name for name, case in cases.items() if case["status"] == "failed"]
    assert red == ["infer@phone1", "infer@phone2"]

    commit(folder)
    quickly = ("--metric", "latency_ms", "--json")
    done = mlbench("bisect", "--good", mend, "--case", red[1], *quickly, cwd=folder, env=env)
    assert f'"culprit":"{slower}"' in done.stdout, done.stderr
    assert '"device":"phone2"' in done.stdout
