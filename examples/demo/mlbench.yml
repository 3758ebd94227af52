# What scripts/demo runs. Every stage is on the host, so it needs no hardware.
version: 1
name: demo
stages:
  build:
    run: ${{ python }} ${{ root }}/build.py
    pull: [model.onnx, int8.onnx, faulty.onnx, image.npy, scores.npy]

  # ONNX Runtime's scores against those of ONNX's reference evaluator, and its speed.
  infer:
    needs: build
    matrix: {threads: [1, 2]}
    push: [infer.py, "${{ needs.build.dir }}/model.onnx", "${{ needs.build.dir }}/image.npy"]
    run: ${{ python }} infer.py ${{ matrix.threads }}
    repeat: 3
    metrics:
      latency_ms: {pattern: 'avg ([\d.]+) ms'}
    checks:
      - tensors: {expected: "${{ needs.build.dir }}/scores.npy", actual: scores.npy, max_err: 1e-4}

  # Every layer of the optimized graph against the graph as it was written.
  optimized:
    needs: build
    uses: onnxruntime/compare-layers
    with:
      model: ${{ needs.build.dir }}/model.onnx
      inputs: {image: "${{ needs.build.dir }}/image.npy"}
      expected: {optimization: none}
      actual: {optimization: all}

  # Each operator of the int8 model, judged on the inputs that it was given. No tolerance is set.
  int8:
    needs: build
    uses: onnxruntime/compare-layers
    with:
      model: ${{ needs.build.dir }}/int8.onnx
      inputs: {image: "${{ needs.build.dir }}/image.npy"}
      replay: true

  # Without `expect_failure` this stage is red, as it would be on your pull request.
  planted-fault:
    needs: build
    uses: onnxruntime/compare-layers
    with:
      inputs: {image: "${{ needs.build.dir }}/image.npy"}
      expected: {model: "${{ needs.build.dir }}/int8.onnx"}
      actual: {model: "${{ needs.build.dir }}/faulty.onnx"}
      replay: true
    expect_failure:
      reason: the demo planted this fault, a wrong scale in one channel of conv3
      contains: conv3 (Conv) is wrong on the inputs that it was given
