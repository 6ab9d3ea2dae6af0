"""Git. Where a checkout is, is read from its files, since the gate cannot afford to start a process."""

import os
from collections.abc import Mapping

from fmlock.core.value import Value
from fmlock.errors import StateError
from fmlock.system.files import DIRECTORY, Files

PATH_LIMIT = 4096
_SECONDS = 30


def lineage(path: str) -> list[str]:
    """The path and then each of its ancestors."""
    paths = [path]
    while (parent := os.path.dirname(paths[-1])) != paths[-1]:
        paths.append(parent)
    return paths


def top_of(files: Files, real: str) -> str | None:
    """The top of the working tree that holds this resolved path."""
    return next((each for each in lineage(real) if files.kind(os.path.join(each, ".git"))), None)


class Checkout(Value):
    root: str
    git_dir: str
    common_dir: str  # shared by a repository's worktrees

    @classmethod
    def around(cls, files: Files, folder: str) -> "Checkout | None":
        """Raises StateError rather than take a linked worktree for a repository of its own."""

        def text(path: str) -> str:
            return os.fsdecode(files.read(path, PATH_LIMIT, follow=True) or b"").strip()

        if (root := top_of(files, files.real_path(folder))) is None:
            return None
        marker = os.path.join(root, ".git")
        try:
            label, _, target = ("gitdir:.git" if files.kind(marker) == DIRECTORY else text(marker)).partition(":")
            own = files.real_path(os.path.join(root, target.strip()))
        except (OSError, ValueError, RecursionError, StateError):
            return None
        if label != "gitdir" or not files.kind(own):
            return None
        return cls(root, own, files.real_path(os.path.join(own, text(os.path.join(own, "commondir")))))

    @property
    def is_linked(self) -> bool:
        """A submodule has a `.git` file too, but is a repository of its own."""
        return self.git_dir != self.common_dir

    @property
    def repository(self) -> str:
        """The root of the main worktree."""
        folder, name = os.path.split(self.common_dir)
        return folder if name == ".git" else self.root

    def relative(self, path: str) -> str | None:
        """Of the file that a write to `path` would change. None if that is outside."""
        real, prefix = os.path.realpath(path), os.path.join(self.root, "")
        return real.removeprefix(prefix).replace(os.sep, "/") if real.startswith(prefix) else None

    def git(self, environ: Mapping[str, str], *arguments: str) -> str | None:
        """What git prints; None if it fails or is missing."""
        import subprocess

        # Inside a git hook, these variables would point at another repository.
        env = {k: v for k, v in environ.items() if not k.startswith(("GIT_DIR", "GIT_WORK", "GIT_INDEX", "GIT_COMMON"))}
        argv = ["git", "-C", self.root, "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
        try:
            done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if done.returncode else os.fsdecode(done.stdout)
