"""The per-user list of homes and who holds them. It is a hint: only a home's own lock decides, and nothing here raises.

Each home has one small file, whose name ends in its holder, so a session finds its own without reading the others.
A list that may have gaps is made up from the keepers, of which each held home has one.
"""

import os

from fmlock.core.codec import Stored
from fmlock.core.values import Binding, ProcessRef
from fmlock.errors import FmlockError
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.system import System, user_state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

KEEPER_VERB = "_keeper"
_COMPLETE, _FREE = "complete", "free"
_PRIME = 2**64 - 59


class Entry(Stored):
    path: str
    state: str
    from_firstmate: bool = False
    holder: str = _FREE  # the key of its process
    session: str = ""

    @classmethod
    def of(cls, home: Home, holder: Binding | None) -> "Entry":
        entry = cls(home.files.real_path(home.path), home.files.real_path(home.state.root), home.from_firstmate)
        return entry.replace(holder=holder.life.key, session=holder.session) if holder else entry

    @property
    def name(self) -> str:
        return _prefix(self.state) + self.holder

    def home(self, system: System) -> Home:
        return Home(self.path, StateDir(self.state), system, from_firstmate=self.from_firstmate)


def _prefix(state: str) -> str:
    return f"{int.from_bytes(os.fsencode(state)) % _PRIME:016x}."  # a hash, without the cost of importing one


def _folder(system: System) -> str:
    return os.path.join(user_state_folder(system.environ), "homes")


def note(home: Home, holder: Binding | None) -> None:
    system, entry = home.system, Entry.of(home, holder)
    _forget(system, _prefix(entry.state), but=entry.name)
    if not _write(system, entry):
        _forget(system, _COMPLETE)


def restore(home: Home, holder: Binding) -> None:
    """For a caller without the mutex, which must not remove a newer holder's entry."""
    _write(home.system, Entry.of(home, holder))


def drop(home: Home, holder: ProcessRef | None = None) -> None:
    _forget(home.system, _prefix(Entry.of(home, None).state) + (holder.key if holder else ""))


def held_by(system: System, process: ProcessRef, besides: Home | None) -> list[Entry]:
    """The other homes that this process was last known to hold."""
    known = _prefix(besides.state.root) if besides else "/"
    found = _entries(system, lambda name: name.endswith("." + process.key) and not name.startswith(known))
    return [each for each in found if besides is None or each.state != system.files.real_path(besides.state.root)]


def held(system: System) -> list[Entry]:
    return _entries(system, lambda name: not name.endswith(_FREE))


def every(system: System) -> list[Entry]:
    return _entries(system, bool)


def _entries(system: System, is_wanted: "Callable[[str], bool]") -> list[Entry]:
    files = system.files
    try:
        names = files.names(folder := _folder(system))
        wanted = [name for name in names if name != _COMPLETE and is_wanted(name)]
        read = {name: files.read_record(os.path.join(folder, name), Entry) for name in wanted}
        trusted = _COMPLETE in names and files.is_writable(folder)
    except FmlockError:
        names, read, trusted = [], {}, False
    found = {name: entry for name, entry in read.items() if entry and entry.name == name}
    if not trusted or len(found) < len(read):
        found |= {entry.name: entry for entry in _rebuild(system, started=bool(names)) if is_wanted(entry.name)}
    present = {name: entry for name, entry in found.items() if files.kind(entry.state)}
    for name in read.keys() - present.keys():
        _forget(system, name)
    return list({entry.state: entry for entry in present.values()}.values())


def _rebuild(system: System, *, started: bool) -> list[Entry]:
    """Only adds: a home that changes hands meanwhile must keep its new entry."""
    entries = []
    for process in filter(None, map(system.processes.live_process, system.processes.pids())):
        if KEEPER_VERB in process.argv and _is_ours(system, process.pid):
            arguments = list(process.argv[process.argv.index(KEEPER_VERB) + 1 :])
            try:
                entries.append(Entry.of(Home.from_arguments(arguments, system), Binding.from_json(arguments[3])))
            except (ValueError, IndexError):
                continue  # some other program's argument
    # Someone who has never used a project gets no file.
    if all(_write(system, entry) for entry in entries) and (entries or started):
        _write(system, None)
    return entries


def _is_ours(system: System, pid: int) -> bool:
    mine, theirs = system.environ, system.processes.environ(pid)
    return bool(theirs) and all(mine.get(name) == theirs.get(name) for name in ("HOME", "XDG_STATE_HOME"))


def _write(system: System, entry: Entry | None) -> bool:
    """None is the mark of a list without gaps."""
    name, data = (entry.name, entry.to_bytes()) if entry else (_COMPLETE, b"")
    try:
        path = os.path.join(_folder(system), name)
        if system.files.read_part(path, 0, len(data) + 1) != data:
            system.files.make_directory(os.path.dirname(path))
            system.files.overwrite(path, data)
    except FmlockError:
        return False
    return True


def _forget(system: System, prefix: str, *, but: str = "") -> None:
    try:
        for name in system.files.names(folder := _folder(system)):
            if name.startswith(prefix) and name != but:
                system.files.remove(os.path.join(folder, name))
    except FmlockError:
        pass
