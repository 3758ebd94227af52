"""Turns tokens.npz into one embedding for each sentence. Needs only numpy and onnxruntime."""

import numpy as np
import onnxruntime

tokens = dict(np.load("tokens.npz"))
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
(states,) = session.run(["last_hidden_state"], tokens)
summed = (states * tokens["attention_mask"][..., None].astype(np.float32)).sum(axis=1)
embeddings = summed / np.linalg.norm(summed, axis=1, keepdims=True)
np.save("embeddings.npy", embeddings)
print("similarity to the first sentence:", *(f"{x:.3f}" for x in embeddings[1:] @ embeddings[0]))
