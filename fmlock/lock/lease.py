"""The lease that a mutating outside command holds, since it cannot check a snapshot as it writes.

While it is held nobody new may own the home. The command's processes inherit its kernel lock, so killing
the worker alone does not end it. It is bounded, so a stopped worker cannot wedge the home, and whoever finds
it abandoned or overdue ends what is left of the command before going on.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fmlock.core.values import ALIVE, DEAD, Snapshot
from fmlock.errors import FmlockError, Leased
from fmlock.firstmate import claim
from fmlock.home import Home, LockedHome
from fmlock.lock.fence import fenced
from fmlock.state import pid_files


def mark_of(nonce: str, until: float) -> str:
    """The mark that a leased command's processes carry, by which they can be found and ended. See `Command`."""
    return f"{nonce}-{until!r}"


def require_none(home: LockedHome) -> None:
    """Raise Leased if a lease is still in force.

    If the lease is overdue or its worker is dead, first end what is left of its command. A dead worker's lease file is
    removed once the lease has ended.
    """
    system, path = home.system, home.state.lease
    lease = pid_files.read(home, path)
    if lease is None:
        return
    if lease.process.place.same_kernel(system.processes.place):
        left = lease.until - system.monotonic()
    else:  # `until` is on another kernel's monotonic clock, so go by the file's time
        written = system.files.info(path)
        left = (written.modified if written else 0) + home.settings.network_timeout - system.now()
    left += system.timeouts.lease_grace
    running = system.processes.liveness(lease.process) != DEAD
    if (left <= 0 or not running) and lease.process.place.same_pids(system.processes.place):
        # The command's supervisor does this too, unless it was killed or stopped along with the worker.
        system.spawner.end_marked(mark_of(lease.tag, lease.until))
    locked = pid_files.by_kernel_lock(home, path, lease)
    if left > 0 and (locked == ALIVE or (running and locked != DEAD)):
        fact = f"busy: a mutating startup step of the last owner is still running (pid {lease.process.pid})"
        raise Leased(fact, f"It ends within {left:.0f}s; `fmlock acquire --wait` waits.", pid=lease.process.pid)
    if not running:
        home.files.remove(path)


@contextmanager
def hold(home: Home, snapshot: Snapshot, until: float) -> Iterator[Sequence[int]]:
    """Hold the lease for a command that must end by `until`, on the monotonic clock.

    Yields the descriptors that the command must inherit. Raises Fenced or Busy.
    """
    path, claimed = home.state.lease, None
    # Checked and taken in one critical section, so that no new owner fits between the two.
    with fenced(home, snapshot) as held:
        require_none(held)  # there is one lease, so the owner's own steps take turns too
        overdue = pid_files.read(held, path)
        lease = pid_files.announce(held, path, snapshot.tenure.nonce, until=until)
        if overdue and home.shares_state:
            claim.drop_for(held, overdue.process.pid)
    try:
        if home.shares_state:
            # Firstmate's scripts ignore the lease but respect their claim. A script may have taken the lock before
            # we get the claim, so check the tenure again.
            with home.mutex() as held:
                claimed = claim.take(held)
            with fenced(home, snapshot):
                pass
        yield [lease.descriptor] if lease else []
    finally:
        with suppress(FmlockError), home.mutex() as held:  # unlocking ends the lease all the same
            if claimed:
                claim.drop(held, claimed)
            if pid_files.is_mine(held, path):
                held.files.remove(path)
        if lease:
            lease.release()
