"""`check`, `acquire` and `statusline` without loading click, which calls these same functions."""

import sys

from fmlock.core.identity import Caller
from fmlock.errors import FmlockError
from fmlock.harnesses import current_caller
from fmlock.locate import locate
from fmlock.lock.home import Home
from fmlock.lock.lock import Grant, Lock
from fmlock.system import System


def check(home: Home, caller: Caller) -> Grant:
    standing = Lock(home).require(caller)
    return Grant(standing.view.pid, standing.snapshot)


def acquire(home: Home, caller: Caller, wait: float = 0.0) -> Grant:
    grant = Lock(home).acquire(caller, wait=wait)
    if grant.fresh and grant.snapshot:
        from fmlock.supervision.keeping import ensure_keeper

        ensure_keeper(home, grant.snapshot)
    return grant


def describe(home: Home, grant: Grant) -> str:
    tenure = f"tenure {grant.snapshot.tenure.generation}" if grant.snapshot else "a lock that another program wrote"
    return f"{'acquired' if grant.fresh else 'owner'}: this session owns {home.path} (pid {grant.pid}, {tenure})"


def complain(error: FmlockError) -> int:
    print(f"fmlock: {error}", file=sys.stderr)
    return error.exit_status


def run_quickly(verb: str, places: dict[str, str]) -> int:
    if verb == "statusline":
        from fmlock.cli.statusline import run_statusline

        return run_statusline(places)
    try:
        system = System()
        home = locate(system, **places)
        print(describe(home, (check if verb == "check" else acquire)(home, current_caller(system))))
    except FmlockError as error:
        return complain(error)
    except KeyboardInterrupt:
        return 130
    return 0
