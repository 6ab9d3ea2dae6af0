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
    """Does the mark with this name exist?"""
    return home.files.info(home.state.turn(name)) is not None


def change(home: Home, key: str, old: str, new: str) -> bool:
    """Rename the session's mark from state `old` to `new`. False if that fails, as when it was not in `old`."""
    try:
        home.files.rename(home.state.turn(key + old), home.state.turn(key + new))
    except StateError:
        return False
    return True


def mark(home: Home, name: str) -> None:
    """Create the mark with this name, unless it exists. The file's time says when it was made."""
    if not has(home, name):
        home.files.make_directory(home.state.turns, parents=False)
        home.files.overwrite(home.state.turn(name), b"")


def resume(home: Home, key: str) -> bool:
    """Change the owner's mark from idle to working. True if it is then marked as working, and so keeps the home."""
    if has(home, key + WORKING):
        return True
    if not change(home, key, IDLE, WORKING):
        return False
    _touch(home, key + WORKING)
    return True


def mark_idle(home: Home, key: str) -> None:
    """Change the session's mark from working to idle.

    Only an owner has a mark, so the end of a turn need not read the lock.
    """
    _touch(home, key + WORKING)
    if not change(home, key, WORKING, IDLE):
        _touch(home, key + IDLE)  # after a turn that no prompt began


def mark_just_started(home: LockedHome, owner: Binding) -> None:
    """Mark a session that has just started as idle, and note that this mark is not the end of a turn."""
    mark_idle(home, owner.key)
    if idle := home.files.info(home.state.turn(owner.key + IDLE)):
        with store.transaction(home) as record:
            record.put(owner, evolve(record.of(owner), started=idle.modified))


def _touch(home: Home, name: str) -> None:
    """Set the mark's time to now. A failure is ignored."""
    with suppress(StateError):
        home.files.touch(home.state.turn(name))


def is_movable(home: Home, owner: Binding) -> bool:
    """May this tenure move to another session without a person asking for that?"""
    return has(home, owner.tenure.nonce + MOVABLE)


def pin(home: Home, owner: Binding) -> None:
    """Keep this tenure from moving unasked, by removing its `movable` mark."""
    if is_movable(home, owner):
        home.files.remove(home.state.turn(owner.tenure.nonce + MOVABLE))


def job(key: str, name: str) -> str:
    """The name of the mark for one of the session's sub-agents or background calls."""
    return key + JOB + (name if is_session_id(name) else "other")


def jobs(home: Home, key: str) -> list[str]:
    """The names of the marks for all of the session's sub-agents and background calls."""
    return [name for name in home.files.names(home.state.turns) if name.startswith(key + JOB)]


def begin(home: LockedHome, key: str) -> None:
    """Mark an owner, or a session that is about to become one, as working, and remove its `idle` and `moving` marks."""
    for name in (IDLE, MOVING):
        home.files.remove(home.state.turn(key + name))
    mark(home, key + WORKING)


def clear(home: LockedHome, owner: Binding | None) -> None:
    """After a change of the lock, remove all marks but the new owner's.

    Never raises: a leftover mark is harmless, since it names nobody who owns the home.
    """
    kept = (owner.key + ".", owner.tenure.nonce + ".") if owner else ()
    try:
        for name in home.files.names(home.state.turns):
            # Leave an earlier release's arrival for state/migration.py: its save may still be owed.
            if not name.startswith(kept) and not name.endswith(OLD_ARRIVAL):
                home.files.remove(home.state.turn(name))
    except StateError:
        pass
