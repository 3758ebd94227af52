version: 1
name: llm-on-phones
vars:
  url: http://127.0.0.1:8000/tiny-llama.gguf
  sha256: 54f771de6b9eff902393be21a4742aad3f7b8c412157681c7d94563a55337f5a
  build: build-android/bin # llama-bench, and the libraries that it needs
  prompt: 128
  generate: 32
  repeat: 3
  min_speed: 1 # tokens a second
  max_memory: 2048 # MiB
stages:
  bench:
    device: {kind: adb, each: device}
    device_settings:
      screen_on: true
      performance_mode: true
      android: {global/zen_mode: 2} # do not disturb
    push:
      - {from: "${{ vars.build }}", to: bin}
      - url: ${{ vars.url }}
        sha256: ${{ vars.sha256 }}
        to: model.gguf
    env: {LD_LIBRARY_PATH: bin}
    run: bin/llama-bench -m model.gguf -p ${{ vars.prompt }} -n ${{ vars.generate }} -t 1 -r 1
    repeat: ${{ vars.repeat }}
    timeout: 10m
    metrics:
      speed: {runtime: llama-bench, min: "${{ vars.min_speed }}"}
      memory: {peak_memory: true, max: "${{ vars.max_memory }}"}
