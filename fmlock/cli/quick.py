"""`check`, `acquire` and `statusline` without loading click, which calls these same functions."""

import sys

from fmlock.agents import current_caller
from fmlock.cli import statusline
from fmlock.core.identity import Caller
from fmlock.core.ownership import Acquisition
from fmlock.core.text import harmless
from fmlock.errors import FmlockError
from fmlock.fastpath.payload import Input
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock import arrival
from fmlock.lock.lock import Lock
from fmlock.system.machine import System


def check(home: Home, caller: Caller) -> Acquisition:
    """The caller's existing ownership, as a grant. Raises if the caller is not the owner."""
    decision = Lock(home).require(caller)
    return Acquisition(decision.view.pid, decision.snapshot)


def describe(home: Home, grant: Acquisition) -> str:
    """The line that tells a session that it owns the project."""
    foreign = "" if grant.snapshot else ", a lock that another program wrote"
    return f"{'acquired' if grant.fresh else 'owner'}: this session owns {home.path} (pid {grant.pid}{foreign})"


def news(home: Home, grant: Acquisition) -> str:
    """Deliver the hand-over report to a session that has just got the project, and return its text, if any."""
    if not (grant.fresh and grant.snapshot):
        return ""
    try:
        return found.report or found.summary if (found := arrival.tell(home, grant.snapshot)) else ""
    except FmlockError:
        return ""  # the session's next hook delivers the report


def print_error(error: FmlockError) -> int:
    """Print the error on standard error, and return its exit status."""
    print(harmless(f"fmlock: {error}"), file=sys.stderr)
    return error.exit_status


def run_without_click(verb: str, places: dict[str, str], system: System | None, stdin: Input) -> int:
    """Run `check`, `acquire` or `statusline`, and return the exit status."""
    system = system or System()
    if verb == "statusline":
        return statusline.run_statusline(places, system, stdin)
    try:
        home = locate(system, places)
        caller = current_caller(system)
        grant = check(home, caller) if verb == "check" else Lock(home).acquire(caller)
        print(f"{describe(home, grant)}\n{news(home, grant)}".strip())
    except FmlockError as error:
        return print_error(error)
    except KeyboardInterrupt:
        return 130
    return 0
