"""Which version of its harness a process runs, from files alone: asking a CLI can take seconds."""

import os

from fmlock.core.codec import parse_object
from fmlock.core.identity import is_version
from fmlock.errors import StateError
from fmlock.system.files import Files

# How many folders to climb from a program, to reach the top of its package or release.
_DEPTH = 6


def version_at(files: Files, harness: str, program: str) -> str:
    """The version of a program, from its npm package or a folder named after its version. Empty if neither says."""
    path = files.real_path(program)
    for _ in range(_DEPTH):
        for label in (os.path.basename(path), _packaged_version(files, harness, os.path.dirname(path))):
            if is_version(version := label.partition("-")[0]):  # a platform may follow
                return version
        path = os.path.dirname(path)
    return ""


def _packaged_version(files: Files, harness: str, folder: str) -> str:
    """The version in the folder's package.json, or "" unless that is the harness's package."""
    try:
        package = parse_object(files.read(os.path.join(folder, "package.json"), 1 << 20, follow=True) or b"{}")
    except (StateError, ValueError):
        return ""
    return str(package.get("version")) if harness in str(package.get("name")) else ""


def numbers(version: str) -> tuple[int, ...]:
    """A dotted version as a tuple of integers, or () if it is no version."""
    return tuple(map(int, version.split("."))) if version.isascii() and is_version(version) else ()
