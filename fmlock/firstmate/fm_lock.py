"""bin/fm-lock.sh: firstmate's messages and exit statuses, over fmlock's lock."""

import os
import sys

from fmlock.agents import current_caller
from fmlock.core.lockfiles import FREE
from fmlock.core.ownership import Decision
from fmlock.core.values import DEAD
from fmlock.errors import Damaged, FmlockError, Held, Leased, NotRegular, StateError, Unidentified
from fmlock.firstmate import layout
from fmlock.firstmate.crew import is_bystander
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.system.machine import System

_READ_ONLY = "; operate read-only until resolved"


def is_owner_itself(decision: Decision) -> bool:
    """Is the caller the owner itself, and not a delegate?

    A delegate may edit for the owner, but it must not drain firstmate's queue or be woken in the owner's place.
    """
    return decision.is_owner and not decision.is_delegate


def _status(home: Home) -> str:
    """What `fm-lock.sh status` prints after "lock: "."""
    try:
        home.files.make_directory(home.state.root)
        decision = Lock(home).judge(current_caller(home.system))
    except StateError:
        return "unreadable"
    if (view := decision.view).kind == FREE:
        return "free"
    if not view.pid:
        return "unreadable"
    if view.liveness == DEAD:
        return f"stale (pid {view.pid} dead or not a harness)"
    held = f"held by live harness pid {view.pid}"
    return f"{held}\nlock: held by this session" if is_owner_itself(decision) else held


def _message(home: Home, error: FmlockError) -> str:
    """An error in the words of firstmate's own fm-lock.sh."""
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
    """The entry point of `fmlock _fm-lock`. The calling script has set FM_HOME."""
    return run(locate(System()), "", arguments)


def run(home: Home, checkout: str, arguments: list[str]) -> int:
    """Print the lock's status or acquire it, and return the exit status.

    As in the original script, any argument but `status` acquires. `checkout` is the one whose script was run, or "".
    """
    if arguments[:1] == ["status"]:
        print(f"lock: {_status(home)}")
        return 0
    try:
        # If the script is the home's own, a person ran it on purpose, so the kind of checkout does not matter.
        is_own = home.files.real_path(checkout) == home.files.real_path(home.path)
        if is_bystander(home, "", "" if is_own else checkout):
            print(f"error: a crewmate or a gate agent does not take the fleet lock{_READ_ONLY}", file=sys.stderr)
            return 1
        lock, caller = Lock(home), current_caller(home.system)
        if checkout and not is_own and layout.has_signs(home.files, checkout):
            home.files.make_directory(os.path.join(home.path, layout.STATE, layout.APART))  # a home apart from the code
        if caller.anchor and (decision := lock.judge(caller)).is_delegate:
            raise lock.refusal(decision)
        grant = lock.acquire(caller)
    except FmlockError as error:
        print(f"error: {_message(home, error)}", file=sys.stderr)
        return 1
    print(f"lock acquired: harness pid {grant.pid}")
    return 0
