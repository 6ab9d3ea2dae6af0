"""Sharing a home with firstmate's bash scripts. Its modules lie in several layers: see pyproject.toml."""
