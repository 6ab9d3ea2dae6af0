"""Saving a checkout's uncommitted work, and bringing it back."""
