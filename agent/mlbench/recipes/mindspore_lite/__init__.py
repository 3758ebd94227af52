"""The recipe that converts and trains models with a release of MindSpore Lite."""
