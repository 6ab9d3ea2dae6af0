"""A worktree for each session: making it, readying it, and removing it once its work has landed."""
