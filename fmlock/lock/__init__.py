"""The lock on a home, and the files that it lives in."""
