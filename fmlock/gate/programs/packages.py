"""Reads JavaScript packages: what their scripts run, and where they install."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from fmlock.core.codec import parse_object
from fmlock.core.text import decode_user_text
from fmlock.errors import StateError
from fmlock.gate.marks import is_dynamic, plain
from fmlock.gate.paths.path_judge import PathJudge
from fmlock.home.locate import is_within
from fmlock.system.files import DIRECTORY, lineage

_MANIFEST = "package.json"
_SIZE_LIMIT = 256 * 1024
_FOLDER_LIMIT = 300


def text_of(path_judge: PathJudge, path: str) -> str:
    """The text of a small file, or "" if it cannot be read."""
    try:
        return decode_user_text(path_judge.files.read(path, _SIZE_LIMIT, follow=True) or b"")
    except (StateError, ValueError):
        return ""


def scripts_of(path_judge: PathJudge, cwd: str, members: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The folder and scripts of the package around `cwd`, or of the workspace members that the patterns choose."""
    real = None if is_dynamic(cwd) else path_judge.resolve(plain(cwd))
    root = next((each for each in lineage(real) if _is_package(path_judge, each)), None) if real else None
    if root is None:
        return
    for folder in islice(_possible_members(path_judge, root), _FOLDER_LIMIT) if members else [root]:
        manifest = _manifest(path_judge, folder)
        name, scripts = str(manifest.get("name")), manifest.get("scripts")
        names = (name, os.path.basename(name), os.path.basename(folder), os.path.relpath(folder, root))
        if isinstance(scripts, dict) and (not members or any(_chooses(each, names) for each in members)):
            yield folder, {key: value for key, value in scripts.items() if isinstance(value, str)}


def install_folders(path_judge: PathJudge, real: str) -> list[str]:
    """The folders whose `node_modules` an install in `real` may change: its package, or its whole workspace."""
    top = path_judge.checkout_of(real)
    packages = [each for each in lineage(real) if is_within(each, top or each) and _is_package(path_judge, each)]
    if workspace := next((each for each in packages if _is_workspace(path_judge, each)), None):
        members = (
            each
            for each in islice(_possible_members(path_judge, workspace), _FOLDER_LIMIT)
            if _is_package(path_judge, each)
        )
        return list(dict.fromkeys([workspace, packages[0], *members]))
    return packages[:1] or [real]


def _is_workspace(path_judge: PathJudge, folder: str) -> bool:
    return "workspaces" in _manifest(path_judge, folder) or bool(
        path_judge.files.kind(os.path.join(folder, "pnpm-workspace.yaml"))
    )


def _chooses(pattern: str, names: tuple[str, ...]) -> bool:
    """Could a filter such as pnpm's `--filter` choose the workspace member with these names?

    A pattern that excludes, or follows dependencies or changes, may choose any member.
    """
    if is_dynamic(pattern) or any(mark in plain(pattern) for mark in ("!", "...", "[", "{")):
        return True
    return any(fnmatchcase(name, os.path.normpath(plain(pattern))) for name in names)


def _is_package(path_judge: PathJudge, folder: str) -> bool:
    return bool(path_judge.files.kind(os.path.join(folder, _MANIFEST)))


def _possible_members(path_judge: PathJudge, root: str) -> Iterator[str]:
    """Yields the folders that may be workspace members: one or two levels down, as in `web` and `apps/web`."""
    first = _folders(path_judge, root)
    yield from first
    for folder in first:
        yield from [] if _is_package(path_judge, folder) else _folders(path_judge, folder)


def _folders(path_judge: PathJudge, parent: str) -> list[str]:
    """The paths of the subfolders, except hidden ones and `node_modules`."""
    names = sorted(name for name in path_judge.names(parent) if name[0] != "." and name != "node_modules")
    paths = (os.path.join(parent, name) for name in names[:_FOLDER_LIMIT])
    return [path for path in paths if path_judge.files.kind(path) == DIRECTORY]


def _manifest(path_judge: PathJudge, folder: str) -> dict[str, object]:
    """The folder's parsed package.json, or {} if it is missing or invalid."""
    try:
        return parse_object(text_of(path_judge, os.path.join(folder, _MANIFEST)) or "{}")
    except ValueError:
        return {}
