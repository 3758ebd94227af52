"""PyTorch: its .pt files, and its layers as the reference for other runtimes."""
