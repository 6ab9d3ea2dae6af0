"""Finding the checkout that a folder is in.

Every hook needs this and cannot afford a process, so it is read from git's pointer files.

The files are `.git`, `commondir` and `gitdir`, which gitrepository-layout(5) describes and no ref format changes.
"""

import os
import re

from attrs import frozen

from fmlock.system.files import DIRECTORY, PATH_LIMIT, Files, IfReachable, lineage, real_path


def top_of(files: Files, real: str) -> str | None:
    """The top of the working tree that holds this resolved path."""
    return next((each for each in lineage(real) if files.kind(os.path.join(each, ".git"))), None)


def line_in(files: Files, *parts: str) -> str:
    """The text of one of git's one-line files. Empty if there is none."""
    return os.fsdecode(files.read(os.path.join(*parts), PATH_LIMIT, follow=True) or b"").strip()


def as_pattern(path: str) -> str:
    """The line of an ignore file that matches this path from the checkout's top, and no other."""
    escaped = re.sub(r"[\\*?[]| \Z", r"\\\g<0>", path)  # git drops a space at the end of a line
    return "/" + re.sub(r"\n|\r\Z", "?", escaped)  # a line break has no escape


@frozen(slots=False)
class Checkout:
    """The three paths of a git working tree: its top, its own git folder, and the repository's git folder."""

    root: str
    git_dir: str
    common_dir: str  # shared by a repository's worktrees

    @classmethod
    def around(cls, files: Files, folder: str) -> "Checkout | None":
        """The checkout that holds this folder, if any.

        Raises StateError rather than take a linked worktree for a repository of its own.
        """
        root = top_of(files, files.real_path(folder))
        return None if root is None else cls.at(files, root)

    @classmethod
    def at(cls, files: Files, root: str) -> "Checkout | None":
        """The checkout whose top is this resolved path, if there is one."""
        marker = os.path.join(root, ".git")
        label = own = ""
        with IfReachable():
            pointer = "gitdir:.git" if files.kind(marker) == DIRECTORY else line_in(files, marker)
            label, _, target = pointer.partition(":")
            own = files.real_path(os.path.join(root, target.strip()))
        if label != "gitdir" or not (own and files.kind(own)):
            return None
        return cls(root, own, files.real_path(os.path.join(own, line_in(files, own, "commondir"))))

    @property
    def is_linked(self) -> bool:
        """Is this a linked worktree? A submodule has a `.git` file too, but is a repository of its own."""
        return self.git_dir != self.common_dir

    @property
    def exclude_file(self) -> str:
        return os.path.join(self.common_dir, "info", "exclude")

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

    def record_names(self, files: Files) -> list[str]:
        """The names of git's worktree records, which are the folders in `<common_dir>/worktrees`."""
        return sorted(files.names(os.path.join(self.common_dir, "worktrees")))

    def on_record(self, files: Files, name: str) -> "Checkout":
        """The worktree that git's record `name` describes, whatever has become of its folder.

        Its root is empty if git has yet to write the path.
        """
        git_dir = os.path.join(self.common_dir, "worktrees", name)
        marker = line_in(files, git_dir, "gitdir")
        root = marker and files.real_path(os.path.dirname(os.path.normpath(os.path.join(git_dir, marker))))
        return Checkout(root, git_dir, self.common_dir)

    def linked(self, files: Files, name: str) -> "Checkout | None":
        """The worktree of git's record `name`, if its folder points back to the record.

        In a copy of a repository, the records lead to the original's worktrees.
        """
        recorded = self.on_record(files, name)
        return recorded if recorded.root and Checkout.at(files, recorded.root) == recorded else None

    def all_linked(self, files: Files) -> "list[Checkout]":
        """The repository's linked worktrees whose folders point back to it."""
        return [found for name in self.record_names(files) if (found := self.linked(files, name))]

    def relative(self, path: str) -> str | None:
        """The path, from the checkout's top, of the file that a write to `path` would change. None if outside."""
        real, prefix = real_path(path), os.path.join(self.root, "")
        return real.removeprefix(prefix).replace(os.sep, "/") if real.startswith(prefix) else None
