"""The per-user list of homes and who holds them.

It is a hint: only a home's own lock decides. Where that lock was deleted, an entry counts in its place for as long as
the keeper that it names lives.

Each home has one small file, whose name ends in its holder, so a session finds its own without reading the others. A
list that may have gaps is rebuilt from the running keepers, of which each held home has one.
"""

import os
from collections.abc import Callable

from attrs import asdict, evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.registration import LAUNCHER
from fmlock.core.values import DEAD, Binding, ProcessRef
from fmlock.errors import FmlockError, Misuse
from fmlock.firstmate.layout import ALONE, NAMED
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.system.files import IfReachable, is_disk_failure
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder

KEEPER_VERB = "_keeper"
FOLDER = "homes"  # in the user's own state
COMPLETE, FREE = "complete", "free"  # the file that marks a list without gaps; the holder of a free home
_PRIME = 2**64 - 59


@frozen(slots=False)
class IndexEntry(Stored):
    """One file of the index: a home, and who holds it."""

    path: str
    state: str
    from_firstmate: bool = False
    holder: str = FREE  # the key of its process
    session: str = ""
    binding: Binding | None = None
    keeper: ProcessRef | None = None
    folder: str = ""  # the identity of the home's folder

    @classmethod
    def of(cls, home: Home, holder: Binding | None, keeper: ProcessRef | None = None) -> "IndexEntry":
        files = home.files
        path, state = files.real_path(home.path), files.real_path(home.state.root)
        entry = cls(path, state, home.layout.is_named, folder=files.identity(path))
        if holder and keeper:
            entry = evolve(entry, binding=Binding(**asdict(holder, recurse=False)), keeper=keeper)
        return evolve(entry, holder=holder.life.key, session=holder.session) if holder else entry

    @property
    def prefix(self) -> str:
        """The part of the file's name that identifies the home. It stays the same when the home is renamed."""
        key = os.fsencode(f"{self.folder} {self.state.removeprefix(self.path)}")
        return f"{int.from_bytes(key) % _PRIME:016x}."  # stored in names, so it must not change

    @property
    def name(self) -> str:
        return self.prefix + self.holder

    def is_kept(self, system: System) -> bool:
        """Is the entry's tenure known to go on, because neither its keeper nor its owner is dead?

        The keeper's working directory is the home's folder, so no other folder can have that identity meanwhile.
        """
        if not (self.binding and self.keeper and self.keeper.place.same_pids(system.processes.place)):
            return False
        return DEAD not in map(system.processes.liveness, (self.keeper, self.binding.life))

    def home(self, system: System) -> Home:
        return Home(self.path, StateDir(self.state, layout=NAMED if self.from_firstmate else ALONE), system)


class SystemWithCachedIndex(System):
    """A `System` whose index is read once and is not repaired, for a report on many homes."""

    def __init__(self, system: System) -> None:
        vars(self).update(vars(system))
        try:
            names = self.files.names(_folder(self))
            read = _read(self, bool, names)
        except FmlockError:
            names, read = [], {}
        found = [entry for name, entry in read.items() if entry and entry.name == name and self._may_be_there(entry)]
        if COMPLETE not in names or len(found) < len(read):
            found += _entries_from_keepers(self)
        self.entries = {entry.name: entry for entry in found}
        self.with_keeper = {entry.prefix: entry for entry in found if entry.is_kept(self)}

    def _may_be_there(self, entry: IndexEntry) -> bool:
        try:
            if self.files.info(entry.state, follow=True):
                return True
            return self.files.identity(entry.path) == entry.folder and entry.is_kept(self)
        except FmlockError:
            return True  # the report says why it cannot be read


def _folder(system: System) -> str:
    return os.path.join(user_state_folder(system.environ), FOLDER)


def _entry(home: Home, holder: Binding | None = None, keeper: ProcessRef | None = None) -> IndexEntry | None:
    """Like `IndexEntry.of`, but None if the home's folder is missing or cannot be read."""
    try:
        return entry if (entry := IndexEntry.of(home, holder, keeper)).folder else None
    except FmlockError:
        return None


def record_holder(home: Home, holder: Binding | None, keeper: ProcessRef | None = None, *, alone: bool = True) -> None:
    """Record who holds the home, or that it is free. With `alone`, the home's other entries are removed."""
    if entry := _entry(home, holder, keeper):
        if alone:
            _forget(home.system, entry.prefix, but=entry.name)
        _write(home.system, entry)
    else:
        _forget(home.system, COMPLETE)


def introduce(home: Home) -> None:
    """List the home as free unless it has an entry, so that a project is listed before any session has held it."""
    entry = _entry(home)
    if entry and not _entries(home.system, lambda name: name.startswith(entry.prefix)):
        _write(home.system, entry)
        held(home.system)  # this read fills any gaps here, rather than in the first hook


def retire(system: System) -> str:
    """Removes the list if it has no project. Returns its folder, which may now be empty."""
    try:
        folder = _folder(system)
        if all(name.startswith(COMPLETE) for name in system.files.names(folder)):
            _forget(system, COMPLETE)
    except FmlockError:
        return ""
    return folder


def restore(home: Home, holder: Binding) -> None:
    """Write the holder's entry if it is missing or unreadable, and leave the home's other entries alone.

    For a caller without the mutex, which must not remove a newer holder's entry.
    """
    try:
        entry = IndexEntry.of(home, holder)
        if not home.files.read_record(os.path.join(_folder(home.system), entry.name), IndexEntry):
            _write(home.system, entry)
            _forget(home.system, COMPLETE)  # the entry names no keeper, so the next reader must find it
    except FmlockError:
        pass


def keeper_of(home: Home, holder: Binding) -> ProcessRef | None:
    """The keeper that the index lists for this holder's tenure."""
    entry = _entry(home, holder)
    listed = _entries(home.system, lambda name: name == entry.name) if entry else []
    return next((each.keeper for each in listed if each.binding and each.binding.tenure == holder.tenure), None)


def find_live_owner(system: System, homes: list[Home]) -> tuple[Home, Binding] | None:
    """The first of these homes whose entry names a live keeper and owner, together with that owner.

    This finds an owner whose lock files were deleted. Raises if the disk is failing.
    """
    with IfReachable():
        if isinstance(system, SystemWithCachedIndex):
            known = ((home, system.with_keeper.get(IndexEntry.of(home, None).prefix)) for home in homes)
            return next(((home, entry.binding) for home, entry in known if entry and entry.binding), None)
        try:
            names = system.files.names(_folder(system))
        except Misuse:
            return None
        if all(name.endswith((FREE, COMPLETE)) for name in names) and (COMPLETE in names or not names):
            return None
        prefixes = {entry.prefix: home for home in homes if (entry := IndexEntry.of(home, None)).folder}
        found = _listed(system, lambda name: name.startswith(tuple(prefixes)), names)
        for prefix, home in prefixes.items():
            for entry in found.values():
                if entry.binding and entry.prefix == prefix and entry.is_kept(system):
                    return home, entry.binding
    return None


def drop(home: Home, holder: ProcessRef | None = None) -> None:
    """Remove the home's entries, or only that of `holder`."""
    if entry := _entry(home):
        _forget(home.system, entry.prefix + (holder.key if holder else ""))


def held_by(system: System, process: ProcessRef, besides: Home | None) -> list[IndexEntry]:
    """The entries of the homes that this process was last known to hold, except `besides`."""
    known = own.prefix if besides and (own := _entry(besides)) else "/"
    return _entries(system, lambda name: name.endswith("." + process.key) and not name.startswith(known))


def held(system: System) -> list[IndexEntry]:
    """The entries of the homes that are listed as held."""
    return _entries(system, lambda name: not name.endswith(FREE))


def every(system: System) -> list[IndexEntry]:
    return _entries(system, bool)


def _entries(system: System, is_wanted: Callable[[str], bool]) -> list[IndexEntry]:
    """The entries whose file name `is_wanted` and whose home is still there. Those of vanished homes are removed."""
    if isinstance(system, SystemWithCachedIndex):
        return [entry for name, entry in system.entries.items() if is_wanted(name)]
    files = system.files
    try:
        found = _listed(system, is_wanted, files.names(_folder(system)))
    except FmlockError:
        found = _rebuild(system, is_wanted, started=False)

    def is_there(entry: IndexEntry) -> bool:
        try:
            return files.identity(entry.path) == entry.folder and bool(files.kind(entry.state) or entry.is_kept(system))
        except FmlockError as error:
            return is_disk_failure(error)

    if any(entry.keeper and not is_there(entry) for entry in found.values()):  # renamed, perhaps
        found |= _rebuild(system, is_wanted, started=True)
    for name in [name for name, entry in found.items() if not is_there(entry)]:
        _forget(system, found.pop(name).name)
    return list({entry.state: entry for entry in found.values()}.values())


def _read(system: System, is_wanted: Callable[[str], bool], names: list[str]) -> dict[str, IndexEntry | None]:
    """Read the wanted files among `names`. A missing or malformed one gives None."""
    folder, wanted = _folder(system), [name for name in names if name != COMPLETE and is_wanted(name)]
    return {name: system.files.read_record(os.path.join(folder, name), IndexEntry) for name in wanted}


def _listed(system: System, is_wanted: Callable[[str], bool], names: list[str]) -> dict[str, IndexEntry]:
    """The wanted entries by name. Damaged ones are removed, and a list that may have gaps is rebuilt."""
    read = _read(system, is_wanted, names)
    found = {name: entry for name, entry in read.items() if entry and entry.name == name}
    trusted = COMPLETE in names and system.files.is_writable(_folder(system))
    if not trusted or len(found) < len(read):
        # Without a list, each hook outside a project would have to look for keepers.
        is_set_up = system.files.exists(os.path.join(system.environ.get("HOME", ""), *LAUNCHER.split("/")))
        found |= _rebuild(system, is_wanted, started=bool(names) or is_set_up)
    for name in read.keys() - found.keys():
        _forget(system, name)
    return found


def _rebuild(system: System, is_wanted: Callable[[str], bool], *, started: bool) -> dict[str, IndexEntry]:
    """Write an entry for each running keeper, mark the list as complete, and return the wanted ones among those.

    It only adds: a home that changes hands meanwhile must keep its new entry. Unless `started`, nothing is written if
    no keeper runs.
    """
    if not (started or _entries_from_keepers(system)):
        return {}  # someone who has never set fmlock up gets no file
    # Another hook may take a home after our scan, and then lose its entry to a deletion or a failed write. Either also
    # removes this draft of the COMPLETE file, so a list with that gap is not marked as complete.
    is_drafted = _put(system, mark := f"{COMPLETE}.{system.nonce()}", b"")
    entries = _entries_from_keepers(system)
    if all(_write(system, entry) for entry in entries) and is_drafted:
        try:
            system.files.rename(os.path.join(folder := _folder(system), mark), os.path.join(folder, COMPLETE))
        except FmlockError:
            _forget(system, mark)
    return {entry.name: entry for entry in entries if is_wanted(entry.name)}


def _entries_from_keepers(system: System) -> list[IndexEntry]:
    """An entry for each running keeper of this index, made from its arguments and working directory."""
    entries: list[IndexEntry] = []
    for process in filter(None, map(system.processes.live_process, system.processes.pids())):
        if KEEPER_VERB in process.argv and _uses_our_index(system, process.pid):
            arguments = list(process.argv[process.argv.index(KEEPER_VERB) + 1 :])
            try:
                folder = system.processes.cwd(process.pid)
                home = Home.from_arguments(arguments, system).moved_to(folder)
                keeper = process.ref(system.processes.place) if folder else None
                entries += filter(None, [_entry(home, Binding.from_json(arguments[3]), keeper)])
            except (ValueError, IndexError):
                continue  # some other program's argument
    return entries


def _uses_our_index(system: System, pid: int) -> bool:
    """Does this process use the same index as we do, going by its variables?"""
    mine, theirs = system.environ, system.processes.environ(pid)
    return bool(theirs) and all(
        mine.get(name) == theirs.get(name) for name in ("HOME", "XDG_STATE_HOME", "LOCALAPPDATA")
    )


def _write(system: System, entry: IndexEntry) -> bool:
    return _put(system, entry.name, entry.to_bytes())


def _put(system: System, name: str, data: bytes) -> bool:
    """Write a file of the index, unless it already has this content. False on failure, which marks a gap."""
    try:
        path = os.path.join(_folder(system), name)
        if system.files.read_part(path, 0, len(data) + 1) != data:
            system.files.make_directory(os.path.dirname(path))
            # In place: a reader that finds a torn entry asks the keepers, but one that finds no entry does not.
            system.files.overwrite(path, data)
    except FmlockError:
        _forget(system, COMPLETE)  # the entry may be missing
        return False
    return True


def _forget(system: System, prefix: str, *, but: str = "") -> None:
    """Remove the index's files whose names begin with `prefix`, except `but`. Failures are ignored."""
    try:
        for name in system.files.names(folder := _folder(system)):
            if name.startswith(prefix) and name != but:
                system.files.remove(os.path.join(folder, name))
    except FmlockError:
        pass
