"""The files of any revision, got without touching the user's work tree, index or branches."""
