"""The sessions that wait for a home, in order. Each has one ticket, which it keeps until it hears that it has the home.

Tickets change under the mutex, where the lock also asks who is first. So nobody can take a free home past them.
"""

from contextlib import suppress

from attrs import evolve

from fmlock.agents import caller_at
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LockView
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, ProcessRef
from fmlock.errors import NotOwner, StateError
from fmlock.home import Home, LockedHome
from fmlock.state import pid_files, store
from fmlock.state.record import Ticket

# Between two prompts of its user. Each can end in a wake, and two sessions could pass the home to and fro for ever.
MAX_JOINS = 5


def _own(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    return next((each for each in store.read(home).queue if each.is_of(process, session)), None)


def has_ticket(home: Home, ticket: Ticket) -> bool:
    """Is the session on record, whether or not it still waits?"""
    return _own(home, ticket.process, ticket.session) is not None


def ticket_of(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    return ticket if (ticket := _own(home, process, session)) and ticket.waiting else None


def waiting(home: Home, view: LockView) -> list[Ticket]:
    """Those that are not known to be dead, without one that has been given the home."""
    owner, liveness = view.tenured, home.system.processes.liveness
    tickets = [each for each in store.read(home).queue if each.waiting and liveness(each.process) != DEAD]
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
    old = _own(home, ticket.process, ticket.session)
    if old and old.waiting:
        return
    if old and old.joins >= MAX_JOINS:
        fact = f"this session has queued {MAX_JOINS} times since its user's last prompt"
        raise NotOwner(fact, "End your turn and tell the user. Their next prompt lets it queue again.")
    with store.transaction(home) as record:
        for dead in [each for each in record.queue if home.system.processes.liveness(each.process) == DEAD]:
            _remove(home, dead)
        new = evolve(ticket, since=home.system.now(), joins=old.joins + 1 if old else 1)
        record.queue = [*(each for each in record.queue if each != old), new]


def step_out(home: LockedHome, process: ProcessRef | None, session: str) -> bool:
    """False if it was not waiting."""
    if ticket := ticket_of(home, process, session):
        _replace(home, ticket, evolve(ticket, waiting=False))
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
            if (ticket := _own(held, caller.life, caller.session)) and ticket.waiting:
                _replace(held, ticket, evolve(ticket, joins=0))
            elif ticket:
                _remove(held, ticket)


def _replace(home: LockedHome, old: Ticket, new: Ticket) -> None:
    with store.transaction(home) as record:
        record.queue = [new if each == old else each for each in record.queue]


def _remove(home: LockedHome, ticket: Ticket) -> None:
    # The watcher's file goes first, or the watcher would take the ticket's loss for an accident.
    with suppress(StateError):
        home.files.remove(home.state.line_watcher(ticket.name))
    with store.transaction(home) as record:
        record.queue = [each for each in record.queue if each.name != ticket.name]
