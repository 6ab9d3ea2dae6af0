"""Changes to the user's files: all planned first, then written together."""

import codecs
import json
import os
import stat
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from attrs import define

from fmlock.errors import FmlockError, StateError
from fmlock.system.files import DRAFT_SUFFIX, Files, real_path

_LIMIT = 64 << 20
FileAction = Literal["create", "update", "remove", "unchanged"]
UNTOUCHED = "Nothing was changed."


class Unusable(FmlockError):
    """The file at `path` is not in a form that can be edited safely."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"cannot use {path}: {reason}", f"{UNTOUCHED} Correct the file and run this again.")
        self.path = path
        self.reason = reason


@define
class Edit:
    """A planned change to one file.

    `before` and `after` are None for no file. `mark` is the byte order mark, which is kept apart from the text.
    """

    path: str
    before: str | None
    after: str | None
    mark: bytes = b""
    mode: int = 0o666  # for a new file, before the umask
    is_program: bool = False  # the file gets `mode` even if it exists, since it must be executable

    @property
    def action(self) -> FileAction:
        if self.before == self.after and not (self.is_program and not os.access(self.path, os.X_OK)):
            return "unchanged"
        return "create" if self.before is None else "remove" if self.after is None else "update"


def read(files: Files, path: str) -> Edit:
    """Read a file into an Edit that changes nothing yet. Raises Unusable for UTF-16 and UTF-32."""
    data = files.read(path, _LIMIT, follow=True)
    if data is None:
        return Edit(path, None, None)
    # Not `decode_user_text`: this text is written back, and all that is not edited must keep its bytes.
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        raise Unusable(path, "it is saved as UTF-16 or UTF-32, not as UTF-8")
    mark = codecs.BOM_UTF8 if encoding == "utf-8-sig" else b""
    text = data.decode(encoding, "surrogateescape")
    return Edit(path, text, text, mark)


class FileChanges:
    """A set of planned edits, which `write` applies together."""

    def __init__(self, files: Files) -> None:
        self._files, self._edits = files, dict[str, Edit]()
        # Run before the edits. Each creates something that they rely on and that is no text file, such as a folder.
        self.preparations: list[Callable[[Files], None]] = []

    def edit(self, path: str) -> Edit:
        """The Edit of this file, read on first use. A file has one Edit, however many links lead to it."""
        real = real_path(path)
        if real not in self._edits:
            self._edits[real] = read(self._files, path)
        return self._edits[real]

    @property
    def edits(self) -> list[Edit]:
        return [edit for edit in self._edits.values() if (edit.before, edit.after) != (None, None)]

    def write(self) -> None:
        """Apply all the edits.

        Every draft is written before any is renamed, so a full disk or a closed folder changes nothing.
        """
        for prepare in self.preparations:
            prepare(self._files)
        due = {real: edit for real, edit in self._edits.items() if edit.action != "unchanged"}
        drafts, folders = dict[str, str](), list[str]()
        try:
            for real, edit in due.items():
                if edit.after is not None:
                    folders += missing_folders(real)
                    self._files.make_directory(os.path.dirname(real))
                    drafts[real] = f"{real}.fmlock-{os.getpid()}{DRAFT_SUFFIX}"
                    _draft(self._files, real, drafts[real], edit)
            for edit in due.values():
                if read(self._files, edit.path).before != edit.before:
                    raise StateError("write", edit.path, "another program changed it", f"{UNTOUCHED} Try again.")
            # Git's exclude file first: a keeper restores any file that is removed while it is still listed there.
            # Removals last: a receipt must outlast the restoring of what it holds.
            for real in sorted(due, key=lambda each: (not each.endswith("exclude"), each not in drafts)):
                if real in drafts:
                    self._files.rename(drafts[real], real)
                    del drafts[real]
                else:
                    self._files.remove(real)
        except BaseException:
            for draft in drafts.values():
                self._files.remove(draft)
            remove_if_empty(folders)
            raise


def missing_folders(path: str) -> list[str]:
    """The folders above `path` that do not exist, innermost first."""
    folder = os.path.dirname(path)
    return [] if os.path.lexists(folder) else [folder, *missing_folders(folder)]


def with_created_parents(folder: str, environ: Mapping[str, str]) -> list[str]:
    """A per-user folder of fmlock's, and its parents up to `.local`, which may have been created to hold it."""
    user, above = os.path.join(environ.get("HOME", ""), ""), os.path.dirname(folder)
    return [folder, *(each for each in (above, os.path.dirname(above)) if user and each.startswith(user))]


def remove_if_empty(folders: list[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


def _draft(files: Files, real: str, draft: str, edit: Edit) -> None:
    """Write an edit's new text to `draft`, with the mode and owner of the file that it will replace."""
    old = os.stat(real) if os.path.exists(real) and not edit.is_program else None
    data = edit.mark + (edit.after or "").encode("utf-8", "surrogateescape")
    files.draft(draft, data, sync=True, mode=0o600 if old else edit.mode)
    if old:
        if sys.platform != "win32":
            with suppress(OSError):  # matters under sudo, where it is also allowed
                os.chown(draft, old.st_uid, old.st_gid)
        with suppress(OSError):  # a file system without modes
            os.chmod(draft, stat.S_IMODE(old.st_mode))
