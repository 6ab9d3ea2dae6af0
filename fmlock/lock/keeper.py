"""Starting a tenure's keeper (see keeper/process.py), and waiting for it to exit."""

import signal
from collections.abc import Sequence
from contextlib import suppress

from fmlock.core.values import ALIVE, SUSPENDED, Binding, ProcessRef, Snapshot
from fmlock.errors import FmlockError
from fmlock.home import Home, LockedHome, index
from fmlock.lock.reading import KEEPER, needs_keeper, running_keeper
from fmlock.state import hook_log, pid_files

_END_SECONDS = 10.0


def vouch(home: LockedHome, owner: Binding) -> None:
    """Write the owner and its keeper to the index, so that the tenure survives a deletion of the state directory."""
    keeper = pid_files.read(home, home.state.keeper)
    # If the pid file was just deleted, keep the keeper that the index lists: that entry alone preserves the tenure.
    is_known = keeper and keeper.tag == owner.tenure.nonce
    index.record_holder(home, owner, keeper.process if keeper and is_known else index.keeper_of(home, owner))


def start(home: LockedHome, snapshot: Snapshot) -> None:
    """Start the tenure's keeper, if it has none or an outdated one.

    Never raises: without a keeper the lock still holds, and other namespaces read it as unknown.
    """
    arguments = [index.KEEPER_VERB, *home.as_arguments(), snapshot.to_json()]
    started: list[int] = []

    def detach(keep: Sequence[int]) -> int:
        words = [*arguments, *map(str, keep)]
        started.append(home.system.spawner.detach(words, keep=keep, folder=home.path, says_ready=True))
        return started[0]

    try:
        if needs_keeper(home, snapshot):
            # A killed keeper's file says "dead" to other namespaces, so it goes even if the rest fails.
            # An outdated keeper's stays until the rename, so that the owner is never without one.
            if (outdated := running_keeper(home, snapshot)) is None:
                home.files.remove(home.state.keeper)
            pid_files.announce(home, home.state.keeper, snapshot.tenure.nonce, start=detach)
            # Taken from the process, since its pid file may be deleted at once.
            index.record_holder(home, snapshot, home.system.processes.ref(started[0]))
            if outdated:
                _dismiss(home, outdated.process)
    except FmlockError as error:
        hook_log.write(home, KEEPER, f"could not start: {error}")


def _dismiss(home: Home, keeper: ProcessRef) -> None:
    """End a keeper that has been replaced. On Windows it would not notice by itself."""
    if home.system.processes.liveness(keeper) in (ALIVE, SUSPENDED):
        with suppress(FmlockError):  # a sandbox may forbid it
            home.system.spawner.signal(keeper.pid, signal.SIGTERM)


def await_end(home: Home) -> None:
    """Wait up to `_END_SECONDS` for the home's keeper to exit.

    Call it before removing an ended tenure's files: a keeper that has not noticed the end would put them back.
    """
    if keeper := pid_files.read(home, home.state.keeper):
        liveness = home.system.processes.liveness
        home.system.wait_until(lambda: liveness(keeper.process) not in (ALIVE, SUSPENDED), _END_SECONDS, 0.02)
