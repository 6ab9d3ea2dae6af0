"""Starting a tenure's keeper (see supervision/keeper.py). The owner's hooks ask on every call, so asking is cheap."""

from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import FmlockError
from fmlock.home import Home, LockedHome, hook_log, pid_files

KEEPER = "keeper"


def is_missing(home: Home, snapshot: Snapshot) -> bool:
    """False from another PID namespace, where none could be started."""
    if not snapshot.life.place.same_pids(home.system.processes.place):
        return False
    keeper = pid_files.read(home, home.state.keeper)
    if keeper is None or keeper.tag != snapshot.tenure.nonce:
        return True
    return pid_files.liveness(home, home.state.keeper, keeper) == DEAD


def start(home: LockedHome, snapshot: Snapshot) -> None:
    """Never raises: without a keeper the lock still holds, and other namespaces read it as unknown."""
    arguments = ["_keeper", *home.as_arguments(), snapshot.to_json()]
    try:
        if is_missing(home, snapshot):
            # A killed keeper's file says "dead" to other namespaces, so it goes even if the rest fails.
            home.files.remove(home.state.keeper)
            home.files.make_directory(home.state.wakes)
            pid_files.announce(
                home,
                home.state.keeper,
                snapshot.tenure.nonce,
                start=lambda keep: home.system.spawner.detach([*arguments, *map(str, keep)], keep=keep),
            )
    except FmlockError as error:
        hook_log.leave(home, KEEPER, f"could not start: {error}")
