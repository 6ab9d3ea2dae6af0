"""Judging one simple command: which paths its program writes, given its arguments."""
