"""Making sure that a tenure has its keeper. The owner's hooks ask on every call, so the answer is one read."""

from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import FmlockError
from fmlock.lock import presence, traces
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

KEEPER = "keeper"


def is_kept(home: Home, snapshot: Snapshot) -> bool:
    keeper = presence.read(home.system, home.state.keeper)
    if keeper is None or keeper.tag != snapshot.tenure.nonce:
        return False
    return presence.liveness(home.system, home.state.keeper, keeper) != DEAD


def ensure_keeper(home: Home, snapshot: Snapshot) -> None:
    """Never raises: without a keeper the lock still holds, and other namespaces read it as unknown."""
    system = home.system
    try:
        if not snapshot.life.place.same_pids(system.processes.place) or is_kept(home, snapshot):
            return
        with Lock(home).fenced(snapshot):
            if is_kept(home, snapshot):
                return
            # A killed keeper's file says "dead" to other namespaces, so it goes even if the rest fails.
            home.files.remove(home.state.keeper)
            home.files.make_directory(home.state.wakes)
            arguments = ["_keeper", *home.as_arguments(), snapshot.to_json()]

            def start(keep: "Sequence[int]") -> int:
                return system.spawner.detach([*arguments, *map(str, keep)], keep=keep)

            presence.announce_child(system, home.state.keeper, snapshot.tenure.nonce, start)
    except FmlockError as error:
        traces.leave(home, KEEPER, f"could not start: {error}")
