"""bin/fm-lock.sh: firstmate's messages and exit statuses, over fmlock's lock."""

import sys

from fmlock.core.lockfiles import FREE
from fmlock.core.values import DEAD
from fmlock.errors import Damaged, FmlockError, Held, Leased, NotRegular, StateError, Unidentified
from fmlock.harnesses import current_caller
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.system import System

_READ_ONLY = "; operate read-only until resolved"


def _status(home: Home) -> str:
    try:
        home.files.make_directory(home.state.root)
        view = read_lock(home)
    except StateError:
        return "unreadable"
    if view.kind == FREE:
        return "free"
    if not view.pid:
        return "unreadable"
    return (
        f"stale (pid {view.pid} dead or not a harness)"
        if view.liveness == DEAD
        else f"held by live harness pid {view.pid}"
    )


def _message(home: Home, error: FmlockError) -> str:
    if isinstance(error, Unidentified):
        return (
            f"{error.fact}{_READ_ONLY}" if error.harness else f"cannot locate harness process in ancestry\n{error.fact}"
        )
    if isinstance(error, Held):
        return f"another live firstmate session holds the lock (pid {error.pid}){_READ_ONLY}"
    if isinstance(error, Leased):
        return (
            "the prior session's bounded startup sweep is finishing; operate read-only until it releases the fleet lock"
        )
    if isinstance(error, NotRegular):
        text = "session lock is not a regular file"
    elif isinstance(error, StateError) and error.path == home.state.root:
        text = f"cannot create session-lock state directory {home.state.root}"
    elif isinstance(error, StateError) and error.path.startswith(home.state.firstmate_session):
        text = "cannot record the session identity beside the lock"
    elif isinstance(error, Damaged) or (isinstance(error, StateError) and error.action == "read"):
        text = "session lock is unreadable"
    else:
        text = "cannot write session lock"
    return f"{text}{_READ_ONLY}\n{error}"


def main(arguments: list[str]) -> int:
    """The launcher has set FM_HOME. As in the original, any argument but `status` acquires."""
    system = System()
    home = locate(system)
    if arguments[:1] == ["status"]:
        print(f"lock: {_status(home)}")
        return 0
    try:
        grant = Lock(home).acquire(current_caller(system))
    except FmlockError as error:
        print(f"error: {_message(home, error)}", file=sys.stderr)
        return 1
    print(f"lock acquired: harness pid {grant.pid}")
    return 0
