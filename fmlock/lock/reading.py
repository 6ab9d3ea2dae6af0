"""Reading the lock. A reader takes no mutex and never waits."""

from collections.abc import Iterator

from attrs import evolve

from fmlock.agents import recognise
from fmlock.core import legacy  # fm-remove-legacy-lock-compat
from fmlock.core.codec import parse_object
from fmlock.core.lockfiles import (
    BOUND,
    FORMAT,
    FREE,
    LEGACY,
    SIDECAR_KIND,
    LockRecord,
    LockView,
    Mirrors,
    Sidecar,
    classify,
    mirrors_of,
    trusted_session,
)
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, Binding, Liveness, Snapshot, Tenure
from fmlock.errors import StateError
from fmlock.home import Home, copies, index
from fmlock.state import pid_files
from fmlock.system.machine import System

MIRROR_BYTES = 512
BINDING_BYTES = 16 * 1024
KEEPER = "keeper"  # in the hook log
_MAX_READS = 8
# The file is read every time; this cache only avoids parsing unchanged bytes again.
_last_parsed: dict[bytes, LockRecord] = {}


def read_lock(home: Home) -> LockView:
    """Read the lock's files and classify them.

    Raises StateError if a file cannot be read: that is neither "stale" nor "held".
    """
    read, state = home.files.read, home.state
    data = read(state.binding, BINDING_BYTES)
    for _ in range(_MAX_READS):
        # The reverse of the order of writing, so that a new sidecar is never seen with an old pid.
        sidecar = _text(read(state.sidecar, MIRROR_BYTES))
        mirrors = Mirrors(_text(read(state.lock, MIRROR_BYTES)), sidecar)
        record, fault = _parse_record(data, state.binding)
        if record and mirrors == mirrors_of(record.current):
            break
        # The mirrors differ from the record. Read again, unless the record stayed the same while they were read.
        data, earlier = read(state.binding, BINDING_BYTES), data
        if data == earlier:
            break
    is_elsewhere = record and record.site and record.site.identity != home.files.identity(state.root)
    if is_elsewhere and copies.is_copy(home.system, state, record):
        return LockView(FREE)
    view = (data is None and _wiped(home, mirrors)) or classify(record, fault, mirrors, _Evidence(home, record))
    if view.kind == LEGACY and view.liveness != DEAD and not home.settings.legacy_locks:
        return legacy.turned_off(view)  # fm-remove-legacy-lock-compat
    return view


def _wiped(home: Home, mirrors: Mirrors) -> LockView | None:
    """The view of a lock whose record was deleted under a live owner, rebuilt from the index. Otherwise None.

    Deleting the record does not end a tenure: the owner would never know.
    """
    _, owner = index.find_live_owner(home.system, [home]) or (home, None)
    if owner is None or mirrors.pid not in (None, mirrors_of(owner).pid):
        return None
    record = LockRecord(FORMAT, owner.tenure.generation, owner, before=mirrors)
    view = LockView(BOUND, owner.anchor.pid, home.system.processes.liveness(owner.life), binding=owner)
    return evolve(view, lagging=True, wiped=True, record=record, mirrors=mirrors)


def is_mirrored(home: Home, owner: Binding) -> bool:
    """Does firstmate's `.lock-session` match the owner? Later versions of firstmate's scripts rewrite it.

    Always true if those scripts do not share the state.
    """
    try:
        shared = home.layout.is_shared  # not `shares_state`, which would parse the settings
        return not shared or home.files.read(home.state.firstmate_session, MIRROR_BYTES) == trusted_session(owner)
    except StateError:
        return False


def running_keeper(home: Home, snapshot: Snapshot) -> pid_files.PidFile | None:
    """The pid file of the tenure's keeper. None if the tenure has no keeper, or a dead one."""
    keeper = pid_files.read(home, home.state.keeper)
    if keeper is None or keeper.tag != snapshot.tenure.nonce:
        return None
    return None if pid_files.liveness(home, home.state.keeper, keeper) == DEAD else keeper


def needs_keeper(home: Home, snapshot: Snapshot) -> bool:
    """Is the tenure's keeper missing or outdated? False from another PID namespace, where none could be started."""
    if not snapshot.life.place.same_pids(home.system.processes.place):
        return False
    keeper = running_keeper(home, snapshot)
    return keeper is None or keeper.is_outdated


def bare_pid_liveness(system: System, pid: int) -> Liveness:
    """The liveness of an owner that is known only by its pid.

    With no start token to tell a reused pid by, a process that is no agent counts as dead.
    """
    state, _ = system.processes.probe(pid)
    process = system.processes.live_process(pid)
    return DEAD if process and not recognise(process) else state


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode("latin-1")


def _parse_record(data: bytes | None, path: str) -> tuple[LockRecord | None, str]:
    """Parse `.lock.binding` into the record, or None, and what is wrong with it. Raises for a newer format."""
    if data is None:
        return None, ""
    if known := _last_parsed.get(data):
        return known, ""
    try:
        record = LockRecord.from_json(data)
        if record.format == FORMAT:
            _last_parsed.clear()
            _last_parsed[data] = record
            return record, ""
    except ValueError:
        pass
    try:
        version = parse_object(data).get("format")
    except ValueError:
        version = None
    if type(version) is int and version > FORMAT:
        raise StateError("read", path, f"a newer fmlock wrote it, in format {version}", "Upgrade fmlock.")
    return None, ".lock.binding is malformed"


class _Evidence:
    """What the machine knows of the processes that the files name."""

    def __init__(self, home: Home, record: LockRecord | None) -> None:
        self._home, self._processes, self._site = home, home.system.processes, record and record.site

    def of_binding(self, binding: Binding) -> Liveness:
        """The owner's liveness: by the process table or, if it is in another PID namespace, by its keeper."""
        state, here, there = self._processes.liveness(binding.life), self._processes.place, binding.life.place
        if there.is_in_doubt(here):
            return pid_files.by_disk(self._home, binding.life, self._recorded_identities(binding))
        in_other_namespace = there.same_kernel(here) and not there.same_pids(here)
        return self._keeper(binding.tenure.nonce) if in_other_namespace else state

    def _recorded_identities(self, binding: Binding) -> Iterator[tuple[str, str]]:
        """The files whose identity the owner's own host recorded, as (path, identity) pairs for `by_disk`."""
        site, state = self._site, self._home.state
        if site and site.boot and site.boot == binding.life.place.boot:
            yield state.root, site.identity
        if (keeper := pid_files.read(self._home, state.keeper)) and keeper.tag == binding.tenure.nonce:
            yield state.keeper, keeper.file_id

    def of_bare_pid(self, pid: int) -> Liveness:
        return bare_pid_liveness(self._home.system, pid)

    def adopt(self, sidecar: Sidecar) -> Binding | None:
        """Build a binding from a sidecar that another program wrote. None unless its pid is a live agent."""
        process = self._processes.live_process(sidecar.pid)
        harness = process and recognise(process)
        if not (process and harness):
            return None
        anchor = process.ref(self._processes.place)
        session = sidecar.session if sidecar.kind == SIDECAR_KIND else ""
        return Binding(harness.name, anchor, session, tenure=Tenure(0, ""), proven=True, terminal=process.terminal)

    def is_kept(self) -> bool:
        """Does a keeper in another PID namespace show that the owner is alive?"""
        return self._keeper(None) == ALIVE

    def _keeper(self, nonce: str | None) -> Liveness:
        """The owner's liveness by its keeper's kernel lock. `nonce` names the tenure; None accepts any tenure."""
        keeper = pid_files.read(self._home, path := self._home.state.keeper)
        if keeper is None or nonce not in (None, keeper.tag):
            return UNKNOWN
        if nonce is None and keeper.process.place.same_pids(self._processes.place):
            return DEAD  # the pid has already given the answer
        state = pid_files.by_kernel_lock(self._home, path, keeper)
        # A live watcher also shows that the session lives: it ends with the session, and will restart the keeper.
        watcher = pid_files.read(self._home, self._home.state.watcher) if state == DEAD else None
        if watcher and watcher.tag == keeper.tag:
            return ALIVE if pid_files.by_kernel_lock(self._home, self._home.state.watcher, watcher) == ALIVE else state
        return state
