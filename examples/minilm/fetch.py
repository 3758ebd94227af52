"""Fetches MiniLM from the model hub, and tokenizes a few sentences for it.

With --cache-only it fills the hub's cache and writes nothing, for a later run without a network.
"""

import shutil
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
SENTENCES = [
    "The phone runs the model.",
    "A model is running on a mobile device.",
    "Soup tastes better on the second day.",
]

model, vocabulary = (
    hf_hub_download(REPOSITORY, file, revision=REVISION)
    for file in ("onnx/model.onnx", "tokenizer.json")
)
if sys.argv[1:] != ["--cache-only"]:
    shutil.copyfile(model, "model.onnx")
    tokenizer = Tokenizer.from_file(vocabulary)
    if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on
        tokenizer = tokenizer.compile()
    encoded = tokenizer.encode_batch(SENTENCES)
    longest = max(sum(one.attention_mask) for one in encoded)  # tokenizer.json pads to 128
    np.savez(
        "tokens.npz",
        input_ids=[one.ids[:longest] for one in encoded],
        attention_mask=[one.attention_mask[:longest] for one in encoded],
        token_type_ids=[one.type_ids[:longest] for one in encoded],
    )
