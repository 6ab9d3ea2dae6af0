"""Acting only while a snapshot's tenure lasts."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fmlock.core.lockfiles import LockView
from fmlock.core.values import Snapshot
from fmlock.errors import Fenced, Leased
from fmlock.home import Home, LockedHome
from fmlock.lock import firstmate, writing
from fmlock.lock.reading import read_lock


@contextmanager
def exclusive(home: Home) -> Iterator[tuple[LockedHome, Leased | None]]:
    """Excludes other fmlock processes and, where they share the state, firstmate's scripts.

    Yields the held home, and what `firstmate.claim` does.
    """
    shared = home.shared_with_firstmate  # read first: parsing settings is slow
    with home.mutex() as held, firstmate.claim(held) if shared else nullcontext() as sweep:
        yield held, sweep


@contextmanager
def fenced(home: Home, snapshot: Snapshot) -> Iterator[LockedHome]:
    """Holds the mutex, or raises Fenced."""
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
    return snapshot.matches(read_lock(home).tenured)
