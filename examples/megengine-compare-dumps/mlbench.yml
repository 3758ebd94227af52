version: 1
name: megengine-compare-dumps
vars:
  device: kirin
  model: net.mge
stages:
  layers:
    uses: megengine/compare-dumps
    with:
      model: ${{ vars.model }}
      inputs: {data: input.npy}
      expected: {device: host, load_and_run: build/x86/load_and_run}
      actual:
        device: ${{ vars.device }}
        load_and_run: build/arm64/load_and_run
      compare: {max_err: 1e-3}
