"""Rebuilds a record that was deleted or damaged. Throughout, `saved` is its backup, if there is one."""

from attrs import evolve

from fmlock.core.lockfiles import LockRecord
from fmlock.core.values import Binding
from fmlock.home import Home, index
from fmlock.state.record import Record, unreadable


def restore(home: Home, saved: Record | None, damage: bytes | None) -> Record:
    """Rebuild the record from what still counts of its backup.

    `damage` is the unusable content of the record's file, or None if the file is gone.
    """
    owner = _owner(home)
    if not (record := saved and _usable_part(home, saved, owner, is_damaged=damage is not None)):
        record = Record()
        # An empty or all-zero file comes from a power failure, and only if the record held no work and so was not
        # synced. Any other damage may have lost wakes.
        if damage and damage.strip(b"\0"):
            record.enqueue(unreadable("record"))
    record.origins = []  # another user's backup may be newer than ours, and is then added when they next write
    if owner:
        facts = record.of(owner)
        # A wipe deletes an arrival's receipt, though the arrival has usually been told long ago. So drop the arrival,
        # unless its save is still owed.
        is_spent = damage is None and facts.arrival and facts.arrival.secured
        record.put(owner, evolve(facts, arrival=None) if is_spent else facts)
    return record


def add_missing_work(home: Home, saved: Record | None, record: Record) -> None:
    """Merge the work in this user's backup into `record`, once, if the record does not descend from that backup.

    After a wipe, the first to write may have been a process that cannot see that backup, or has an older one.
    """
    if saved is None or set(saved.origins) <= set(record.origins):
        return
    if left := _usable_part(home, saved, _owner(home), is_damaged=False):
        record.origins = sorted({*record.origins, *saved.origins})
        record.runs, record.cursors = left.runs | record.runs, left.cursors | record.cursors
        record.wakes = list({each.id: each for each in (*left.wakes, *record.wakes)}.values())
        record.handoffs = list(dict.fromkeys((*left.handoffs, *record.handoffs)))


def _usable_part(home: Home, saved: Record, owner: Binding | None, *, is_damaged: bool) -> Record | None:
    """The part of a backup that still counts. None if it belongs to a deleted folder whose identity this one reuses."""
    is_same_place = saved.path == home.files.real_path(home.path)
    if (owner and owner.tenure.nonce in saved.tenures) or (is_damaged and is_same_place):
        return saved.copy()
    # With no owner, deleting the state is how a person starts afresh. Only results are still told.
    runs = {run: evolve(owed, is_orphan=True) for run, owed in saved.runs.items()}
    return Record(runs=runs) if is_same_place else None


def _owner(home: Home) -> Binding | None:
    """The lock's owner according to `.lock.binding` or, if that was deleted, to the index."""
    if lock := home.files.read_record(home.state.binding, LockRecord):
        return lock.current
    return (index.find_live_owner(home.system, [home]) or (home, None))[1]
