"""The costly look at a tensor that failed: its pattern, its picture, its worst elements."""
