"""Which home a path is in, and whether it may be changed."""
