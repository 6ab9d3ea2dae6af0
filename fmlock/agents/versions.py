"""Which version of its harness a process runs, from files alone: asking a CLI can take seconds."""

import os

from fmlock.core.codec import parse_object
from fmlock.core.identity import is_version
from fmlock.errors import StateError
from fmlock.system.files import Files

# From a program up to the top of its package or release.
_DEPTH = 6


def version_at(files: Files, harness: str, program: str) -> str:
    """By the npm package that the program is in, or a folder that is named after its version. Empty if neither says."""
    path = files.real_path(program)
    for _ in range(_DEPTH):
        for label in (os.path.basename(path), _packaged_version(files, harness, os.path.dirname(path))):
            if is_version(version := label.partition("-")[0]):  # a platform may follow
                return version
        path = os.path.dirname(path)
    return ""


def _packaged_version(files: Files, harness: str, folder: str) -> str:
    try:
        package = parse_object(files.read(os.path.join(folder, "package.json"), 1 << 20, follow=True) or b"{}")
    except (StateError, ValueError):
        return ""
    return str(package.get("version")) if harness in str(package.get("name")) else ""


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split("."))) if version.isascii() and is_version(version) else ()
