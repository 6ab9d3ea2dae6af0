"""The lease that a mutating outside command holds, since it cannot check a snapshot as it writes.

While it is held nobody new may own the home. The command's processes inherit its kernel lock, so killing
the worker alone does not end it. It is bounded, so a stopped worker cannot wedge the home, and whoever finds
it abandoned or overdue ends what is left of the command before going on.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fmlock.core.values import ALIVE, DEAD, Snapshot
from fmlock.errors import FmlockError, Leased
from fmlock.lock import firstmate, presence
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock

# Time after the deadline for the command's process tree to be ended.
GRACE_SECONDS = 5.0


def mark_of(nonce: str, until: float) -> str:
    """What the command's processes must carry: see `Command`."""
    return f"{nonce}-{until!r}"


def require_none(home: Home) -> None:
    """Under the mutex."""
    system, path = home.system, home.state.lease
    lease = presence.read(system, path)
    if lease is None:
        return
    if lease.process.place.same_kernel(system.processes.place):
        left = lease.until + GRACE_SECONDS - system.monotonic()
    else:  # its clock means nothing here
        written = system.files.info(path)
        left = (written.modified if written else 0) + home.settings.network_timeout + GRACE_SECONDS - system.now()
    running = system.processes.liveness(lease.process) != DEAD
    if (left <= 0 or not running) and lease.process.place.same_pids(system.processes.place):
        # Its warden does this too, unless it was killed or stopped along with the worker.
        system.spawner.end_marked(mark_of(lease.tag, lease.until))
    locked = presence.by_kernel_lock(system, path, lease)
    if left > 0 and (locked == ALIVE or (running and locked != DEAD)):
        fact = f"busy: a mutating startup step of the last owner is still running (pid {lease.process.pid})"
        raise Leased(fact, f"It ends within {left:.0f}s; `fmlock acquire --wait` waits.", pid=lease.process.pid)
    if not running:
        home.files.remove(path)


def _drop_claim_of(home: Home, pid: int) -> None:
    """A stopped worker's claim was borrowed through its lease. With that replaced, it would shut everyone out."""
    directory = home.files.link_target(home.state.firstmate_claim)
    if directory and home.files.read_part(os.path.join(directory, "pid"), 0, 32) == f"{pid}\n".encode():
        firstmate.drop_claim(home, directory)


@contextmanager
def hold(home: Home, snapshot: Snapshot, until: float) -> Iterator[Sequence[int]]:
    """Yields the descriptors that the command must inherit, or raises Fenced or Busy. It must end by `until`."""
    system, path = home.system, home.state.lease
    # Checked and taken in one critical section, so that no new owner fits between the two.
    with Lock(home).fenced(snapshot):
        require_none(home)  # there is one lease, so the owner's own steps take turns too
        overdue = presence.read(system, path)
        held = presence.announce(system, path, snapshot.tenure.nonce, until=until)
        if overdue and home.shared_with_firstmate:
            _drop_claim_of(home, overdue.process.pid)
    claim = None
    try:
        if home.shared_with_firstmate:
            # The scripts know no lease but respect the claim. One may have slipped in before we have it.
            with home.mutex():
                claim = firstmate.take_claim(home)
            with Lock(home).fenced(snapshot):
                pass
        yield [held.descriptor] if held else []
    finally:
        try:
            with home.mutex():
                if claim:
                    firstmate.drop_claim(home, claim)
                if presence.is_mine(system, path):
                    home.files.remove(path)
        except FmlockError:
            pass  # unlocking ends the lease all the same
        if held:
            held.release()
