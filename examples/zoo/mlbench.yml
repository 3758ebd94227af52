version: 1
name: zoo
vars:
  models: [net0, net1, net2, net3, net4, net5, net6, net7, net8, net9,
           net10, net11, net12, net13, net14, net15, net16, net17, net18, net19]
  devices: [phone1, phone2, board]
stages:
  export:
    matrix: {model: "${{ vars.models }}"}
    run: ${{ python }} ${{ root }}/export.py ${{ matrix.model }}
    pull: ["*.onnx"]

  layers:
    needs: export
    matrix:
      model: ${{ vars.models }}
      precision:
        - {name: fp32, max_err: 1e-5}
        - {name: fp16, max_err: 1e-2}
        - {name: int8, max_err: 0.1}
      device: ${{ vars.devices }}
      include:
        - {model: net7, precision: fp16, known: its square overflows float16}
    device: ${{ matrix.device }}
    uses: onnxruntime/compare-layers
    with:
      expected: {model: "${{ needs.export.dir }}/fp32.onnx"}
      actual: {model: "${{ needs.export.dir }}/${{ matrix.precision.name }}.onnx"}
      compare:
        max_err: ${{ matrix.precision.max_err }}
        per_tensor:
          "wide*": {min_cosine: 0.99}
          probs: {atol: 0.01}
    expect_failure:
      reason: ${{ matrix.known || '' }}
      contains: wide1

  speed:
    needs: export
    matrix: {model: ["${{ vars.models[0] }}"], device: "${{ vars.devices }}"}
    device: ${{ matrix.device }}
    push: [bench.py, "${{ needs.export.dir }}/int8.onnx"]
    run: python3 bench.py int8.onnx
    repeat: 5
    metrics:
      latency_ms: {pattern: 'avg ([\d.]+) ms', max: 5, max_regression: 20%}
