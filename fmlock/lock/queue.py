"""The sessions that wait for a home, in order. Each has one ticket, which it keeps until it hears that it has the home.

Tickets change under the mutex, where the lock also asks who is first. So nobody can take a free home out of turn.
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

# How often a session may join the queue between two prompts of its user. Each join can end in a wake, so without a
# limit two sessions could pass the home back and forth for ever.
MAX_JOINS = 5


def _find_ticket(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    """The session's ticket, whether or not it still waits."""
    return next((each for each in store.read(home).queue if each.is_of(process, session)), None)


def has_ticket(home: Home, ticket: Ticket) -> bool:
    """Does the record have a ticket for this ticket's session, whether or not it still waits?"""
    return _find_ticket(home, ticket.process, ticket.session) is not None


def ticket_of(home: Home, process: ProcessRef | None, session: str) -> Ticket | None:
    """The session's ticket, if it is waiting."""
    return ticket if (ticket := _find_ticket(home, process, session)) and ticket.waiting else None


def waiting(home: Home, view: LockView) -> list[Ticket]:
    """The waiting tickets in order, leaving out sessions that are known to be dead and the current owner."""
    owner, liveness = view.tenured, home.system.processes.liveness
    tickets = [each for each in store.read(home).queue if each.waiting and liveness(each.process) != DEAD]
    return [each for each in tickets if not (owner and each.is_of(owner.life, owner.session))]


def first(home: Home, view: LockView) -> Ticket | None:
    """The first waiting session that is known to be running.

    A session that is suspended, or may be dead, keeps its place but is skipped: it could hold up the rest for good.
    """
    return next((each for each in waiting(home, view) if _is_present(home, each)), None)


def _is_present(home: Home, ticket: Ticket) -> bool:
    """Is the ticket's session known to be running, and not suspended?"""
    state = home.system.processes.liveness(ticket.process)
    if state == UNKNOWN and (watcher := pid_files.read(home, path := home.state.queue_watcher(ticket.name))):
        state = pid_files.by_kernel_lock(home, path, watcher)
    is_here = ticket.process.place.same_pids(home.system.processes.place)
    return state == ALIVE and not (is_here and successor(home, ticket) is None)  # it may have become another program


def successor(home: Home, ticket: Ticket) -> Caller | None:
    """The ticket's session as a `Caller`, as its own hooks would identify it.

    None if the process is not that session any more, or is in another PID namespace, where only its hooks can tell.
    """
    if not ticket.process.place.same_pids(home.system.processes.place):
        return None
    caller = caller_at(home.system, ticket.process.pid, ticket.session)
    return caller if ticket.process.is_same(caller.life) else None


def join(home: LockedHome, ticket: Ticket) -> None:
    """Put the session at the end of the queue, unless it is waiting already. Raises NotOwner past `MAX_JOINS`."""
    old = _find_ticket(home, ticket.process, ticket.session)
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


def stop_waiting(home: LockedHome, process: ProcessRef | None, session: str) -> bool:
    """Mark the session's ticket as not waiting, but keep it for its count of joins. False if it was not waiting."""
    if ticket := ticket_of(home, process, session):
        _replace(home, ticket, evolve(ticket, waiting=False))
    return bool(ticket)


def remove_ticket(home: Home, caller: Caller, *, any_id: bool) -> None:
    """Remove the ticket of a session that has ended or gone elsewhere.

    With `any_id`, remove it even if an earlier conversation of the same process took it.
    """
    ticket = _find_ticket(home, caller.life, caller.session)
    if ticket and (any_id or ticket.session in ("", caller.session)):
        with home.mutex() as held:
            _remove(held, ticket)


def note_prompt(home: Home, caller: Caller) -> None:
    """Reset the session's count of joins, since its user has sent a prompt."""
    if (ticket := _find_ticket(home, caller.life, caller.session)) and ticket.joins:
        with home.mutex() as held:
            if (ticket := _find_ticket(held, caller.life, caller.session)) and ticket.waiting:
                _replace(held, ticket, evolve(ticket, joins=0))
            elif ticket:
                _remove(held, ticket)


def _replace(home: LockedHome, old: Ticket, new: Ticket) -> None:
    with store.transaction(home) as record:
        record.queue = [new if each == old else each for each in record.queue]


def _remove(home: LockedHome, ticket: Ticket) -> None:
    """Delete a ticket and its watcher's pid file."""
    # The watcher's file goes first, or the watcher would take the ticket's loss for an accident.
    with suppress(StateError):
        home.files.remove(home.state.queue_watcher(ticket.name))
    with store.transaction(home) as record:
        record.queue = [each for each in record.queue if each.name != ticket.name]
