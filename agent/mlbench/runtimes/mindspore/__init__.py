"""MindSpore: the profiles of its data pipeline and of Ascend cards."""
