"""Keeping this machine's registrations out of the project's history."""

import os
import re
import subprocess
from collections.abc import Mapping

from attrs import frozen

_SECONDS = 30


def _git(folder: str, environ: Mapping[str, str], *arguments: str) -> str | None:
    # Inside a git hook, these variables would point at another repository.
    environ = {name: value for name, value in environ.items() if not re.match("GIT_(DIR|WORK|INDEX|COMMON)", name)}
    argv = ["git", "-C", folder, "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(argv, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


@frozen
class Worktree:
    root: str
    git_dir: str
    common_dir: str  # shared with linked worktrees, and so is its exclude file
    environ: Mapping[str, str]

    @classmethod
    def around(cls, folder: str, environ: Mapping[str, str]) -> "Worktree | None":
        said = _git(folder, environ, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir") or ""
        paths = [os.path.realpath(os.path.join(folder, line)) for line in said.split("\n")[:-1]]
        return cls(paths[0], paths[1], paths[2], environ) if len(paths) == 3 else None

    @property
    def repository(self) -> str:
        """The root of the main worktree."""
        folder, name = os.path.split(self.common_dir)
        return folder if name == ".git" else self.root

    @property
    def exclude_file(self) -> str:
        return os.path.join(self.common_dir, "info", "exclude")

    def relative(self, path: str) -> str | None:
        """Of the file that a write to `path` would change. None if that is outside."""
        real, prefix = os.path.realpath(path), os.path.join(self.root, "")
        return real.removeprefix(prefix).replace(os.sep, "/") if real.startswith(prefix) else None

    def is_tracked(self, path: str) -> bool:
        name = self.relative(path)
        return bool(name and os.path.exists(path) and _git(self.root, self.environ, "ls-files", "--", name))

    def label(self, project: str) -> str:
        """Tells this project's lines in the exclude file from those of others, even after a move."""
        linked = "" if self.git_dir == self.common_dir else f" in worktree {os.path.basename(self.git_dir)}"
        return f"/{self.relative(project) or ''}{linked}"

    def patterns(self, paths: list[str]) -> list[str]:
        names = {name for path in paths if (name := self.relative(path))}
        return sorted("/" + re.sub(r"[\\*?\[]", r"\\\g<0>", name) for name in names)
