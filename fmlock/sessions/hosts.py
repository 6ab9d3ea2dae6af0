"""The records in host-sessions/: one file for each harness process (a host), naming the session that it runs."""

from contextlib import suppress

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.values import DEAD, Binding, ProcessRef, is_session_id, parse_pid
from fmlock.errors import NotRegular, StateError, TooLarge
from fmlock.home import Home, LockedHome
from fmlock.lock.reading import read_lock
from fmlock.system.files import DRAFT_SUFFIX

FORMAT = 1
VISIT = "visit"  # the `source` of a session that was started in another folder
# Session start examines only so many records, so that its cost does not grow with their number.
PRUNED_PER_START = 12
_MAX_IDS = 50
_RECORD_BYTES = 64 * 1024


@frozen(slots=False)
class HostBinding(Stored):
    """The stored record of which session a harness process is running."""

    format: int
    harness: str
    host: ProcessRef
    session: str
    project: str
    source: str = ""
    since: float = 0.0
    ended: bool = False
    shared: bool = False  # a server of many sessions, so `session` is only the latest
    siblings: str = ""  # that server's other live sessions, separated by spaces
    terminal: str = ""
    earlier: str = ""  # ids that this host had before, latest first, so that none is taken for a continuation

    @property
    def live_sessions(self) -> list[str]:
        return ([] if self.ended else [self.session]) + self.siblings.split()

    def is_of(self, home: Home) -> bool:
        """Whether the record was written for this home, under its present path or one that is gone."""
        here = home.files.real_path(home.path)
        return self.project == here or home.files.identity(self.project) in ("", home.files.identity(here))

    def is_followed_by(self, locked: str) -> bool:
        """Whether `locked`, the id that the lock has for the same host, came after the recorded id."""
        return locked not in ("", self.session, *self.earlier.split())

    def later_session(self, owner: Binding | None) -> str:
        """The host's newer session id, if the host is the owner and only the lock has that id yet. Else empty."""
        if owner and not self.shared and owner.life.is_same(self.host) and self.is_followed_by(owner.session):
            return owner.session
        return ""


def load(home: Home, pid: int) -> HostBinding | None:
    """The record for this pid, whichever process left it. Raises ValueError if there is one that cannot be used."""
    try:
        data = home.files.read(home.state.host(pid), _RECORD_BYTES)
    except (NotRegular, TooLarge) as error:
        raise ValueError(error.reason) from None
    if data is None:
        return None
    binding = HostBinding.from_json(data)
    if binding.format != FORMAT:
        raise ValueError(f"it has format {binding.format}, and this fmlock reads format {FORMAT}")
    if binding.host.pid != pid:
        raise ValueError(f"it names pid {binding.host.pid}")
    if not all(is_session_id(each) for each in (binding.session, *binding.siblings.split()) if each):
        raise ValueError("its session id is malformed")
    return binding


def _load_or_none(home: Home, pid: int, *ignored: type[Exception]) -> HostBinding | None:
    """Like `load`, but None for a corrupt record, or on any of the exceptions given."""
    with suppress(ValueError, *ignored):
        return load(home, pid)
    return None


def read(home: Home, host: ProcessRef) -> HostBinding | None:
    """This process's record, or None if it is missing or corrupt. To attribute a write, use `resolution`."""
    binding = _load_or_none(home, host.pid)
    return binding if binding and binding.host.is_same(host) else None


def locked_session(home: Home, host: ProcessRef) -> str:
    """The id in the lock, if this host holds it."""
    try:
        owner = read_lock(home).tenured
    except StateError:
        return ""
    return owner.session if owner and owner.life.is_same(host) else ""


def record_session(home: Home, caller: Caller, source: str) -> None:
    """Record the caller's session as the one that its host is running, and prune some dead hosts' records."""
    host = caller.life
    assert host
    with home.mutex() as held:
        old = read(home, host)
        # The lock gets the new id only after this, if at all. List its id as earlier, so it is not taken for newer.
        earlier = [locked_session(home, host), *([old.session, *old.earlier.split()] if old else [])]
        binding = HostBinding(
            FORMAT,
            harness=caller.harness,
            host=host,
            session=caller.session,
            project=home.files.real_path(home.path),
            source=source,
            since=home.system.now(),
            shared=caller.shared,
            siblings=_other_ids(old.live_sessions, caller.session) if old and caller.shared else "",
            terminal=caller.process.terminal if caller.process else "",
            earlier=_other_ids(earlier, caller.session),
        )
        home.files.make_directory(home.state.hosts, parents=False)
        _write(held, binding)
        pids = recorded_pids(home)
        # Start at a random record, so that live records at the front cannot keep the rest from being pruned.
        first = int(home.system.nonce(), 16) % len(pids) if pids else 0
        _prune(held, (pids[first:] + pids[:first])[:PRUNED_PER_START])


def _other_ids(ids: list[str], session: str) -> str:
    """The distinct ids other than `session`, up to `_MAX_IDS`, joined with spaces."""
    return " ".join([each for each in dict.fromkeys(ids) if each and each != session][:_MAX_IDS])


def mark_ended(home: Home, caller: Caller) -> None:
    """Note in the host's record that the caller's session has ended."""
    host = caller.life
    if host is None or read(home, host) is None:
        return
    with home.mutex() as held:
        binding = read(home, host)
        if binding is None:
            return
        if caller.session == binding.session:
            _write(held, evolve(binding, ended=True))
        else:
            # Another session ended: leave the present one live, and never take the ended id for its continuation.
            siblings = _other_ids(binding.siblings.split(), caller.session)
            earlier = _other_ids([caller.session, *binding.earlier.split()], binding.session)
            _write(held, evolve(binding, siblings=siblings, earlier=earlier))


def recorded_pids(home: Home) -> list[int]:
    """The pids that have a record, or only the draft of one, which a crash can leave."""
    names = (name.removesuffix(DRAFT_SUFFIX) for name in home.files.names(home.state.hosts))
    return sorted({pid for name in names if name.endswith(".json") and (pid := parse_pid(name[:-5]))})


def every(home: Home) -> list[HostBinding]:
    """The readable bindings whose host is not known to be dead, oldest first. One bad record hides no other."""
    found = (_load_or_none(home, pid, StateError) for pid in ([] if home.is_copy else recorded_pids(home)))
    living = [each for each in found if each and home.system.processes.liveness(each.host) != DEAD]
    return sorted(living, key=lambda each: each.since)


def corrupt_pids(home: Home) -> list[int]:
    """The pids that may be alive and whose record cannot be used."""
    return [
        pid
        for pid in recorded_pids(home)
        if home.files.info(home.state.host(pid))
        and _load_or_none(home, pid, StateError) is None
        and home.system.processes.probe(pid)[0] != DEAD
    ]


def _is_dead(home: Home, pid: int) -> bool:
    try:
        binding, processes = _load_or_none(home, pid), home.system.processes
    except StateError:
        return False  # it may be a live host's, in another PID namespace
    return (processes.liveness(binding.host) if binding else processes.probe(pid)[0]) == DEAD


def _prune(home: LockedHome, pids: list[int]) -> None:
    """Remove the records and drafts of those of these pids that are dead."""
    # Publishing takes the same mutex, so a record that is found dead here is the one that is removed.
    for path in [home.state.host(pid) + end for pid in pids if _is_dead(home, pid) for end in ("", DRAFT_SUFFIX)]:
        with suppress(StateError):  # a dead host's record does no harm if it stays
            home.files.remove(path)


def _write(home: LockedHome, binding: HostBinding) -> None:
    # Not synced: after a power failure every host is dead.
    home.files.publish(home.state.host(binding.host.pid), binding.to_bytes(), durable=False)
