"""Whether the owner is in a turn, kept as the name of one empty file so that its hooks need no mutex.

    working --the turn ends--> idle --another session claims it--> moving --> the next tenure
            <--a prompt or a write--

The owner and a taker both rename `idle`, so exactly one of them wins. An owner that lost finds neither of its two
files, and `working` is then made only under the mutex. Whatever else keeps a home from moving is written first and
followed by `Lock.await_move`, while the taker looks for it after its claim: so one of the two sees the other.
A missing file counts as working.

Jobs and `movable` are such files too, and not in the record: a full disk must not keep them from holding the home.
"""

from contextlib import suppress

from attrs import evolve

from fmlock.core.values import Binding, is_session_id
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import OLD_ARRIVAL
from fmlock.state import store

WORKING, IDLE, MOVING, JOB = ".working", ".idle", ".moving", ".job."  # after the session's key
MOVABLE = ".movable"  # after the tenure's nonce


def has(home: Home, name: str) -> bool:
    return home.files.info(home.state.turn(name)) is not None


def change(home: Home, key: str, old: str, new: str) -> bool:
    """False if it was not in the `old` state."""
    try:
        home.files.rename(home.state.turn(key + old), home.state.turn(key + new))
    except StateError:
        return False
    return True


def mark(home: Home, name: str) -> None:
    """The file's time says since when."""
    if not has(home, name):
        home.files.make_directory(home.state.turns, parents=False)
        home.files.overwrite(home.state.turn(name), b"")


def resume(home: Home, key: str) -> bool:
    """True if the owner is now known to be working, and so keeps the home."""
    if has(home, key + WORKING):
        return True
    if not change(home, key, IDLE, WORKING):
        return False
    _stamp(home, key + WORKING)
    return True


def rest(home: Home, key: str) -> None:
    """Only an owner has the file, so the end of a turn need not read the lock."""
    _stamp(home, key + WORKING)
    if not change(home, key, WORKING, IDLE):
        _stamp(home, key + IDLE)  # after a turn that no prompt began


def await_first(home: LockedHome, owner: Binding) -> None:
    """Mark a session that has just started as idle, and note that this mark is not the end of a turn."""
    rest(home, owner.key)
    if idle := home.files.info(home.state.turn(owner.key + IDLE)):
        with store.transaction(home) as record:
            record.put(owner, evolve(record.of(owner), started=idle.modified))


def _stamp(home: Home, name: str) -> None:
    with suppress(StateError):
        home.files.touch(home.state.turn(name))


def is_movable(home: Home, owner: Binding) -> bool:
    return has(home, owner.tenure.nonce + MOVABLE)


def pin(home: Home, owner: Binding) -> None:
    """From now on this tenure does not move unasked."""
    if is_movable(home, owner):
        home.files.remove(home.state.turn(owner.tenure.nonce + MOVABLE))


def job(key: str, name: str) -> str:
    """The file of a sub-agent or a background call."""
    return key + JOB + (name if is_session_id(name) else "other")


def jobs(home: Home, key: str) -> list[str]:
    return [name for name in home.files.names(home.state.turns) if name.startswith(key + JOB)]


def begin(home: LockedHome, key: str) -> None:
    """For an owner, or one that is about to be committed: nothing of an earlier turn is taken for this one's."""
    for name in (IDLE, MOVING):
        home.files.remove(home.state.turn(key + name))
    mark(home, key + WORKING)


def clear(home: LockedHome, owner: Binding | None) -> None:
    """After a commit: all but the new owner's. Never raises, since what is left names nobody who owns the home."""
    kept = (owner.key + ".", owner.tenure.nonce + ".") if owner else ()
    try:
        for name in home.files.names(home.state.turns):
            # The migration takes an earlier release's arrival, whose save may be owed still.
            if not name.startswith(kept) and not name.endswith(OLD_ARRIVAL):
                home.files.remove(home.state.turn(name))
    except StateError:
        pass
