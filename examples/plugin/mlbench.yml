version: 1
name: plugin
stages:
  greet:
    run: echo hello > greeting.txt
    checks:
      - sha256:
          file: greeting.txt
          digest: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03
    monitors: footprint
    metrics: {disk: {monitor: written_bytes, max: 1000}}
  tables:
    uses: checksum/reproducible
    with: {command: seq 100 > table.txt, output: table.txt}
  poly:
    uses: poly/compare-steps
    with: {expected: cubic.poly, actual: rounded.poly}
    metrics: {speed: {runtime: poly}}
