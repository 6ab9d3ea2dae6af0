"""The keeper's part in recovering from a cleaning: it brings back the state directory and the hooks' files."""

import os
from contextlib import suppress

from fmlock.core.registration import BLOCK_END, BLOCK_START, is_ours
from fmlock.core.values import DEAD, Process, Snapshot
from fmlock.errors import FmlockError, GitRefused
from fmlock.git.checkout import Checkout
from fmlock.git.repository import Git
from fmlock.home import FOLDER, Home, git_clean_guard
from fmlock.home.locate import is_within
from fmlock.lock.lock import Lock
from fmlock.lock.reading import KEEPER, read_lock
from fmlock.state import activity, hook_log, store
from fmlock.tasks.watch_state import call_watcher

# Long enough for a deleting program to be seen, and shorter than an agent takes to drop hooks whose file has gone.
QUIET_SECONDS = 0.15
_DELETING_SECONDS = 120.0
_FILE_BYTES = 1 << 20
_UNINSTALL_HINT = "`fmlock init --uninstall --force` takes fmlock out for good."


def await_quiet(home: Home) -> None:
    """Wait until nothing is deleting in the home.

    A file that is made under `rm -r` or `git worktree remove` makes that command fail.
    """
    system, before = home.system, None
    deleters = [
        each.ref(system.processes.place)
        for each in map(system.processes.live_process, system.processes.pids())
        if each and _may_be_deleting(home, each)
    ]
    for _ in system.tries(_DELETING_SECONDS, QUIET_SECONDS):
        with suppress(FmlockError):
            now = home.files.info(home.path)
            if now == before and all(system.processes.liveness(each) != "alive" for each in deleters):
                return
            before = now


def _may_be_deleting(home: Home, process: Process) -> bool:
    """Could this process be removing the home, or one of the hidden folders in it?"""
    name, words = process.name, process.argv[1:]
    sweeps = name in ("git", "find") and not {"remove", "clean", "stash", "-delete"}.isdisjoint(words)
    if not (name == "rm" or (sweeps and {"show", "list"}.isdisjoint(words))):
        return False
    here, cwd = home.files.real_path(home.path), home.system.processes.cwd(process.pid)
    paths = [home.files.real_path(os.path.join(cwd or here, word)) for word in words if word[:1] != "-"]
    if sweeps and (is_within(cwd or here, here) or is_within(here, cwd) or "remove" in words):
        return True
    return any(is_within(here, path) or path.startswith(os.path.join(here, ".")) for path in paths)


def recover_state(home: Home, snapshot: Snapshot) -> None:
    """Restore the deleted state directory, and start the keeper that replaces this one."""
    with suppress(FmlockError):
        if Lock(home).lasts(snapshot):
            Lock(home).recover()
            Lock(home).restore_keeper(snapshot)
            _log(home, f"put back {FOLDER}/state, which was deleted. {_UNINSTALL_HINT}")
            call_watcher(home)


def _log(home: Home, what: str) -> None:
    hook_log.write(home, KEEPER, what)


def ignore_files(home: Home) -> list[str]:
    """The ignore files that decide whether git sees the state directory. Empty on an error."""
    with suppress(FmlockError, ValueError):
        return git_clean_guard.deciding_files(home)
    return []


def remove_clean_guard_if_in_the_way(home: Home) -> None:
    """Remove the `git clean` guard as soon as it would make `git add` fail: see home/git_clean_guard.py."""
    with suppress(FmlockError, ValueError):
        if git_clean_guard.is_in_gits_way(home):
            git_clean_guard.withdraw(home)


def remove_clean_guard_if_unused(home: Home) -> None:
    """Remove the `git clean` guard at the end of a tenure, unless there is a result or a note to keep for the next."""
    with suppress(FmlockError):
        if git_clean_guard.exists(home) and read_lock(home).liveness == DEAD:
            if not (activity.any_work(home) or store.read(home).handoffs):
                git_clean_guard.withdraw(home)
            if read_lock(home).liveness != DEAD:  # a new owner saw the guard in place just before we removed it
                git_clean_guard.provide(home)


class Registrations:
    """In-memory copies of the files that `init` hid from git, which `git clean -x` deletes too."""

    def __init__(self) -> None:
        self._copies: dict[str, tuple[bytes, int]] = {}  # by their path in the checkout
        self._seen: dict[str, float] = {}  # when each was last there

    def look(self, home: Home) -> list[str]:
        """Refresh the copies, and restore any file that was deleted.

        Returns the files to watch. While one of those does not exist, the caller should poll.
        """
        with suppress(FmlockError, OSError, ValueError):
            root, names = _excluded_files(home)
            if any(not os.path.lexists(os.path.join(root, name)) for name in self._copies.keys() & names):
                await_quiet(home)
                root, names = _excluded_files(home)  # `init --uninstall` may be what took them
            self._copies = {name: copy for name in names if (copy := self._keep(home, root, name))}
            return [os.path.join(root, name) for name in self._copies]
        return []

    def _keep(self, home: Home, root: str, name: str) -> tuple[bytes, int] | None:
        """Return the content and mode to remember for one file. Restore the file if it was deleted and not stashed."""
        path, copy = os.path.join(root, name), self._copies.get(name)
        if os.path.lexists(path):
            if copy and name not in self._seen:
                _log(home, f"{name} is back")
            self._seen[name] = home.system.now()
            data = home.files.read(path, _FILE_BYTES, follow=True) or b""
            return (data, os.stat(path).st_mode & 0o777) if is_ours(os.fsdecode(data)) else None if data else copy
        if not (copy and home.files.kind(home.path) and name in self._seen):
            return copy
        if _is_stashed(home, name, self._seen[name]):  # git would refuse to pop the stash over a restored file
            _log(home, f"{name} is in a stash, so new sessions are not guarded. `git stash pop` brings it back.")
            del self._seen[name]
        else:
            home.files.make_directory(os.path.dirname(path))
            home.files.draft(path + ".fmlock.tmp", copy[0], sync=False, mode=copy[1])
            home.files.rename(path + ".fmlock.tmp", path)
            _log(home, f"put back {name}, which was deleted. {_UNINSTALL_HINT}")
        return copy


def _excluded_files(home: Home) -> tuple[str, set[str]]:
    """The checkout's root, and the paths that fmlock's blocks in git's exclude file list."""
    if (checkout := Checkout.around(home.files, home.path)) is None:
        return home.path, set()
    text = os.fsdecode(home.files.read(checkout.exclude_file, _FILE_BYTES, follow=True) or b"")
    blocks = [part.partition(BLOCK_END)[0] for part in text.split(BLOCK_START)[1:]]
    return checkout.root, {
        line[1:].replace("\\", "")
        for block in blocks
        for line in block.splitlines()[1:]
        if line[:1] == "/" and ".." not in line
    }


def _is_stashed(home: Home, name: str, since: float) -> bool:
    """Is the file among the untracked files of a stash made at about `since` or later?"""
    if (checkout := Checkout.around(home.files, home.path)) is None:
        return False
    git = Git(checkout, home.system.environ)
    try:
        stashes = git.run("log", "-g", "-20", "--format=%ct %P", "refs/stash", "--").splitlines()
        trees = [words[3] for words in map(str.split, stashes) if words[3:] and int(words[0]) >= since - 2]
        return any(git.run("ls-tree", tree, "--", name) for tree in trees)
    except GitRefused:
        return False
