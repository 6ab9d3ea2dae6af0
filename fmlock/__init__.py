"""One acting AI agent session per project."""
