version: 1
name: minddata-profiling
vars: {python: python3}               # the interpreter that has MindSpore
env: {RANK_ID: 1, DEVICE_ID: 1}
stages:
  profile:
    matrix:
      pipeline:
        - {name: simple, batches: 32, ops: [GeneratorOp, ShuffleOp, BatchOp]}
        - {name: zip, batches: 12, ops: [GeneratorOp, MapOp, TFReaderOp, ShuffleOp, ZipOp]}
        - {name: concat, batches: 10, ops: [GeneratorOp, GeneratorOp, ConcatOp, EpochCtrlOp]}
        - {name: inline, batches: 12, ops: [GeneratorOp, RenameOp, SkipOp, RepeatOp, TakeOp]}
        - {name: repeat, batches: 1000, ops: [GeneratorOp, MapOp, BatchOp, RepeatOp, EpochCtrlOp]}
        - {name: interval, batches: 32, ops: [GeneratorOp, ShuffleOp, BatchOp], ms: 30}
        - {name: cifar10, batches: 750, ops: [CifarOp, MapOp, MapOp, BatchOp, RepeatOp]}
    run: ["${{ vars.python }}", "${{ root }}/pipelines.py", "${{ matrix.pipeline.name }}"]
    checks:
      - minddata:
          dir: prof
          rank: 1
          ops: ${{ matrix.pipeline.ops }}
          batches: ${{ matrix.pipeline.batches }}
          sampling_interval_ms: ${{ matrix.pipeline.ms || 1000 }}
  sequential:                         # two pipelines in one process; the second replaces the first
    matrix:
      pair:
        - {name: drop_epochs, first: [EpochCtrlOp], then: [], batches: 4}
        - {name: add_epochs, first: [], then: [EpochCtrlOp], batches: 4}
        - {name: add_repeat, first: [], then: [RepeatOp], batches: 20}
    run: ["${{ vars.python }}", "${{ root }}/pipelines.py", "${{ matrix.pair.name }}"]
    checks:
      - minddata: {dir: first, ops: [GeneratorOp, BatchOp, "${{ matrix.pair.first }}"], batches: 4}
      - minddata:
          dir: prof
          ops: [GeneratorOp, BatchOp, "${{ matrix.pair.then }}"]
          batches: ${{ matrix.pair.batches }}
  never-run:
    run: ["${{ vars.python }}", "${{ root }}/pipelines.py", never_run]
    checks: [minddata: {dir: prof, absent: true}]
