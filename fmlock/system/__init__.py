"""Processes, files and kernel locks. `machine.System` gathers them in one object."""
