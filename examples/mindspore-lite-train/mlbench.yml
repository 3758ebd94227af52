version: 1
name: mindspore-lite-train
vars:
  release: release                    # holds ubuntu_x86/, android_aarch64/ and android_aarch32/
  models: models_train                # holds <name>_train.mindir and input_output/
  list: models_ms_train.cfg
  targets: [x86, arm64, arm32]
  epochs: 1
  threads: 2
  valgrind: false
  export: false                       # true runs <name>_train_export.py first
stages:
  train:
    uses: mindspore-lite/train
    with:
      release: ${{ vars.release }}
      models: ${{ vars.models }}
      list: ${{ vars.list }}
      targets: ${{ vars.targets }}
      epochs: ${{ vars.epochs }}
      threads: ${{ vars.threads }}
      valgrind: ${{ vars.valgrind }}
      export: ${{ vars.export }}
