"""Writes a tiny Llama with random weights. It says nothing sensible, but it can be timed."""

import sys

import gguf
import numpy as np

WIDTH, HIDDEN, HEADS, BLOCKS, VOCABULARY = 256, 768, 4, 4, 1024
BLOCK = {
    "attn_norm": (WIDTH,),
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (WIDTH, WIDTH),
    "attn_v": (WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_norm": (WIDTH,),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
SHAPES = {"token_embd": (VOCABULARY, WIDTH), "output_norm": (WIDTH,)} | {
    f"blk.{block}.{name}": shape for block in range(BLOCKS) for name, shape in BLOCK.items()
}

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
writer.add_context_length(512)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(BLOCKS)
writer.add_head_count(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_vocab_size(VOCABULARY)
writer.add_tokenizer_model("no_vocab")

rng = np.random.default_rng(0)
for name, shape in SHAPES.items():
    is_norm = len(shape) == 1
    weights = np.ones(shape, "float32") if is_norm else rng.normal(0, 0.02, shape).astype("float16")
    writer.add_tensor(f"{name}.weight", weights)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
