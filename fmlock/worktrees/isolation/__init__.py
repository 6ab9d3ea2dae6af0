"""Keeping what runs in one checkout from loading another checkout's code."""
