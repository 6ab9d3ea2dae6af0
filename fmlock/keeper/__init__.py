"""The keeper's process and its jobs. lock/keeper.py starts it."""
