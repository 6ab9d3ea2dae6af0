"""What `acquire --queue` and `release` do for a session that does not own the project."""

from fmlock.agents import by_name
from fmlock.cli.options import Invocation
from fmlock.core.ownership import Acquisition
from fmlock.core.values import DEAD
from fmlock.errors import Busy, NotOwner
from fmlock.lock import queue, refusals
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.sessions import hosts
from fmlock.state import activity, store
from fmlock.state.record import Ticket


def _ticket(run: Invocation) -> Ticket | None:
    """The caller's queue ticket, or None if its process is unknown.

    A sandbox hides the session's process, so there it is looked up in the records that the session's hooks wrote.
    """
    caller = run.caller
    if caller.anchor:
        return Ticket.of(caller)
    known = [each for each in hosts.every(run.home) if caller.hidden and caller.session in each.live_sessions]
    known = [each for each in known if each.harness == caller.harness and caller.declared_pid in (0, each.host.pid)]
    return Ticket(caller.harness, known[-1].host, caller.session, shared=known[-1].shared) if known else None


def join(run: Invocation) -> Acquisition | None:
    """Take the project if possible, and return the grant. Otherwise join the queue, say so, and return None."""
    home, caller, lock = run.home, run.caller, Lock(run.home)
    decision = lock.check(caller)
    if decision.is_owner:
        return Acquisition(decision.view.pid, decision.snapshot)
    if (ticket := _ticket(run)) is None:
        raise refusals.unidentified(caller)
    try:
        if caller.anchor:
            return lock.acquire(caller, movable=True, in_turn=True)
    except (NotOwner, Busy):
        pass
    if (host := hosts.read(home, ticket.process)) and host.source == hosts.VISIT:
        fact = f"this session works in another folder, where the queue of {home.path} would not reach it"
        raise NotOwner(fact, "Try the write again later, or use `fmlock exec --wait SECONDS -- COMMAND` there.")
    with home.mutex() as held:
        queue.join(held, ticket)
    # The owner may have let go just before, and found the queue empty.
    lock.try_to_pass_on()
    if (decision := lock.judge(caller)).is_owner:
        return Acquisition(decision.view.pid, decision.snapshot, fresh=True)
    _show_position(run, ticket)
    return None


def _show_position(run: Invocation, ticket: Ticket) -> None:
    """Print the session's position in the queue, and how it will learn that its turn has come."""
    home, view = run.home, read_lock(run.home)
    names = [each.name for each in queue.waiting(home, view)]
    place = names.index(ticket.name) + 1 if ticket.name in names else 1
    has_hooks = hosts.read(home, ticket.process) is not None
    is_woken = has_hooks and by_name(ticket.harness).can_be_woken and not activity.is_away(home)
    lines = [f"queued: this session is number {place} in the queue for {home.path}, and is read-only until then."]
    if view.liveness != DEAD:
        until = "is idle or ends" if refusals.takes_turns(home, view) else "ends or releases it"
        lines.append(
            f"The owner is {refusals.owner_with_condition(home, view)}. The project moves on when that {until}."
        )
    lines.append(
        "End your turn and do not poll: fmlock wakes you when the project is yours."
        if is_woken
        else "Nothing can wake this session now, so `fmlock check` or your next write will show when it is yours."
    )
    lines.append("`fmlock release` leaves the queue.")
    data = {"owner": False, "queued": True, "position": place, "home": home.path, "woken": is_woken}
    run.show(data, "\n".join(lines))


def leave(run: Invocation) -> bool:
    """Take the caller out of the queue. False if it was not waiting."""
    home = run.home
    if not store.read(home).queue or (ticket := _ticket(run)) is None:
        return False
    with home.mutex() as held:
        # Check under the mutex: a session that has just been given the project must release it instead.
        return not Lock(held).judge(run.caller).is_owner and queue.stop_waiting(held, ticket.process, ticket.session)
