"""A home: the directory that one session owns, with its state, its settings and the machine it is on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from attrs import evolve

from fmlock.errors import Busy, StateError
from fmlock.firstmate import layout
from fmlock.git.worktrees import same_folder_in_main
from fmlock.home import copies
from fmlock.home.mutex import hold
from fmlock.home.state_dir import StateDir
from fmlock.settings import load
from fmlock.settings.values import Settings
from fmlock.system.files import DIRECTORY
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.machine import System

if TYPE_CHECKING:
    from fmlock.state.record import Record

FOLDER = ".fmlock"
SETTINGS_FILE = os.path.join(FOLDER, "config.toml")
OWN_STATE = os.path.join(FOLDER, "state")


class Home:
    """A directory that one session can own, with its state directory, its settings and the `System` to reach them."""

    def __init__(self, path: str, state: StateDir, system: System) -> None:
        if not state.layout.is_beside and layout.has_signs(system.files, path):
            is_link = state.root == os.path.join(path, OWN_STATE)
            root = os.path.join(path, layout.STATE) if is_link else state.root
            state = StateDir(root, layout=evolve(state.layout, is_beside=True))
        self.path, self.state, self.layout = path, state, state.layout
        self.system, self.files = system, system.files
        self._settings: list[Settings] = []  # shared with each LockedHome

    @property
    def main(self) -> str:
        """This home's folder in the project's main checkout, which is its own unless it is a linked worktree."""
        return same_folder_in_main(self.system, self.path)

    @property
    def settings_file(self) -> str:
        """The path of the config.toml that applies: a worktree's own if it has one, and else the main checkout's."""
        own = os.path.join(self.path, SETTINGS_FILE)
        if self.files.kind(own) or not self.files.kind(os.path.join(main := self.main, FOLDER)):
            return own
        return os.path.join(main, SETTINGS_FILE)

    @property
    def settings(self) -> Settings:
        """The home's settings, read once, on first use."""
        if not self._settings:
            self._settings.append(load(self.files, self.settings_file))
        return self._settings[0]

    @property
    def is_copy(self) -> bool:
        """Is this a copy of a home, whose live state is the original's?"""
        return copies.is_copy(self.system, self.state)

    def with_fresh_settings(self, settings: Settings | None = None) -> "Home":
        """The same home with its settings unread, for a process that outlives an edit, or with `settings` instead."""
        home = Home(self.path, self.state, self.system)
        home._settings += [settings] if settings else []
        return home

    def moved_to(self, folder: str) -> "Home":
        """This home at `folder`, the present working directory of a process that entered it before a possible rename.

        The root folder is ignored: a worker is started there if its home's folder is missing.
        """
        if folder in ("", os.sep, self.path) or self.files.real_path(self.path) == folder:
            return self
        root = self.state.root
        if root.startswith(os.path.join(self.path, "")):
            root = folder + root.removeprefix(self.path)
        return Home(folder, StateDir(root, layout=self.layout), self.system)

    def enter(self) -> None:
        """Note that this worker's working directory is the home, so that `followed` can find it after a rename.

        The worker was started in the home, whose name may have changed since.
        """
        self.system.enter(os.curdir)

    def followed(self) -> "Home":
        """This home at its present path, in case it was renamed. For a worker that has called `enter`."""
        return self.moved_to(self.system.entered())

    @property
    def shares_state(self) -> bool:
        """Do firstmate's scripts use the state directory too? This may parse the settings, which is slow."""
        return self.layout.is_shared or self.settings.firstmate

    def ring_doorbell(self) -> None:
        """Rewrite the file that a harness watches, to fire auto-arm in an idle session.

        Auto-arm then makes its usual checks.
        """
        self.files.overwrite(self.state.doorbell, f"{self.system.nonce()}\n".encode())

    def make_root(self) -> None:
        """Makes the state directory, if it is missing."""
        found = self.files.info(self.state.root, follow=True)
        if found is None or found.kind != DIRECTORY:
            # A late hook or worker must not bring back the folder of a worktree that was removed.
            if not (self.layout.is_named or self.path == self.state.root or self.files.kind(self.path)):
                raise StateError("use", self.path, "it no longer exists", "Change to another folder.")
            if is_own := (above := os.path.dirname(self.state.root)) == os.path.join(self.path, FOLDER):
                self.files.make_directory(above, parents=False)
            self.files.make_directory(self.state.root, parents=not is_own)
            # A clone can bring `.fmlock/` without anyone running `init`, and state must never be committed.
            with suppress(StateError):
                self.files.draft(self.state.ignore, b"*\n", sync=False)
        if self.layout.is_beside:
            self.files.make_directory(self.state.tasks, parents=False)

    @contextmanager
    def mutex(self) -> "Iterator[LockedHome]":
        """Hold the mutex, which covers every change to the state directory. It is not re-entrant.

        If the home is a copy, the live state that was copied from the original is cleared first.
        """
        self.make_root()
        with hold(self.system, self.state.mutex) as lock:
            held = LockedHome(self, lock)
            with self.files.checking_changes(held.check_change):
                if copies.is_copy(self.system, self.state):
                    copies.clear_live_state(held.files, self.state)
                yield held

    def as_arguments(self) -> list[str]:
        """The arguments from which a background process can open this same home, with `from_arguments`."""
        return [self.path, self.state.root, "firstmate" if self.layout.is_named else "own"]

    @staticmethod
    def from_arguments(arguments: list[str], system: System) -> "Home":
        path, root, origin = arguments[:3]
        return Home(path, StateDir(root, layout=layout.NAMED if origin == "firstmate" else layout.ALONE), system)


class LockedHome(Home):
    """The held mutex, together with its home. A function that needs the mutex takes this in place of the home."""

    def __init__(self, home: Home, lock: HeldLock) -> None:
        vars(self).update(vars(home))
        self._lock = lock
        # state/store.py keeps track of its transactions in these two.
        self.changing: Record | None = None
        self.has_had_transaction = False

    def check_change(self, path: str) -> None:
        """Refuse a change in the state directory once the mutex's file was deleted. Called before every write.

        Another process may hold the new mutex by then, and a task's name may belong to another run.
        """
        if path.startswith(os.path.join(self.state.root, "")) and not self.still_holds():
            raise StateError("change", path, "its folder was deleted or moved meanwhile", "Try again.")

    def still_holds(self) -> bool:
        """Is the locked file still the mutex? Once deleted it excludes nobody, even if a new file has its name."""
        return self._lock.guards(self.state.mutex)

    def verify(self) -> None:
        """Raise Busy unless `still_holds`. Call it just before committing."""
        if not self.still_holds():
            raise Busy(f"{self.state.mutex} was removed or replaced while it was held")
