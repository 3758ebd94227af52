version: 1
name: minilm
vars:
  alter: ""  # the name of a weight to spoil in the devices' model
stages:
  fetch:
    run: ${{ python }} ${{ root }}/fetch.py
    pull: [model.onnx, tokens.npz]

  reference:
    needs: fetch
    push: [embed.py, "${{ needs.fetch.dir }}/model.onnx", "${{ needs.fetch.dir }}/tokens.npz"]
    run: ${{ python }} embed.py
    pull: [embeddings.npy]

  export:
    needs: fetch
    run: ${{ python }} ${{ root }}/export.py ${{ needs.fetch.dir }}/model.onnx ${{ vars.alter }}
    pull: [model.onnx]

  embed:
    needs: [fetch, reference, export]
    matrix: {kind: [adb, ssh]}
    device: {kind: "${{ matrix.kind }}"}
    push: [embed.py, "${{ needs.export.dir }}/model.onnx", "${{ needs.fetch.dir }}/tokens.npz"]
    run: python3 embed.py
    checks:
      - tensors:
          expected: ${{ needs.reference.dir }}/embeddings.npy
          actual: embeddings.npy
          max_err: 1e-4

  # `embed` says that the result is wrong. This says where: it compares every weight and node.
  layers:
    needs: [fetch, export]
    device: {kind: adb}
    uses: onnxruntime/compare-layers
    with:
      inputs: ${{ needs.fetch.dir }}/tokens.npz
      expected: {model: "${{ needs.fetch.dir }}/model.onnx"}
      actual: {model: "${{ needs.export.dir }}/model.onnx"}
      compare:
        per_tensor: {"*/Constant_*": {max_err: 0}}  # some are far below the default tolerance
