"""LiteRT and TensorFlow Lite."""
