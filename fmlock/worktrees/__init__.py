"""A worktree for each session: making it, landing its commits, and removing it."""
