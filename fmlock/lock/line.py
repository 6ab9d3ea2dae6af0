"""The sessions that wait for a home, in order. Each has one ticket, which it keeps until it hears that it has the home.

Tickets change under the mutex, where the lock also asks who is first. So nobody can take a free home past them.
"""

from contextlib import suppress

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, ProcessRef
from fmlock.errors import NotOwner, StateError
from fmlock.harnesses import caller_at
from fmlock.home import Home, LockedHome, pid_files
from fmlock.home.state_dir import TICKET

# Between two prompts of its user. Each can end in a wake, and two sessions could pass the home to and fro for ever.
MAX_JOINS = 5


@frozen(slots=False)
class Ticket(Stored):
    harness: str
    process: ProcessRef
    session: str
    shared: bool = False  # the process is a server of many sessions
    number: int = 0
    since: float = 0.0
    joins: int = 0
    waiting: bool = True  # one that is not is kept only for its count

    @classmethod
    def of(cls, caller: Caller) -> "Ticket":
        assert caller.life
        return cls(caller.harness, caller.life, caller.session, shared=caller.shared)

    @property
    def name(self) -> str:
        return self.process.key + f".{self.session}" * self.shared

    def is_of(self, process: ProcessRef | None, session: str) -> bool:
        return self.process.is_same(process) and (not self.shared or self.session == session)


def _every(home: Home) -> list[Ticket]:
    names = [name.removesuffix(TICKET) for name in home.files.names(home.state.line) if name.endswith(TICKET)]
    if names and not isinstance(home, LockedHome) and home.is_copy:
        return []
    found = ((name, home.files.read_record(home.state.line_ticket(name), Ticket)) for name in names)
    return sorted((each for name, each in found if each and each.name == name), key=lambda each: each.number)


def _own(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    return next((each for each in _every(home) if each.is_of(process, session)), None)


def ticket_of(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    return ticket if (ticket := _own(home, process, session)) and ticket.waiting else None


def waiting(home: Home, view: LockView) -> list[Ticket]:
    """Those that are not known to be dead, without one that has been given the home."""
    owner, liveness = view.tenured, home.system.processes.liveness
    tickets = [each for each in _every(home) if each.waiting and liveness(each.process) != DEAD]
    return [each for each in tickets if not (owner and each.is_of(owner.life, owner.session))]


def first(home: Home, view: LockView) -> Ticket | None:
    """One that is suspended, or may be dead, keeps its place and is passed over: it would hold up the rest for good."""
    return next((each for each in waiting(home, view) if _is_present(home, each)), None)


def _is_present(home: Home, ticket: Ticket) -> bool:
    state = home.system.processes.liveness(ticket.process)
    if state == UNKNOWN and (watcher := pid_files.read(home, path := home.state.line_watcher(ticket.name))):
        state = pid_files.by_kernel_lock(home, path, watcher)
    is_here = ticket.process.place.same_pids(home.system.processes.place)
    return state == ALIVE and not (is_here and successor(home, ticket) is None)  # it may have become another program


def successor(home: Home, ticket: Ticket) -> Caller | None:
    """As its own hooks would identify it. None from another PID namespace, where only they can."""
    if not ticket.process.place.same_pids(home.system.processes.place):
        return None
    caller = caller_at(home.system, ticket.process.pid, ticket.session)
    return caller if ticket.process.is_same(caller.life) else None


def join(home: LockedHome, ticket: Ticket) -> None:
    """A session that is waiting already keeps its place."""
    tickets, old = _every(home), _own(home, ticket.process, ticket.session)
    if old and old.waiting:
        return
    if old and old.joins >= MAX_JOINS:
        fact = f"this session has queued {MAX_JOINS} times since its user's last prompt"
        raise NotOwner(fact, "End your turn and tell the user. Their next prompt lets it queue again.")
    for each in tickets:
        if home.system.processes.liveness(each.process) == DEAD:
            _remove(home, each)
    number, joins = max((each.number for each in tickets), default=0) + 1, old.joins + 1 if old else 1
    home.files.make_directory(home.state.line, parents=False)
    _write(home, evolve(ticket, number=number, since=home.system.now(), joins=joins))


def step_out(home: LockedHome, process: ProcessRef | None, session: str) -> bool:
    """False if it was not waiting."""
    if ticket := ticket_of(home, process, session):
        _write(home, evolve(ticket, waiting=False))
    return bool(ticket)


def depart(home: Home, caller: Caller, *, any_id: bool) -> None:
    """The session is over, or has gone elsewhere. With `any_id`, so is any earlier conversation of its process."""
    ticket = _own(home, caller.life, caller.session)
    if ticket and (any_id or ticket.session in ("", caller.session)):
        with home.mutex() as held:
            _remove(held, ticket)


def note_prompt(home: Home, caller: Caller) -> None:
    """Its user has spoken, so the count begins anew."""
    if (ticket := _own(home, caller.life, caller.session)) and ticket.joins:
        with home.mutex() as held:
            if ticket := _own(held, caller.life, caller.session):
                _write(held, evolve(ticket, joins=0)) if ticket.waiting else _remove(held, ticket)


def _write(home: LockedHome, ticket: Ticket) -> None:
    # Not synced: after a power failure every session is dead.
    home.files.publish(home.state.line_ticket(ticket.name), ticket.to_bytes(), durable=False)


def _remove(home: LockedHome, ticket: Ticket) -> None:
    home.files.remove(home.state.line_ticket(ticket.name))
    with suppress(StateError):
        home.files.remove(home.state.line_watcher(ticket.name))
