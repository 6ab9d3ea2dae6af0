"""Starting a tenure's keeper (see supervision/keeper.py)."""

from fmlock.core.values import Snapshot
from fmlock.errors import FmlockError
from fmlock.home import LockedHome, hook_log, pid_files
from fmlock.home.index import KEEPER_VERB
from fmlock.lock.reading import KEEPER, keeper_is_missing


def start(home: LockedHome, snapshot: Snapshot) -> None:
    """Never raises: without a keeper the lock still holds, and other namespaces read it as unknown."""
    arguments = [KEEPER_VERB, *home.as_arguments(), snapshot.to_json()]
    try:
        if keeper_is_missing(home, snapshot):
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
