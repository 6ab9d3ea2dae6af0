"""Reading a project's tracked files, which are all that a fresh checkout has. An unreadable file counts as empty."""

import json
import os
import posixpath
import re
import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from fmlock.core.text import decode_user_text
from fmlock.errors import GitRefused
from fmlock.git.repository import SUBMODULE_MODE, Git

_TEXT_BYTES = 1 << 20
# Folders whose manifests and tests are not the project's own.
ASIDE = re.compile(
    r"(^|/)(\.[^/]+|node_modules|vendor|third[_-]?party|external|site-packages|_*fixtures?_*|testdata|templates?"
    r"|docs?|examples?|samples?|demos?)/"
)


def table(value: object, *keys: str) -> dict[str, object]:
    """The table under these keys. Empty if anything else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """The strings of a list, or the one string."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def concerns(path: str, folder: str) -> bool:
    """Whether the file is within the project's folder, or directly in a folder above it, where tools look too.

    Both paths are relative to the checkout's top.
    """
    project, holder = (posixpath.join("/", each, "") for each in (folder, posixpath.dirname(path)))
    return holder.startswith(project) or project.startswith(holder)


class Sources:
    """The tracked files of one checkout. The keys of `used` are the files that a proposal is based on."""

    def __init__(self, git: Git) -> None:
        self.git, self.used = git, dict[str, None]()
        rows = [row.partition("\t") for row in git.rows("ls-files", "-z", "--stage")]
        self.paths = {path for _, _, path in rows}
        self.in_order = sorted(self.paths)
        self.submodules = [path for facts, _, path in rows if facts.startswith(SUBMODULE_MODE)]


class Folder:
    """One folder of a checkout. `path` is from its top, and is empty for the top itself."""

    def __init__(self, sources: Sources, path: str) -> None:
        self.sources, self.path = sources, path
        self.full_path = os.path.join(sources.git.checkout.root, path)

    def at(self, name: str) -> "Folder":
        """The folder at this path, relative to this folder."""
        return Folder(self.sources, self.path_of(name))

    def path_of(self, name: str) -> str:
        """The path of `name` in this folder, relative to the checkout's top."""
        path = posixpath.normpath(posixpath.join(self.path, name))
        return "" if path == "." else path

    def way_to(self, other: "Folder") -> str:
        """The relative path from this folder to `other`."""
        return posixpath.relpath(f"/{other.path}", f"/{self.path}")

    @property
    def above(self) -> "list[Folder]":
        """The folders above this one, nearest first, up to the checkout's top."""
        return [self.at(".."), *self.at("..").above] if self.path else []

    @cached_property
    def files(self) -> list[str]:
        """The tracked files in and below this folder, as paths relative to it."""
        every = self.sources.in_order
        if not self.path:
            return every
        start, end = (bisect_left(every, self.path + after) for after in "/0")  # "0" sorts right after "/"
        return [path[len(self.path) + 1 :] for path in every[start:end]]

    def matching(self, pattern: str) -> list[str]:
        """The files whose relative path matches this regular expression, except those in `ASIDE` folders."""
        return [path for path in filter(re.compile(pattern).search, self.files) if not ASIDE.search(path)]

    def has(self, *names: str) -> bool:
        """Whether any of these files is tracked."""
        return any(self.path_of(name) in self.sources.paths for name in names)

    def use(self, *names: str) -> None:
        """Record those of these files that are tracked as sources of the proposal."""
        self.sources.used |= dict.fromkeys(self.path_of(name) for name in names if self.has(name))

    def ignores(self, name: str) -> bool:
        return bool(self.sources.git.ignored([self.path_of(name)]))

    def latest(self, names: Sequence[str]) -> str:
        """Which of these files was committed last. The first name if git cannot tell."""
        changed = []
        if len(names) > 1:
            with suppress(GitRefused):  # there is no commit yet
                options = ("-1", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature")
                changed = self.sources.git.rows("log", *options, "--", *map(self.path_of, names))
        return next((name for name in names if self.path_of(name) in changed), names[0])

    def text(self, name: str) -> str:
        """The start of a tracked file. Empty if it is untracked or cannot be read."""
        path = os.path.join(self.full_path, name)
        with suppress(OSError):
            if self.has(name) and os.path.isfile(path):
                with open(path, "rb") as file:
                    return decode_user_text(file.read(_TEXT_BYTES), "replace")
        return ""

    def data(self, name: str) -> dict[str, object] | None:
        """A JSON or TOML file's content. None if it is missing or malformed."""
        with suppress(ValueError, RecursionError):
            found = (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name))
            if self.has(name) and isinstance(found, dict):
                return found
        return None
