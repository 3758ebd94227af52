version: 1
name: llama-bench
stages:
  models:
    run: |
      ${{ python }} ${{ root }}/make_model.py f16.gguf
      llama-quantize f16.gguf q8_0.gguf q8_0
    pull: ["*.gguf"]

  speed:
    needs: models
    push: ["${{ needs.models.dir }}/f16.gguf", "${{ needs.models.dir }}/q8_0.gguf"]
    paired:
      base: {model: f16.gguf}
      candidate: {model: q8_0.gguf}
      max_pairs: 30
    run: llama-bench --model ${{ variant.model }} --threads 1 -p 64 -n 32 -r 3
    metrics:
      # One metric for each row of the table: speed/pp64 and speed/tg32.
      speed: {runtime: llama-bench, max_regression: 10%}
