"""The lock files that a killed git leaves behind. Git records no holder in them, and never removes another's."""

import os

from fmlock.errors import Busy
from fmlock.git import worktrees
from fmlock.git.checkout import Checkout, top_of
from fmlock.system.machine import System

# Git holds a lock for less than this, unless it is waiting for something, and then its process can be found.
_QUICK_SECONDS = 1.0
_CLOCK_SLACK, _WAIT_SECONDS = 2.0, 10.0


def clear(system: System, checkout: Checkout, branch: str, *, since: float, only_refs: bool = False) -> None:
    """Removes the lock files left by a git that began in this checkout at `since`, and is taken to be dead.

    `branch` is the branch that it was to move, if any. Raises Busy if a living git may hold one of the locks.
    """
    files = system.files
    own = [] if only_refs else [*files.names(checkout.git_dir), "reftable/tables.list.lock"]
    paths = [os.path.join(checkout.git_dir, name) for name in own if name.endswith(".lock")]
    names = ["packed-refs.lock", "reftable/tables.list.lock"]
    if branch:
        names.append(f"refs/heads/{branch}.lock")
    shared = [os.path.join(checkout.common_dir, name) for name in names]
    for path in dict.fromkeys(paths + shared):
        roots = [each.root for each in (checkout, *(worktrees.others(system, checkout) if path in shared else ()))]
        for left in system.tries(_WAIT_SECONDS, 0.05):
            if (found := files.info(path)) is None or found.modified < since:
                break
            if (pid := _git_in(system, roots, since, found.modified)) and left <= 0:
                raise Busy(f"git (pid {pid}) may hold {path}", "Let it finish, and try again.", pid=pid)
            if not pid and abs(system.now() - found.modified) > _QUICK_SECONDS and files.info(path) == found:
                files.remove(path)
                break


def _git_in(system: System, roots: list[str], earliest: float, latest: float) -> int:
    """The pid of a running git that started in one of these checkouts between these times, or 0.

    Such a git may have made a lock after ours was killed.
    """
    table = system.processes
    gits = (each.pid for each in map(table.live_process, table.pids()) if each and each.name in ("git", "git.exe"))
    there = (pid for pid in gits if (cwd := table.cwd(pid)) and top_of(system.files, cwd) in roots)
    return next((pid for pid in there if _may_have_started(pid, earliest, latest)), 0)


def _may_have_started(pid: int, earliest: float, latest: float) -> bool:
    import psutil  # noqa: PLC0415 - slow to load

    try:
        return earliest - _CLOCK_SLACK <= psutil.Process(pid).create_time() <= latest + _CLOCK_SLACK
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)  # as in a sandbox
