"""`mlbench bisect` on a git history of a C program, on the test lab's phones, one of which is lost.

Run: scripts/lab -n 2 python -m benchmarks.bisect_lab [--seeds 3] [--commits 32] [--slower 20]

A seed draws where a slowdown and a wrong output are planted, and which commits do not compile. Each
search loses its phone, by a power cut, once it has judged its first commit. The program multiplies
matrices, and prints the processor time that it took, so that a busy machine does not decide.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.histories import commit
from tests.lab.control import Lab

MANIFEST = r"""
version: 1
stages:
  build:
    checkout: head
    run: gcc -O2 -static -o gemm gemm.c
    pull: gemm
  output:
    needs: build
    device: {kind: adb}
    push: ${{ needs.build.dir }}/gemm
    run: ./gemm
    checks: [{tensors: {expected: golden.txt, actual: out.txt}}]
  speed:
    needs: build
    device: {kind: adb}
    push: ${{ needs.build.dir }}/gemm
    run: ./gemm
    metrics: {latency_ms: {pattern: 'took ([\d.]+) ms'}}
"""
SIZE = 48
SOURCE = r"""/* revision %(revision)d */
#include <stdio.h>
#include <time.h>
enum { N = %(size)d };
static volatile float a[N][N], b[N][N], c[N][N];

int main(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) a[i][j] = (i + j) %% 7, b[i][j] = (i * j + 1) %% 5;
  clock_t start = clock();
  for (int pass = 0; pass < %(passes)d; pass++)
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        float sum = 0%(semicolon)s
        for (int k = 0; k < N - %(dropped)d; k++) sum += a[i][k] * b[k][j];
        for (int k = 0; k < %(dropped)d; k++) sum += 0 * a[i][k] * b[k][j];
        c[i][j] = sum;
      }
  printf("took %%.3f ms\n", (clock() - start) * 1e3 / CLOCKS_PER_SEC);
  FILE *out = fopen("out.txt", "w");
  for (int j = 0; j < N; j++) fprintf(out, "%%.1f\n", c[1][j]);
  return fclose(out);
}
"""


def make_history(folder, seed, count, slower):
    """The commits, and by case the smallest range around its culprit that broken builds allow."""
    coin = random.Random(seed)
    planted = dict(zip(("output", "speed"), coin.sample(range(1, count + 1), 2), strict=True))
    broken = set(coin.sample(range(1, count), max(count // 10, 1)))
    row = (sum((1 + k) % 7 * ((k * j + 1) % 5) for k in range(SIZE)) for j in range(SIZE))
    golden, commits = "".join(f"{value:.1f}\n" for value in row), []
    for revision in range(count + 1):
        source = SOURCE % {
            "revision": revision,
            "size": SIZE,
            "passes": 200 + 2 * slower * (revision >= planted["speed"]),
            "dropped": revision >= planted["output"],
            "semicolon": "" if revision in broken else ";",
        }
        commits.append(commit(folder, {"gemm.c": source, "golden.txt": golden}))
    (folder / "mlbench.yml").write_text(MANIFEST)
    sound = [revision for revision in range(count + 1) if revision not in broken]
    return commits, {
        case: commits[max(n for n in sound if n < at) + 1 : min(n for n in sound if n >= at) + 1]
        for case, at in planted.items()
    }


def search_losing_a_phone(lab, folder, case, good):
    """The finding, and the lines of progress."""
    lost, twin = lab.phones[:2]
    entries = {name: lab.entry(name, reconnect="1s") for name in (lost, twin)}
    lab.write_file(folder / "lab.yml", **entries)
    words = [sys.executable, "-m", "mlbench", "bisect", "--good", good, "--case", case, "--json"]
    words += ["--lab", "lab.yml", "--device", lost, "--out", folder.parent / "searches"]
    lines, is_cut = [], False
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=folder, **pipes) as process:
        for line in process.stderr:
            lines.append(line)
            if " left" in line and not is_cut:
                lab.power_off(lost)
                is_cut = True
        printed = process.stdout.read()
    lab.restore()
    assert process.returncode == 0, printed + "".join(lines)
    found = json.loads(printed)
    assert found["device"] == twin, "".join(lines)
    return found, lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--commits", type=int, default=32)
    parser.add_argument("--slower", type=int, default=20, help="in percent")
    options, lab, wrong = parser.parse_args(), Lab(), 0
    print("| seed | case | right | candidates | skipped | change | builds | time |")
    print("|--:|---|---|--:|--:|--:|--:|--:|")
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "project")
            commits, expected = make_history(folder, seed, options.commits, options.slower)
            for case, candidates in expected.items():
                started = time.monotonic()
                found, lines = search_losing_a_phone(lab, folder, case, commits[0])
                right = found["candidates"] == candidates
                wrong += not right
                cells = [seed, case, "yes" if right else "NO"]
                cells += [len(found["candidates"]), len(found["skipped"])]
                cells += [f"{found['ratio'] - 1:+.1%}" if found["ratio"] else ""]
                cells += [sum(line.startswith("building") for line in lines)]
                cells += [f"{time.monotonic() - started:.0f} s"]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return bool(wrong)


if __name__ == "__main__":
    raise SystemExit(main())
