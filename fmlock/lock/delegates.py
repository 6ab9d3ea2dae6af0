"""Agents that act for the owner: those that it starts under `fmlock exec` or `fmlock run`, and its teammates.

Such a command's process is stored in the record, and counts for one tenure. An environment variable would not do: an
agent's daemon hands the environment of whoever started it to every later session.
"""

from contextlib import suppress

from attrs import evolve

from fmlock.agents import by_name, recognise
from fmlock.core.identity import SANDBOX, Caller
from fmlock.core.ownership import Claim
from fmlock.core.values import DEAD, Binding, Process
from fmlock.errors import Busy, StateError
from fmlock.home import Home, LockedHome
from fmlock.state import store
from fmlock.state.record import Delegate


def appoint(home: Home, owner: Binding, delegate: Delegate) -> None:
    """Record a delegate of the owner, taking the mutex if it is new.

    Never raises: if it cannot be recorded, an agent under this process is a reader and is told so.
    """
    with suppress(StateError, Busy):
        if delegate not in every(home, owner):
            with home.mutex() as held:
                add(held, owner, delegate)


def add(home: LockedHome, owner: Binding, delegate: Delegate) -> None:
    """Record a delegate of the owner, and forget the delegates that have died."""
    liveness = home.system.processes.liveness
    with store.transaction(home) as record:
        facts = record.of(owner)
        kept = [each for each in facts.delegates if each.process != delegate.process and liveness(each.process) != DEAD]
        record.put(owner, evolve(facts, delegates=(*kept, delegate)))


def every(home: Home, owner: Binding) -> tuple[Delegate, ...]:
    """All recorded delegates of the owner's tenure, including dead ones."""
    return store.read(home).of(owner).delegates


def kinship(home: Home, owner: Binding, caller: Caller, claim: Claim) -> Claim:
    """Return `claim` with the caller's relation to the owner: is it a delegate, and did the owner start it?"""
    appointed = every(home, owner)
    if caller.hidden:
        return evolve(claim, delegated=any(each.session == caller.session for each in appointed))
    # A server or a pool outlives whoever started it, and works for others too.
    if caller.process is None or caller.shared or caller.pooled:
        return claim
    system, place = home.system, home.system.processes.place
    line, launcher = _up_to_launcher(home, caller) if appointed or owner.visitor else ([], None)
    under_command = any(each.process.is_same(process.ref(place)) for each in appointed for process in line)
    launched = launcher is not None and owner.life.is_same(launcher.ref(place))
    if launched and not owner.proven:  # a server's sessions share its process, so compare the session id too
        launched = by_name(owner.harness).shell_session(system.environ, launcher) == owner.session
    return evolve(claim, delegated=under_command or _in_one_team(home, owner, caller), launched=launched)


def is_nested(home: Home, caller: Caller) -> bool:
    """Did another agent start this one? A server and a pool do not show who started a session."""
    if caller.process is None or caller.shared or caller.pooled:
        return False
    return bool(by_name(caller.harness).lead_session(caller.process) or _up_to_launcher(home, caller)[1])


def _in_one_team(home: Home, owner: Binding, caller: Caller) -> bool:
    """Are the owner and the caller in one agent team?

    True if the owner leads the caller's team, or if it is a visiting teammate and the caller is its lead or another
    teammate.
    """
    processes, lead_of = home.system.processes, by_name(caller.harness).lead_session
    if owner.harness != caller.harness or caller.process is None:
        return False
    lead = lead_of(caller.process)
    holder = processes.live_process(owner.anchor.pid) if owner.visitor else None
    owners_lead = lead_of(holder) if holder and owner.anchor.is_same(holder.ref(processes.place)) else ""
    return owners_lead == (lead or caller.session) if owners_lead else bool(lead) and lead == owner.session


def _up_to_launcher(home: Home, caller: Caller) -> tuple[list[Process], Process | None]:
    """The caller's anchor and its ancestors below the next agent process, and that agent process, if any."""
    assert caller.anchor
    line: list[Process] = []
    for process in home.system.processes.ancestry(caller.anchor.pid):
        harness = recognise(process) if line else None
        is_own = harness and harness.has_launcher and harness.name == caller.harness and len(line) == 1
        if harness and not is_own and harness.role(process) != SANDBOX:
            return line, process
        line.append(process)
    return line, None
