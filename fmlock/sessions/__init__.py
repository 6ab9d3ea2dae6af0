"""Which session each harness process is running now."""
