"""Writes the example's tiny Llama with a tokenizer of single bytes, so that it can read text."""

import runpy
from pathlib import Path

import gguf


def add_bytes_as_tokens(writer, _):
    words = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    words += [f"<unused{number}>" for number in range(1024 - len(words))]
    writer.add_string("tokenizer.ggml.model", "llama")
    writer.add_token_list(words)
    writer.add_token_types([2, 3, 3, *[6] * 256, *[5] * (1024 - 259)])


gguf.GGUFWriter.add_tokenizer_model = add_bytes_as_tokens
runpy.run_path(str(Path(__file__).parents[3] / "examples/llama-bench/make_model.py"))
