version: 1
name: megengine-static-check
vars:
  device: kirin
  model: net.mge                      # or a glob: one case for each model
  load_and_run: build/load_and_run
  expect: static
stages:
  static:
    device: ${{ vars.device }}
    uses: megengine/static-check
    with:
      model: ${{ vars.model }}
      load_and_run: ${{ vars.load_and_run }}
      expect: ${{ vars.expect }}
