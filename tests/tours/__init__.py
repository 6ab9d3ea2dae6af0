"""One tour of `worktree`, `land` and `--prune`, on small projects that use real tools: `bin/test --tours -m tour`.

`tools` installs two versions of git and uv, `projects` has the projects and the repository layouts, and `trip` is a
user at a terminal in one of them. To cover another tool or layout, add an entry to `projects.PROJECTS`.
"""
