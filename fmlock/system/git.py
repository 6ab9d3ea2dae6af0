"""Git. Where a checkout is, is read from its files, since the gate cannot afford to start a process."""

import os

from fmlock.core.value import Value
from fmlock.errors import FmlockError
from fmlock.system.files import DIRECTORY, Files, IfReachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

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


def _text(files: Files, *parts: str) -> str:
    return os.fsdecode(files.read(os.path.join(*parts), PATH_LIMIT, follow=True) or b"").strip()


class GitRefused(FmlockError):
    """Git failed or is missing. `fact` is its own complaint, and `hint` any command that it suggests."""


class Checkout(Value):
    root: str
    git_dir: str
    common_dir: str  # shared by a repository's worktrees

    @classmethod
    def around(cls, files: Files, folder: str) -> "Checkout | None":
        """Raises StateError rather than take a linked worktree for a repository of its own."""
        if (root := top_of(files, files.real_path(folder))) is None:
            return None
        marker = os.path.join(root, ".git")
        label = own = ""
        with IfReachable():
            pointer = "gitdir:.git" if files.kind(marker) == DIRECTORY else _text(files, marker)
            label, _, target = pointer.partition(":")
            own = files.real_path(os.path.join(root, target.strip()))
        if label != "gitdir" or not (own and files.kind(own)):
            return None
        return cls(root, own, files.real_path(os.path.join(own, _text(files, own, "commondir"))))

    @property
    def is_linked(self) -> bool:
        """A submodule has a `.git` file too, but is a repository of its own."""
        return self.git_dir != self.common_dir

    @property
    def repository(self) -> str:
        """The root of the main worktree."""
        folder, name = os.path.split(self.common_dir)
        return folder if name == ".git" else self.root

    def is_submodule(self, files: Files) -> bool:
        if self.is_linked:
            return False
        outer = top_of(files, os.path.dirname(self.root))
        if outer is None or outer == self.root:
            return False
        # One that was cloned first and added later keeps its own `.git` folder.
        listed = os.fsdecode(files.read_part(os.path.join(outer, ".gitmodules"), 0, 1 << 20) or b"")
        paths = (line.partition("=")[2].strip(' "') for line in listed.splitlines() if line.strip().startswith("path"))
        return f"{os.sep}modules{os.sep}" in self.git_dir or os.path.relpath(self.root, outer) in paths

    def linked(self, files: Files, name: str) -> "Checkout | None":
        """The worktree that the repository has on record under this name, unless its folder is gone."""
        git_dir = os.path.join(self.common_dir, "worktrees", name)
        marker = os.path.normpath(os.path.join(git_dir, _text(files, git_dir, "gitdir") or "none"))
        return (
            Checkout(files.real_path(os.path.dirname(marker)), git_dir, self.common_dir) if files.kind(marker) else None
        )

    def others(self, files: Files) -> "list[Checkout]":
        """The repository's other checkouts, the main one first. A bare repository has no main one."""
        found = [Checkout(self.repository, self.common_dir, self.common_dir)]
        found += filter(
            None, (self.linked(files, name) for name in files.names(os.path.join(self.common_dir, "worktrees")))
        )
        return [each for each in found if each.root != self.root]

    def branch(self, files: Files) -> str:
        """Empty for a detached head."""
        return _text(files, self.git_dir, "HEAD").partition("ref: refs/heads/")[2]

    def relative(self, path: str) -> str | None:
        """Of the file that a write to `path` would change. None if that is outside."""
        real, prefix = os.path.realpath(path), os.path.join(self.root, "")
        return real.removeprefix(prefix).replace(os.sep, "/") if real.startswith(prefix) else None

    def git(
        self,
        environ: "Mapping[str, str]",
        *arguments: str,
        text: str = "",
        variables: "Mapping[str, str] | None" = None,
    ) -> str:
        """What git prints, given `text` as its input. Raises GitRefused."""
        import subprocess

        # Inside a git hook, these variables would point at another repository.
        env = {k: v for k, v in environ.items() if not k.startswith(("GIT_DIR", "GIT_WORK", "GIT_INDEX", "GIT_COMMON"))}
        env |= variables or {}
        options = ["--literal-pathspecs", "--no-optional-locks", "-c", "core.fsmonitor=false"]
        argv = ["git", "-C", self.root, *options, *arguments]
        try:
            done = subprocess.run(argv, env=env, input=os.fsencode(text), capture_output=True, timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitRefused(f"git could not be run: {error}") from error
        if done.returncode:
            first, *rest = os.fsdecode(done.stderr).splitlines() or [f"exit {done.returncode}"]
            raise GitRefused(first, next((line.strip() for line in rest if line.strip().startswith("git ")), ""))
        return os.fsdecode(done.stdout)

    def status(self, environ: "Mapping[str, str]", *, untracked: bool, within: str = ".") -> list[str]:
        """Git's two letters, a space and the path, for each uncommitted change. Raises GitRefused."""
        options = "--porcelain", "-z", "--no-renames", "-uall" if untracked else "-uno"
        return list(filter(None, self.git(environ, "status", *options, "--", within).split("\0")))

    def changes(self, environ: "Mapping[str, str]", *, untracked: bool) -> list[str]:
        """Those of files: a folder is another checkout."""
        return [line for line in self.status(environ, untracked=untracked) if not line.endswith("/")]
