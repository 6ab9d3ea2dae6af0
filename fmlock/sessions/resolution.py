"""Which session a write belongs to. Decided afresh on every call, by the first rule that applies.

1. A session id that the caller gives, or that the harness sends with the call, is used as given.
2. The host's binding gives its session, or the one that the same host has verifiably gone on with.
3. A binding that is corrupt, of another project, or ended with no such continuation is an error.
4. With no binding, the project's sole live session; but never another host's while our own is in sight.
"""

from typing import Literal

from attrs import evolve, frozen

from fmlock.agents import by_name, every
from fmlock.core.identity import Caller
from fmlock.core.literals import values_of
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, MAX_SESSION_LENGTH, ProcessRef, is_session_id
from fmlock.errors import FmlockError, Misuse
from fmlock.home import Home
from fmlock.lock.reading import read_lock
from fmlock.sessions import hosts
from fmlock.sessions.host import Host, is_shell_command

Source = Literal["explicit", "harness", "binding", "continuation", "sole"]
EXPLICIT, STATED, BINDING, CONTINUATION, SOLE = values_of(Source)
Lack = Literal["corrupt", "foreign-project", "ended", "unknown", "shared", "unbound", "none", "several"]
CORRUPT, FOREIGN, ENDED, UNKNOWN, SHARED, UNBOUND, NONE, SEVERAL = values_of(Lack)

RECORD_AGAIN = "Session start records a session: ask the user for /compact, or to resume it (see `fmlock doctor`)."
_MAX_LISTED = 10


@frozen(slots=False)
class Session:
    """An agent session. `harness` is empty and `pid` 0 where they are not known."""

    id: str
    harness: str
    pid: int
    source: Source


class Unresolved(FmlockError):
    """No session can be named for this call. `reason` is one word, and `candidates` are the project's live sessions."""

    exit_status = 3

    def __init__(self, reason: Lack, fact: str, hint: str, *, pid: int, candidates: tuple[Session, ...] = ()) -> None:
        super().__init__(f"cannot tell which session is calling: {fact}", hint)
        self.reason = reason
        self.pid = pid
        self.candidates = candidates


def resolve(home: Home, host: Host, explicit: str | None = None, *, origin: Home | None = None) -> Session:
    """Name the calling session by the rules above, or raise Unresolved.

    `home` is the project being written to, and `origin` the server's own project if that is a different one.
    """
    caller = host.caller
    pid = caller.life.pid if caller.life else caller.run[0].pid if caller.run else 0
    if explicit is not None:
        if not is_session_id(explicit):
            form = f"Use up to {MAX_SESSION_LENGTH} letters, digits, dots, dashes and underscores."
            raise Misuse(f"{one_line(explicit, 60)!r} is no session id", form)
        return Session(explicit, "", 0, EXPLICIT)
    if host.stated and origin is None:
        return Session(host.stated, caller.harness, pid, STATED)
    if not caller.harness:
        return _sole_session(home)
    if caller.life is None:
        raise _unresolved(home, SHARED if caller.run else UNBOUND, caller.problem, pid, "")

    binding = _binding(home, caller.life)
    if binding and not binding.is_of(home):
        raise _foreign_project_error(home, pid, binding.project)
    if binding and host.stated in binding.live_sessions and host.stated:
        return Session(host.stated, caller.harness, pid, STATED)
    if host.stated:
        raise _foreign_project_error(home, pid, origin.path if origin else "")
    session, source = (
        _session_with_record(home, caller, binding) if binding else (_session_without_record(home, caller), SOLE)
    )
    if session and (not host.borrowed or session == caller.session):
        return Session(session, caller.harness, pid, source)
    if origin and not binding and (elsewhere := _binding(origin, caller.life)):
        raise _foreign_project_error(home, pid, elsewhere.project)
    raise _unresolved(home, UNBOUND, f"no session is on record for its {caller.harness} process (pid {pid})", pid)


def _binding(home: Home, process: ProcessRef) -> hosts.HostBinding | None:
    """This process's record in the home, or None. Raises Unresolved if the record is corrupt."""
    try:
        binding = hosts.load(home, process.pid)
    except ValueError as error:
        fact = f"{home.state.host(process.pid)} is corrupt ({error})"
        raise _unresolved(home, CORRUPT, fact, process.pid) from None
    # A record of an earlier process with this pid says nothing of this one.
    return binding if binding and binding.host.is_same(process) else None


def _session_with_record(home: Home, caller: Caller, binding: hosts.HostBinding) -> tuple[str, Source]:
    """The current session id of a host that has a record, and the id's source. Raises Unresolved if it has none."""
    pid = binding.host.pid
    # The harness's own record is current by the time that any hook runs, so it is never behind the binding.
    current = _recorded_by_harness(home, caller)
    if not current:
        locked = hosts.locked_session(home, binding.host)
        current = locked if binding.is_followed_by(locked) else ""
    if current and current != binding.session:
        return current, CONTINUATION
    if not binding.session:
        raise _unresolved(home, UNKNOWN, f"{binding.harness} (pid {pid}) gave no session id when it started", pid)
    if binding.ended:
        fact = f"session {binding.session} of pid {pid} has ended, and no later one is on record"
        raise _unresolved(home, ENDED, fact, pid)
    return binding.session, BINDING


def _session_without_record(home: Home, caller: Caller) -> str:
    """The session id of a host that has no record here. Empty unless the host holds the lock.

    Every recorded session is another host's, so only the lock can show that ours is live in this project.
    """
    assert caller.life
    locked = hosts.locked_session(home, caller.life)
    return locked and (_recorded_by_harness(home, caller) or locked)


def _recorded_by_harness(home: Home, caller: Caller) -> str:
    """The session id that the harness's own files give for the caller's process. Empty unless that is proven."""
    process = caller.process if caller.proven else None
    session = by_name(caller.harness).recorded_session(home.system, process) if process else ""
    return session if is_session_id(session) else ""


def _sole_session(home: Home) -> Session:
    """The project's only live session, or raise Unresolved.

    For a caller with no harness above it, such as a server in a container.
    """
    if corrupt := hosts.corrupt_pids(home):
        raise _unresolved(
            home, CORRUPT, f"{home.state.host(corrupt[0])} is corrupt, and may be a live session's", 0, ""
        )
    found = live_sessions(home)
    if len(found) == 1 and found[0].id:
        if _was_started_by_another(home, found[0]):
            raise _unresolved(home, UNBOUND, "the session that started this process is no longer above it", 0, "")
        return found[0]
    reason = SEVERAL if found[1:] else UNKNOWN if found else NONE
    raise _unresolved(home, reason, "no agent process is above this one", 0, "")


def _was_started_by_another(home: Home, session: Session) -> bool:
    """Whether the environment shows that a session other than `session` started this process.

    An orphan's inherited id is too stale to name its session, but is enough to rule out an unrelated one.
    """
    inherited = {each.shell_session(home.system.environ, None) for each in every()} - {""}
    earlier = [each.earlier for each in hosts.every(home) if each.host.pid == session.pid]
    return bool(inherited) and inherited.isdisjoint([session.id, *" ".join(earlier).split()])


def live_sessions(home: Home) -> tuple[Session, ...]:
    """The project's live sessions, from the hosts' records and the lock."""
    found = []
    bindings = [each for each in hosts.every(home) if each.is_of(home)]
    view = read_lock(home)
    owner = view.binding if view.liveness != DEAD else None
    for binding in bindings:
        later = binding.later_session(owner)
        ids = [later] if later else binding.live_sessions
        found += [Session(each, binding.harness, binding.host.pid, SOLE) for each in ids]
    if owner and owner.session and not any(owner.life.is_same(each.host) for each in bindings):
        found.append(Session(owner.session, owner.harness, owner.life.pid, SOLE))
    return tuple(found)


def _foreign_project_error(home: Home, pid: int, project: str) -> Unresolved:
    """The error for a session that belongs to another project."""
    fact = f"the session of pid {pid} belongs to {one_line(project, 400)}, not to {home.path}"
    return _unresolved(home, FOREIGN, fact, pid, "")


def _unresolved(home: Home, reason: Lack, fact: str, pid: int, remedy: str = RECORD_AGAIN) -> Unresolved:
    """An Unresolved error whose hint lists the project's live sessions."""
    try:
        found = live_sessions(home)
    except FmlockError:
        found = ()
    listed = ", ".join(one_line(f"{each.id} ({each.harness}, pid {each.pid})") for each in found[:_MAX_LISTED])
    more = f" and {len(found) - _MAX_LISTED} more" if found[_MAX_LISTED:] else ""
    hint = f"Nothing was written. Live sessions there: {listed or 'none'}{more}. {remedy}"
    return Unresolved(reason, fact, hint.strip(), pid=pid, candidates=found)


def named_caller(home: Home, host: Host) -> Caller:
    """The host as a Caller, with the best session id available, or with none.

    A best guess is enough for the lock, which goes by the process and only records the id.
    """
    caller = host.caller
    if caller.session or caller.process is None:
        return caller
    try:
        return evolve(caller, session=resolve(home, host).id)
    except Unresolved:
        session = _recorded_by_harness(home, caller)
    harness = by_name(caller.harness)
    if not session and (is_shell_command(home.system, caller.harness, caller.process) or not harness.pid_variable):
        session = harness.shell_session(home.system.environ, caller.process)
    return evolve(caller, session=session if is_session_id(session) else "")
