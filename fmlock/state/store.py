"""Reading and changing a home's record.

    read          the record as it stands. It takes no mutex and never waits.
    transaction   change it under the mutex. One rename commits all of the change, or none.

The record is in one file, which is replaced whole, and in a backup outside the project. The backup is written first,
so whatever a transaction has committed outlasts a wipe. A transaction that raises may still have taken effect.

A wipe can take the mutex from a holder, which may go on while a new one is at work. So each draft has a name of its
own, and its writer checks the mutex between the draft and its rename. A new holder removes all drafts before it reads:
the old holder's change is then either part of what it reads, or can no longer be renamed into place.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from attrs import frozen

from fmlock.core import codec
from fmlock.errors import FmlockError, NotRegular, StateError, TooLarge
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import LATE_NAMES
from fmlock.state import backup, migration, salvage
from fmlock.state.record import FORMAT, OwedRun, Record
from fmlock.system.files import DRAFT_SUFFIX, IfReachable, is_disk_failure

_BYTES = 1 << 30
_UNUSABLE = b"unusable"  # stands for the content of a path that is no regular file, too large, or forbidden to us
_MAX_READS = 3
# The file is read every time; this cache only avoids parsing unchanged bytes again.
_last_parsed: dict[bytes, Record] = {}


@frozen(slots=False)
class _Found:
    """A loaded record, and the state that its files were found in."""

    record: Record
    is_stored: bool = False  # the record's file holds exactly this record
    has_old_files: bool = False  # files of an earlier format may remain
    damage: bytes | None = None  # what its file holds, if that is unusable


def read(home: Home) -> Record:
    """The record, which the caller must not change. Within a transaction, the held home gets the changed one."""
    if isinstance(home, LockedHome):
        return home.changing or _load(home).record
    record = _load(home).record
    # In a copied home the recorded work belongs to the original. Hide it until the first holder of the mutex clears it.
    is_elsewhere = record.folder != home.files.identity(home.state.root)
    return Record() if is_elsewhere and home.is_copy else record


def owed_runs(home: Home) -> dict[str, OwedRun]:
    """The runs in the record whose results are expected in this user's own folder: see state/ledger.py."""
    runs = read(home).runs
    expected = backup.results(home) if runs else {}
    return {run: owed for run, owed in runs.items() if run in expected}


@contextmanager
def transaction(home: LockedHome) -> Iterator[Record]:
    """Yield the record to change, and commit it unless the block raises. A nested transaction joins the outer one."""
    if home.changing:
        yield home.changing
        return
    if is_first := not home.has_had_transaction:
        _drop_drafts(home)
    found = _load(home)
    record = found.record.copy()
    if is_first and record.origins:
        salvage.add_missing_work(home, _saved(home), record)
    home.changing = record
    try:
        yield record
    finally:
        home.changing = None
    record.origins = record.origins or [home.system.nonce()]
    record.path, record.folder = home.files.real_path(home.path), home.files.identity(home.state.root)
    if not found.is_stored or record != found.record:
        if found.damage is not None:
            _keep_damaged(home, found.damage)
        _commit(home, record)
    home.has_had_transaction = True
    backup.remove_results(home, found.record.runs.keys() - record.runs.keys())
    if found.has_old_files:
        try:
            migration.remove_old_files(home)
        except StateError:
            if record.wakes != found.record.wakes:  # the old files would undo the change and resend wakes for ever
                raise


def set_aside_if_unreadable(home: LockedHome) -> None:
    """Move an unreadable record to the folder for damaged files. A full or failing disk raises instead.

    For a person who overrides the lock, and whom a record of a later format must not stop.
    """
    try:
        read(home)
    except StateError as error:
        if is_disk_failure(error):
            raise
        _keep_damaged(home, _UNUSABLE)


def write_out(home: LockedHome) -> None:
    """Write the record's file, if it was deleted or the state is still in an earlier format."""
    with transaction(home):
        pass


def _load(home: Home) -> _Found:
    """Read the record, salvaging it if its file is missing or damaged, and add any files of an earlier format."""
    data = _content(home, home.state.record)
    for _ in range(_MAX_READS):
        stored = _parse(data, home.state.record)
        if stored and not any(home.files.exists(os.path.join(home.state.root, name)) for name in LATE_NAMES):
            return _Found(stored, is_stored=True)
        damage = None if stored else data
        record = stored.copy() if stored else salvage.restore(home, _saved(home), damage)
        migration.add_old_files(home, record)
        # Start again if the file has changed: whoever committed may have removed old files before we read them.
        data, earlier = _content(home, home.state.record), data
        if data == earlier:
            break
    return _Found(record, is_stored=record == stored, has_old_files=True, damage=damage)


def _content(home: Home, path: str) -> bytes | None:
    """The file's bytes, None if it is missing, or `_UNUSABLE`."""
    try:
        return home.files.read(path, _BYTES)
    except StateError as error:
        if isinstance(error, NotRegular | TooLarge) or isinstance(error.__cause__, PermissionError):
            return _UNUSABLE
        raise


def _parse(data: bytes | None, path: str) -> Record | None:
    """The record in `data`, or None if there is none. Raises for a later format, which must not be overwritten."""
    if data is None:
        return None
    if known := _last_parsed.get(data):
        return known
    try:
        if (version := (fields := codec.parse_object(data)).get("format")) != FORMAT:
            if type(version) is int and version > FORMAT:
                raise StateError("read", path, f"a newer fmlock wrote it, in format {version}", "Upgrade fmlock.")
            return None
        record = codec.structure(fields, Record)
    except ValueError:
        return None
    _cache_parsed(data, record)
    return record


def _cache_parsed(data: bytes, record: Record) -> None:
    if len(_last_parsed) > 8:
        _last_parsed.clear()
    _last_parsed[data] = record


def _saved(home: Home) -> Record | None:
    """The record in the home's backup, if there is a usable one."""
    with IfReachable():
        return _parse(_content(home, path), path) if (path := backup.path_of(home)) else None
    return None


def _keep_damaged(home: LockedHome, damage: bytes) -> None:
    """Keep a damaged record in the folder for damaged files.

    It is copied, not moved, where possible: until a commit replaces it, a missing record would read as a wipe.
    """
    home.files.make_directory(home.state.damaged, parents=False)
    path = home.state.damaged_copy(os.path.basename(home.state.record))
    if damage is _UNUSABLE:
        home.files.rename(home.state.record, f"{path}.{home.system.nonce()}")
    else:
        home.files.publish(path, damage)


def _drop_drafts(home: LockedHome) -> None:
    """Remove the drafts of the record and its backup that earlier holders of the mutex left.

    They are listed first, and removed only if the mutex is still ours, so none can be a later holder's.
    """
    own, saved = _drafts(home, home.state.record), list[str]()
    with suppress(FmlockError):
        saved = _drafts(home, path) if (path := backup.path_of(home)) else []
    if own or saved:
        home.check_change(home.state.record)
    for draft in (*own, *saved):
        with suppress(StateError):
            home.files.remove(draft)


def _drafts(home: Home, path: str) -> list[str]:
    folder, stem = os.path.split(path)
    names = home.files.names(folder)
    return [os.path.join(folder, name) for name in names if name.startswith(stem + ".") and name.endswith(DRAFT_SUFFIX)]


def _commit(home: LockedHome, record: Record) -> None:
    """Write the backup, and then the record's file."""
    data = codec.dumps(record).encode() + b"\n"
    is_backed_up = _back_up(home, data)
    _replace(home, home.state.record, data, sync=record.must_be_synced)
    _cache_parsed(data, record.copy())
    if not is_backed_up:  # the disk may have been full a moment ago
        _back_up(home, data)


def _back_up(home: LockedHome, data: bytes) -> bool:
    """Write the record's backup. Returns False if that fails, as in a sandbox: nothing requires the backup."""
    try:
        if path := backup.prepare(home):
            _replace(home, path, data, sync=False, mode=backup.MODE)
    except FmlockError:
        return False
    return True


def _replace(home: LockedHome, path: str, data: bytes, *, sync: bool, mode: int = 0o666) -> None:
    """Replace `path` through a uniquely named draft, checking just before the rename that the mutex is still ours."""
    files, draft = home.files, f"{path}.{home.system.nonce()}{DRAFT_SUFFIX}"
    files.draft(draft, data, sync=sync, mode=mode)
    try:
        home.check_change(home.state.record)
        files.rename(draft, path)
    except StateError:
        with suppress(StateError):
            files.remove(draft)
        raise
    if sync:
        files.sync_directory(home.state.root)
