"""Sharing a state directory with firstmate's bash scripts: their mutex (the claim), and their `.lock-session` file.

The claim is a symlink to a private directory that holds the claimant's pid. A stale claim is removed only under a
second claim of the same kind, `.steal`, so that two processes that find it stale cannot remove each other's new claim.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fmlock.core.lockfiles import parse_lock, trusted_session
from fmlock.core.values import DEAD, Binding, parse_pid
from fmlock.errors import Busy, Leased, NotRegular, StateError, TooLarge
from fmlock.home import Home, LockedHome
from fmlock.state import pid_files
from fmlock.system.files import DIRECTORY, LINK

WAIT_SECONDS = 3.0
_STEAL = ".steal"
# The scripts treat the directory's name as opaque, so ours carry a start token, which shows a reused pid.
_STARTED = "-started-"
_NO_PID_SECONDS = 2.0  # the age at which the scripts take a claim with no pid as stale
_CLAIM_FILES = ("pid", "pid-identity", "role", "fm-home", "watcher-path")


def mirror_session(home: LockedHome, binding: Binding | None) -> None:
    """Write or remove firstmate's `.lock-session` so that it matches the binding."""
    path, wanted = home.state.firstmate_session, trusted_session(binding)
    if wanted is None:
        home.files.remove(path)
    elif _text(home, path) != wanted.decode():
        home.files.publish(path, wanted)


@contextmanager
def hold(home: LockedHome) -> Iterator[Leased | None]:
    """Hold the claim, and yield None. If firstmate's sweep has it, yield the refusal for any new owner instead."""
    lease = pid_files.read(home, home.state.lease)
    holder = _holder_pid(home, home.state.firstmate_claim)
    if lease and lease.process.pid == holder and home.system.processes.liveness(lease.process) != DEAD:
        # Our own worker keeps the scripts out already, and drops the claim only under the mutex, which we hold.
        yield None
        return
    mine = sweep = None
    try:
        mine = take(home)
    except Leased as refusal:
        sweep = refusal
    try:
        yield sweep
    finally:
        if mine:
            drop(home, mine)


def take(home: LockedHome) -> str:
    """Take the claim, and return its private directory for `drop`.

    Raises Leased if firstmate's startup worker holds the claim, or Busy if another process still does after
    WAIT_SECONDS.
    """
    path = home.state.firstmate_claim
    for _ in home.system.tries(WAIT_SECONDS, 0.02):
        if mine := _create(home, path) or _reclaim(home, path):
            return mine
        pid = _holder_pid(home, path)
        if pid and pid == _startup_worker_pid(home) and not _is_stale(home, path):
            raise Leased(f"busy: the last session's startup worker holds {path} (pid {pid})", pid=pid)
    raise Busy(f"{path} is held by " + (f"pid {pid}" if pid else "another process"), pid=pid)


def drop(home: LockedHome, mine: str) -> None:
    """Release the claim whose private directory `take` returned."""
    _drop(home, home.state.firstmate_claim, mine)


def drop_for(home: LockedHome, pid: int) -> None:
    """Remove a suspended worker's claim.

    Others can bypass it only while its lease exists, and would be shut out once the lease is gone.
    """
    directory = home.files.link_target(home.state.firstmate_claim)
    if directory and home.files.read_part(os.path.join(directory, "pid"), 0, 32) == f"{pid}\n".encode():
        drop(home, directory)


def _create(home: LockedHome, path: str, steal: str | None = None) -> str | None:
    """Try once to create the claim at `path`, and return its private directory, or None on losing.

    `steal` is our private directory of the `.steal` claim, if we hold that.
    """
    files = home.files
    physical = os.path.join(files.real_path(os.path.dirname(path)), os.path.basename(path))
    start = home.system.processes.ref(home.system.own_pid()).start
    mine = f"{physical}.owner.{home.system.nonce()}{_STARTED}{start}"
    won = False
    try:
        files.make_directory(mine)
        files.append(os.path.join(mine, "pid"), f"{home.system.own_pid()}\n".encode())
        if files.link(mine, path) and files.link_target(path) == mine:
            # Someone who is reclaiming may be about to unlink whatever is at `path`.
            won = files.info(path + _STEAL) is None or (steal is not None and files.link_target(path + _STEAL) == steal)
    finally:
        if not won:
            _drop(home, path, mine)
    return mine if won else None


def _reclaim(home: LockedHome, path: str, depth: int = 0) -> str | None:
    """Replace a stale claim at `path` with ours, under `.steal`. Returns our private directory, or None."""
    before = home.files.link_target(path), _holder_pid(home, path)
    if depth > 8 or not _is_stale(home, path):
        return None
    steal = _create(home, path + _STEAL) or _reclaim(home, path + _STEAL, depth + 1)
    if steal is None:
        return None
    try:
        unchanged = (home.files.link_target(path), _holder_pid(home, path)) == before
        if not (unchanged and _is_stale(home, path) and home.files.link_target(path + _STEAL) == steal):
            return None
        found = home.files.info(path)
        if found and found.kind == DIRECTORY:  # the scripts' older form
            _remove_directory(home, path)
        elif before[0]:
            home.files.remove(path)
            if os.path.basename(before[0]).startswith(os.path.basename(path) + ".owner."):
                _remove_directory(home, before[0])
        return _create(home, path, steal)
    finally:
        _drop(home, path + _STEAL, steal)


def _is_stale(home: Home, path: str) -> bool:
    """Is the claim's holder gone? True as well when nothing is at `path`, which lets a stale `.steal` be cleared."""
    found = home.files.info(path)
    if found is None:
        return True
    if found.kind not in (LINK, DIRECTORY):
        raise StateError("use", path, "not a firstmate claim", "It was left alone; move it away.")
    pid = _holder_pid(home, path)
    if not pid:
        return abs(home.system.now() - found.modified) >= _NO_PID_SECONDS  # the clock may have stepped back
    state, start = home.system.processes.probe(pid)
    _, ours, token = os.path.basename(home.files.link_target(path) or "").partition(_STARTED)
    reused = bool(start) and token != str(start) if ours else pid == home.system.own_pid()
    return state == DEAD or reused


def _drop(home: LockedHome, path: str, mine: str) -> None:
    """Remove the link at `path` if it points to our private directory `mine`, and remove that directory."""
    if home.files.link_target(path) == mine:
        home.files.remove(path)
    _remove_directory(home, mine)


def _remove_directory(home: Home, directory: str) -> None:
    with suppress(StateError):  # a leftover directory blocks nobody
        for name in home.files.names(directory):
            entry = os.path.join(directory, name)
            # A losing script's `ln -s` can land inside the winner's directory.
            if name in _CLAIM_FILES or home.files.link_target(entry):
                home.files.remove(entry)
        home.files.remove_directory(directory)


def _text(home: Home, path: str) -> str:
    try:
        return (home.files.read(path, 8192) or b"").decode("latin-1")
    except (NotRegular, TooLarge):
        return ""


def _holder_pid(home: Home, path: str) -> int:
    """The pid in the claim at `path`, or 0."""
    return parse_lock(_text(home, os.path.join(path, "pid")))


def _startup_worker_pid(home: Home) -> int:
    """The pid of firstmate's startup worker, or 0."""
    pids = [line[4:] for line in _text(home, home.state.firstmate_worker).splitlines() if line.startswith("pid=")]
    return parse_pid(pids[-1]) if pids else 0
