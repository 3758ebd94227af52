version: 1
name: ascend-profiling
vars:
  python: python3                     # the interpreter on the device that has MindSpore
  target: Ascend
stages:
  profile:
    tags: [level0]
    matrix:
      platform: [arm, x86]
      mode: [graph, pynative, dynamic-shape]
      include:
        - {mode: graph, l2_cache: true}
    device:
      labels: [ascend, "${{ matrix.platform }}"]
    push: profile_net.py
    run: >-
      ${{ vars.python }} profile_net.py ${{ matrix.mode }} prof --target ${{ vars.target }}
    timeout: 10m
    pull: prof
    checks:
      - ascend:
          dir: prof
          mode: ${{ matrix.mode }}
          l2_cache: ${{ matrix.l2_cache || 'false' }}
