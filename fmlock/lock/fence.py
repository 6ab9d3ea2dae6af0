"""Acting only while a snapshot's tenure lasts."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fmlock.core.lockfiles import LockView
from fmlock.core.values import DEAD, EXEC, Snapshot
from fmlock.errors import Fenced, Leased
from fmlock.firstmate import claim
from fmlock.home import Home, LockedHome
from fmlock.lock import writing
from fmlock.lock.reading import read_lock


@contextmanager
def exclusive(home: Home) -> Iterator[tuple[LockedHome, Leased | None]]:
    """Hold the mutex and, where firstmate's scripts share the state, their claim too.

    Yields the held home and, if firstmate's startup worker (the sweep) has the claim, the refusal for any new owner.
    """
    shared = home.shares_state  # read first: parsing settings is slow
    with home.mutex() as held, claim.hold(held) if shared else nullcontext() as sweep:
        # The sweep never writes the lock, and no script takes the lock from a live agent. So it is safe to go on
        # without the claim only while a live agent is the owner.
        if sweep and ((view := read_lock(held)).liveness == DEAD or (view.binding and view.binding.harness == EXEC)):
            raise sweep
        yield held, sweep


@contextmanager
def fenced(home: Home, snapshot: Snapshot) -> Iterator[LockedHome]:
    """Hold the mutex for a block that may run only in the snapshot's tenure. Raises Fenced if that has ended."""
    # Taking the mutex would make the folder anew, under a `git worktree remove` that has just deleted it.
    if home.files.info(home.state.root, follow=True) is None and not lasts(home, snapshot):
        raise Fenced(snapshot, None)
    with exclusive(home) as (held, _):
        if (view := view_of(held, snapshot)).wiped:
            writing.roll_forward(held, view)
        held.verify()
        yield held


def view_of(held: LockedHome, snapshot: Snapshot) -> LockView:
    """Reads the lock, and raises Fenced unless it is the snapshot's."""
    view = read_lock(held)
    if not snapshot.matches(view.tenured):
        raise Fenced(snapshot, view.tenured)
    return view


def lasts(home: Home, snapshot: Snapshot) -> bool:
    """Is the snapshot's tenure still the current one? It takes no mutex, so the answer may be stale at once."""
    return snapshot.matches(read_lock(home).tenured)
