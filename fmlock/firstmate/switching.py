"""Moving a project between a lock of its own and firstmate's, with its owner."""

import os
import shlex

from fmlock.agents import caller_at
from fmlock.core.findings import WARNING, Finding
from fmlock.core.lockfiles import LockView
from fmlock.core.values import DEAD
from fmlock.errors import Busy, FmlockError
from fmlock.firstmate import crew, layout
from fmlock.home import Home, git_clean_guard, index
from fmlock.home.state_dir import StateDir
from fmlock.install import home_folder
from fmlock.install.changes import UNTOUCHED
from fmlock.lock import keeper
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.state import backup, wakes
from fmlock.state.record import QUEUED
from fmlock.tasks import listing


def require_no_work(home: Home) -> None:
    """Raise Busy if fmlock has a task or an undelivered result here.

    After a switch, a task's runner would go on reporting to a directory that nobody reads.
    """
    running = [task.name for task in listing.unsettled(home) if task.is_own and not task.told]
    if running or any(each.state == QUEUED for each in wakes.pending(home)):
        look = shlex.join(["fmlock", "--state-dir", home.state.root, "tasks"])
        fact = f"fmlock has {f'the task {running[0]} in flight' if running else 'a result to tell'} there"
        raise Busy(fact, f"{UNTOUCHED} `{look}` lists the tasks; run this again once the owner has their results.")


def check_owner_can_move(own: Home, theirs: Home) -> list[Finding]:
    """Warn if the switch would make the owner of the project's own lock read-only.

    Raises Busy if that owner can be neither carried over nor stopped.
    """
    ours, other = read_lock(own), read_lock(theirs)
    if ours.liveness == DEAD:
        return []
    if not (ours.binding and caller_at(own.system, ours.pid, ours.binding.session).anchor):
        raise Busy(f"pid {ours.pid} holds the project, and is no session in sight", f"{UNTOUCHED} Let it end first.")
    if other.liveness == DEAD or other.pid == ours.pid:
        return []
    return [Finding(WARNING, f"pid {ours.pid}", f"it becomes read-only, since pid {other.pid} holds firstmate's lock")]


def carry_over(view: LockView, to: Home) -> None:
    """Have the live owner in `view` take the lock of `to` as well, unless another session holds that."""
    if view.binding and view.liveness != DEAD:
        try:
            Lock(to).acquire(caller_at(to.system, view.pid, view.binding.session), upgrade=True)
        except FmlockError:
            return  # the owner's next hook tells it who holds the lock


def retire(own: Home, theirs: Home) -> None:
    """Move the owner to firstmate's lock and shut the project's own lock down.

    Call it once the hooks use firstmate's.
    """
    if (view := read_lock(own)).liveness != DEAD:
        carry_over(view, theirs)
        Lock(own).force_release(view, "the project now shares firstmate's lock")
    keeper.await_end(own)
    git_clean_guard.withdraw(own)
    index.drop(own)


def clear(home: Home, *, with_ignore_file: bool) -> None:
    """Remove fmlock's files from the state directory and its berths, except those that firstmate's scripts also use."""
    for root in crew.state_folders(home):
        if not os.path.isdir((state := StateDir(root, layout=layout.BESIDE)).tasks):
            continue
        each = Home(home.path, state, home.system)
        Lock(each).hand_back()
        keeper.await_end(each)
        theirs = [state.lock, state.firstmate_worker, state.firstmate_claim]
        if not with_ignore_file:
            theirs.append(state.ignore)
        with each.mutex() as held:
            home_folder.remove_files(held, theirs)
        index.drop(each)
        backup.remove(each)
