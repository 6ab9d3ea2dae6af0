"""Where a repository's scratch checkout lies, outside every checkout, and what becomes of it between landings."""

import hashlib
import json
import os
import stat
import tempfile
from contextlib import suppress

from attrs import Factory, asdict, frozen

from fmlock.errors import FmlockError, StateError
from fmlock.home import ports
from fmlock.home.locate import is_within
from fmlock.system import folders
from fmlock.system.files import lineage
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder
from fmlock.worktrees.tree import ProjectCheckout, Stopped

_RECORD, _IN_USE, _LITTER = "record", "in-use", "litter-"
# Tools look for these in each folder above the one where they run.
_FOUND_FROM_BELOW = ("node_modules", ".venv", "go.work", "Cargo.toml", "pnpm-workspace.yaml", "conftest.py")
_RECORD_BYTES = 1 << 26
_ORPHAN_SECONDS, _UNUSED_SECONDS = 3600, 30 * 24 * 3600


@frozen(slots=False)
class ScratchRecord:
    """What the last landing left in the scratch checkout, so that the next can skip work."""

    repository: str  # its git folder
    checked: str = ""  # the commit that was last set up here
    commands: str = ""  # a hash of the set-ups and checks that ran on it
    has_python: bool = False
    # Its folders' times when they held nothing untracked and no way into another checkout: see changed_folders.py.
    stamps: dict[str, int] = Factory(dict)


def _stores(system: System) -> list[str]:
    """The folders in which this user's scratch checkouts may be, best first."""
    found = []
    with suppress(FmlockError):
        found.append(os.path.join(user_state_folder(system.environ), "landings"))
    with suppress(OSError):
        found.append(os.path.join(tempfile.gettempdir(), f"fmlock-landings-{_user()}"))
    return list(map(system.files.real_path, found))


def is_in_scratch(system: System, path: str) -> bool:
    """Is this resolved path in a scratch checkout?"""
    return any(is_within(path, store) for store in _stores(system))


def _user() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0


def _is_private(folder: str) -> bool:
    """Is this a real folder, and no link, that the current user owns?"""
    with suppress(OSError):
        found = os.lstat(folder)
        return stat.S_ISDIR(found.st_mode) and found.st_uid == _user()
    return False


class Scratch:
    """A folder of our own for one repository. It holds the checkout, a record, and what could not be deleted."""

    def __init__(self, system: System, folder: str) -> None:
        self._system, self._files, self.folder = system, system.files, folder
        # Compose and others name things after the folder that they run in.
        self.root = os.path.join(folder, f"fmlock-landing-{os.path.basename(folder)[:8]}")
        self._in_use = os.path.join(folder, _IN_USE)

    @classmethod
    def existing(cls, system: System, common_dir: str) -> "list[Scratch]":
        """The scratch folders that this repository already has."""
        name = _name(system, common_dir)
        places = (os.path.join(store, name) for store in filter(_is_private, _stores(system)))
        return [cls(system, each) for each in places if os.path.isdir(each)]

    @classmethod
    def of(cls, tree: ProjectCheckout) -> "Scratch":
        """The scratch folder of the tree's repository, which is made if need be. Raises Stopped."""
        system, roots = tree.system, [each.root for each in tree.every()]
        stores = [each for each in _stores(system) if not any(is_within(each, root) for root in roots)]
        for store in sorted(stores, key=_has_packages_above):
            with suppress(StateError, OSError):
                system.files.make_directory(os.path.dirname(store))
                os.makedirs(store, 0o700, exist_ok=True)  # it gets decrypted files, and those of `.worktreeinclude`
                if _is_private(store) and system.files.is_writable(store):
                    _sweep(system, store)
                    system.files.make_directory(folder := os.path.join(store, _name(system, tree.checkout.common_dir)))
                    return cls(system, folder)
        raise Stopped("there is no folder outside the project to check it in", "Set XDG_STATE_HOME to one.")

    def read(self) -> ScratchRecord | None:
        with suppress(ValueError, TypeError):
            return ScratchRecord(
                **json.loads(self._files.read(os.path.join(self.folder, _RECORD), _RECORD_BYTES) or b"")
            )
        return None

    def write(self, record: ScratchRecord) -> None:
        self._files.publish(
            os.path.join(self.folder, _RECORD), json.dumps(asdict(record, recurse=False)).encode(), durable=False
        )

    def begin(self, common_dir: str) -> None:
        """Marks the folder as in use.

        A checkout that a killed landing was using may be in any state, and is deleted.
        """
        record = self.read()
        if record is None or self._files.info(self._in_use):
            self.clear()
            record = ScratchRecord(common_dir)
            self.write(record)
        self._files.touch(os.path.join(self.folder, _RECORD))
        self._files.draft(self._in_use, b"", sync=False)

    def end(self) -> None:
        """Takes away the mark that `begin` set."""
        self._files.remove(self._in_use)

    def clear(self) -> None:
        """Deletes the checkout. Files that only root can delete, as a container leaves them, are set aside."""
        if os.path.lexists(self.root):
            self._files.rename(self.root, os.path.join(self.folder, _LITTER + self._system.nonce()))
        for path in self.litter():
            with suppress(StateError):
                folders.remove(path)

    def remove(self) -> None:
        """Deletes the whole folder, and frees its ports."""
        ports.release(self._system, os.path.join(self.root, ".git"))
        folders.remove(self.folder)

    def litter(self) -> list[str]:
        """The old checkouts that were set aside and are not deleted yet."""
        return [os.path.join(self.folder, name) for name in self._files.names(self.folder) if name.startswith(_LITTER)]


def _name(system: System, common_dir: str) -> str:
    """The name of a repository's scratch folder: a hash of its git folder's path and identity on disk.

    The path alone would not do, since two containers that share a user's folder may each have a repository at one path.
    """
    return hashlib.sha256(os.fsencode(f"{common_dir} {system.files.identity(common_dir)}")).hexdigest()[:16]


def _has_packages_above(store: str) -> bool:
    """Would tools that run in this store find another project's packages or settings in or above it?"""
    return any(os.path.lexists(os.path.join(each, name)) for each in lineage(store) for name in _FOUND_FROM_BELOW)


def _sweep(system: System, store: str) -> None:
    """Removes the scratch checkouts of repositories that are gone, or have had no landing for long."""
    for name in system.files.names(store):
        with suppress(StateError):
            scratch = Scratch(system, os.path.join(store, name))
            used = system.files.info(os.path.join(scratch.folder, _RECORD))
            unused = system.now() - used.modified if used else 0.0
            record = scratch.read() if unused > _ORPHAN_SECONDS else None
            if record and (unused > _UNUSED_SECONDS or _name(system, record.repository) != name):
                scratch.remove()
