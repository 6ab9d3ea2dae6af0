"""One firing of a hook (`Firing`), and that firing as it applies to one home (`HookCall`)."""

import os

from fmlock.agents import current_caller
from fmlock.agents.base import Harness, Payload
from fmlock.agents.hooks import NEVER, SESSION_START, Reply, Waking
from fmlock.core import policy
from fmlock.core.identity import Caller
from fmlock.core.values import Snapshot
from fmlock.errors import StateError
from fmlock.home import Home, index
from fmlock.hooks import landed
from fmlock.lock import arrival
from fmlock.lock.lock import Lock
from fmlock.lock.queue import ticket_of
from fmlock.sessions import moves
from fmlock.state import store, turns, wakes
from fmlock.state.record import Ticket
from fmlock.system.files import unless_the_disk_fails
from fmlock.system.machine import System

# After one registration has handled a session's hook, the others skip that hook for this long.
_TWIN_SECONDS = 10.0


class Firing:
    """One firing of a hook: its payload, its caller and the session's home.

    `agent` is the harness whose settings registered the hook. Some other harnesses load Claude's settings too. `origin`
    is the home that the session started in, if any, and `own` the one that it is in now. `scope` says which
    registration fired.
    """

    def __init__(
        self,
        hook: str,
        system: System,
        agent: Harness,
        payload: Payload,
        *,
        origin: Home | None,
        scope: str,
        timeout: float,
    ) -> None:
        self.hook, self.system, self.agent, self.payload = hook, system, agent, payload
        self.scope, self.timeout = scope, timeout
        self.began = system.now()
        self._caller: list[Caller] = []  # a cache of one item, shared with each HookCall
        self.origin = self.own = origin
        if origin and moves.has_any(origin):
            self.own = moves.follow(origin, self.caller.life)
        is_teammate = bool(self.caller.process and agent.lead_session(self.caller.process))
        if not policy.has_own_home(is_teammate=is_teammate, is_starting=hook == SESSION_START):
            self.own = None

    @property
    def for_user(self) -> bool:
        """Does the registration serve any project, and so name none by its path?"""
        return self.scope != "project"

    @property
    def caller(self) -> Caller:
        if not self._caller:
            self._caller.append(current_caller(self.system, self.agent.hook_session(self.payload)))
        return self._caller[0]

    @property
    def waking(self) -> Waking:
        """How the session can be woken when idle. NEVER if it is unidentified, or runs another harness's hooks."""
        own_hooks = self.caller.harness == self.agent.name and self.caller.anchor
        return self.agent.waking(self.caller, self.payload) if own_hooks else NEVER

    @property
    def can_ask(self) -> bool:
        """For the pre-tool hook: would a question about this call reach the user, or else stop the call?"""
        return self.agent.asks_about(self.system, self.caller, self.payload)

    @property
    def is_typed(self) -> bool:
        """For the prompt hook: is this the user's own prompt?"""
        return self.agent.is_typed(self.payload) and wakes.HEADING not in self.agent.prompt(self.payload)

    def at(self, home: Home) -> "HookCall":
        return HookCall(self, home)

    def elsewhere(self) -> "list[HookCall]":
        """The other homes that the session may hold."""
        caller = self.caller
        listed = index.held_by(self.system, caller.life, self.own) if caller.life else []
        homes = {
            each.state: each.home(self.system) for each in listed if not caller.shared or each.session == caller.session
        }
        if self.origin and self.origin is not self.own:
            homes[self.origin.state.root] = self.origin
        return [self.at(home) for home in homes.values()]


class HookCall(Firing):
    """A firing as it applies to one home, which need not be the session's own."""

    def __init__(self, firing: Firing, home: Home) -> None:
        vars(self).update(vars(firing))
        self.home = home

    def recover(self) -> None:
        """Restore the home's state if it was wiped.

        A hook that looks for work before it reads the lock must call this, or after a wipe it would find no work.
        """
        if not self.home.files.info(self.home.state.binding):
            self.lock.check(self.caller)

    @property
    def outside(self) -> bool:
        """Is this a home other than the session's own?"""
        return self.home is not self.own

    @property
    def lock(self) -> Lock:
        return Lock(self.home)

    def resume(self, snapshot: Snapshot) -> None:
        """Mark the owner as working before its prompt or tool call, so that the home is not handed over.

        Raises Fenced if the home has just changed hands.
        """
        is_subagent = self.agent.is_subagent(self.payload)
        try:
            if is_subagent or self.agent.outlasts_turn(self.payload):
                turns.mark(self.home, turns.job(snapshot.key, str(self.payload.get("agent_id"))))
        except StateError:
            is_subagent = False  # without its job mark, count the call as the session's own turn
        if is_subagent:
            self.lock.await_move(snapshot)
        else:
            self.lock.resume(snapshot)

    def landed(self, *, is_heard: bool = True) -> Reply:
        """Wait for any landing to end, and say what has landed. Call this after `resume`. Raises Busy."""
        if not self.lock.has_landings:
            return Reply("")
        is_heard = is_heard and not self.agent.is_subagent(self.payload)
        return landed.report(self.home, is_heard=is_heard, is_outside=self.outside)

    def has_arrived(self, snapshot: Snapshot) -> bool:
        """Has the home changed hands, with work still to save or the new owner still to be told?"""
        return arrival.read(self.home, snapshot) is not None

    @property
    def ticket(self) -> Ticket | None:
        """The session's ticket, if it is in the home's queue."""
        return ticket_of(self.home, self.caller.life, self.caller.session)

    def is_twin(self) -> bool:
        """Has another registration, such as the user's or the plugin's, claimed this event? If not, claim it.

        Whichever comes first acts, so none needs to know which settings the harness has loaded.
        """
        if self.caller.life is None:
            return False
        key, now = f"{self.hook} {self.caller.life.pid} {self.caller.session}", self.home.system.now()
        registration = f"{self.scope} {self.agent.name} {os.path.dirname(__file__)[-200:]}"
        # On a full disk both registrations act, rather than neither.
        with unless_the_disk_fails(), self.home.mutex() as held, store.transaction(held) as record:
            recent = {each: claim for each, claim in record.claims.items() if abs(now - claim[1]) < _TWIN_SECONDS}
            if key in recent and recent[key][0] != registration:
                return True
            record.claims = recent | {key: (registration, now)}
        return False
