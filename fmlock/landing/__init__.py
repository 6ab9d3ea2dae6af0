"""`fmlock land`: checking a worktree's commits on top of their target in a scratch checkout, and moving the target."""
