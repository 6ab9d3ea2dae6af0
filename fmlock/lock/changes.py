"""The lock's operations that take the mutex. `Lock` is their interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from attrs import evolve

from fmlock.agents import by_name
from fmlock.core import legacy, policy
from fmlock.core.identity import SESSION, Caller
from fmlock.core.lockfiles import (
    DAMAGED,
    FORCED,
    FREE,
    LEGACY,
    REKEYED,
    RELEASED,
    TURNED_AWAY,
    Change,
    LockView,
)
from fmlock.core.ownership import UNDER_COMMAND, Acquisition, Decision
from fmlock.core.values import DEAD, Binding, Snapshot
from fmlock.errors import Busy, FmlockError, NotOwner, StateError
from fmlock.home import Home, LockedHome, index
from fmlock.lock import arrival, fence, idleness, keeper, lease, queue, refusals, updates, writing
from fmlock.lock.reading import read_lock
from fmlock.lock.refusals import not_idle, unidentified
from fmlock.lock.succession import Succession, last_generation, note
from fmlock.state import store, turns
from fmlock.state.record import BY_TAKEOVER, BY_TURN, WAS_FREE, Ticket
from fmlock.system import logs

_RETRY_SECONDS = 0.1


class Judge(Protocol):
    """The signature of `Lock.judge`."""

    def __call__(self, caller: Caller, inherits: tuple[str, ...] = ()) -> Decision: ...


class Changes:
    """Carries out changes of one home's lock. Most methods are documented at their namesakes in `Lock`."""

    def __init__(self, home: Home, judge: Judge) -> None:
        self._home, self._system, self._judge = home, home.system, judge

    @contextmanager
    def _exclusive(self) -> Iterator[LockedHome]:
        """Holds the mutex, and afterwards saves the work for a tenure that began under it."""
        with fence.exclusive(self._home) as (held, sweep):
            self._succession = Succession(self._home, held, sweep)
            yield held
        if begun := self._succession.begun:
            with suppress(FmlockError):  # the new owner's first hook tries again
                updates.await_landings(self._home)
                arrival.save_previous_work(self._home, begun)

    def roll_forward(self) -> None:
        """Finish a lock change that was cut short, or bring back lock files that were deleted."""
        with self._exclusive() as held:
            writing.roll_forward(held, read_lock(held))

    def log_legacy(self, view: LockView) -> None:  # fm-remove-legacy-lock-compat
        """Log that a legacy lock was accepted. If the log cannot be written this raises, so the caller is refused."""
        logs.append_line(self._home.files, self._home.state.legacy_log, legacy.log_line(self._home.path, view))

    def acquire(
        self,
        caller: Caller,
        inherits: tuple[str, ...],
        *,
        upgrade: bool,
        wait: float,
        visit: bool,
        movable: bool,
        in_turn: bool,
    ) -> Acquisition:
        if caller.anchor is None:
            decision = self._judge(caller)
            if decision.rule is UNDER_COMMAND and (snapshot := decision.snapshot):
                return Acquisition(snapshot.anchor.pid, snapshot)
            raise unidentified(caller)
        refusal: FmlockError | None = None
        grant = None
        for left in self._system.tries(wait, _RETRY_SECONDS):
            # Poll without the mutex while still refused, so that waiting callers do not compete for it.
            if refusal and left > 0 and self._judge(caller).is_refused:
                continue
            try:
                with self._exclusive() as held:
                    decision, grant = self._move_if_due(
                        held, self._judge(caller, inherits), in_turn=in_turn, visit=visit
                    )
                    if decision.is_owner or decision.may_acquire:
                        granted = self._grant(held, decision, upgrade=upgrade, visit=visit, movable=movable)
                        return grant or granted
                # Word the refusal outside the mutex, so that many refused callers do not delay the new owner.
                refusal = refusals.refusal(self._home, decision)
            except Busy as error:
                refusal = error
        assert refusal
        note(self._home, TURNED_AWAY, caller, 0, detail=refusal.fact)
        raise refusal

    def _move_if_due(
        self, held: LockedHome, decision: Decision, *, in_turn: bool, visit: bool
    ) -> tuple[Decision, Acquisition | None]:
        """Move the home, if the policy says so, to the first in the queue or to the caller.

        Returns the caller's decision afterwards, and the new owner's acquisition if the home moved.
        """
        view, caller, grant = decision.view, decision.caller, None
        action = policy.at_request(decision, owner := idleness.OwnerFacts(held, view), in_turn=in_turn).action
        if action == policy.PASS_ON and owner.first_in_queue:
            grant = self._succession.pass_to(view, owner.first_in_queue, caller)
        elif action == policy.TAKE:
            grant = self._succession.move(view, caller, BY_TURN, visitor=visit)
        return (self._judge(caller), grant) if grant else (decision, None)

    def pass_on(self, sleeper: Ticket | None) -> None:
        # Check without the mutex first, since waiting sessions call this repeatedly.
        if idleness.next_owner(self._home, read_lock(self._home)):
            with self._exclusive():
                self._succession.pass_on()
                if sleeper and (begun := self._succession.begun) and sleeper.is_of(begun.life, begun.session):
                    self._succession.begun = None

    def _grant(self, held: LockedHome, decision: Decision, *, upgrade: bool, visit: bool, movable: bool) -> Acquisition:
        """Give the lock to a caller that owns it or may acquire it, beginning a new tenure if one is needed."""
        view, caller = decision.view, decision.caller
        if decision.may_acquire:
            self._succession.require_fit(caller)
        elif view.kind == LEGACY:  # fm-remove-legacy-lock-compat
            self.log_legacy(view)
            if not (upgrade and legacy.may_upgrade(view, caller, _helper_pids(caller))):
                return Acquisition(view.pid, None)
        elif view.tenured:
            if not movable:
                turns.pin(held, view.tenured)
            return self._reenter(held, decision, view.tenured, stays=not visit)
        detail = "; ".join(filter(None, ("as a visitor" if visit else "", _why_free(decision))))
        movable = movable and not decision.is_owner  # another program's lock was taken by a plain request
        return self._succession.begin_tenure(view, caller, WAS_FREE, detail=detail, visitor=visit, movable=movable)

    def _reenter(self, held: LockedHome, decision: Decision, binding: Binding, *, stays: bool) -> Acquisition:
        """Acquire again as the current owner, recording any new session id. With `stays`, a visit becomes ownership."""
        old = binding
        if decision.has_new_id:
            binding = evolve(binding, session=decision.caller.session)
        if stays and decision.is_visitor:
            binding = evolve(binding, visitor=False)
        if binding != old:
            writing.commit(held, decision.view, binding, generation=binding.tenure.generation, cause=REKEYED)
            was = f"session {old.session or '(none)'}" if decision.has_new_id else "a visitor"
            note(self._home, REKEYED, binding, binding.tenure.generation, detail=f"was {was}")
            keeper.vouch(held, binding)
        else:
            writing.roll_forward(held, decision.view)
        return Acquisition(binding.anchor.pid, binding.snapshot())

    def snapshot(self, caller: Caller) -> Snapshot:
        with self._home.mutex():
            decision = self._judge(caller)
        if not decision.is_owner:
            raise refusals.refusal(self._home, decision)
        if decision.snapshot is None:
            fact = f"another program wrote this lock (pid {decision.view.pid}), so tasks and wakes are off"
            raise NotOwner(fact, "Session start upgrades it, and so does `fmlock takeover`.")
        return decision.snapshot

    def release(self, caller: Caller, cause: str) -> None:
        if caller.anchor is None and self._judge(caller).rule is not UNDER_COMMAND:
            raise unidentified(caller)
        with self._exclusive() as held:
            decision = self._judge(caller)
            if not decision.is_owner:
                raise refusals.refusal(self._home, decision)
            if decision.is_delegate:
                raise NotOwner(
                    f"this agent only acts for the owner, pid {decision.view.pid}", "Leave the release to that."
                )
            self._free(held, decision.view, RELEASED, detail=cause)

    def end_tenure(self, snapshot: Snapshot, cause: str, provided: Callable[[], bool] | None) -> None:
        with self._exclusive() as held:
            view = fence.view_of(held, snapshot)
            # The visitor may have become a full owner since its keeper or hook judged it.
            if provided is None or (view.tenured and view.tenured.visitor and provided()):
                self._free(held, view, RELEASED, detail=cause)

    def _free(self, held: LockedHome, view: LockView, change: Change, *, detail: str) -> None:
        """Commit a release, log it, and pass the home to the first in the queue, if any."""
        generation, displaced = last_generation(self._home, view), view if change == FORCED else None
        if view.binding:  # an owner whose ticket is still waiting would get the home again from the queue
            with suppress(StateError):
                queue.stop_waiting(held, view.binding.life, view.binding.session)
        writing.commit(held, view, None, generation=generation, cause=change)
        turns.clear(held, None)
        index.record_holder(held, None)
        note(self._home, change, view.binding or Caller(), generation, detail=detail, old=displaced, pid=view.pid)
        with suppress(FmlockError):  # the release has happened, and the next to want the home passes it on
            self._succession.pass_on()

    def hand_back(self) -> None:
        with self._exclusive() as held:
            if (view := read_lock(held)).tenured:
                writing.leave_bare_pid(held, view)
                index.record_holder(held, None)

    def displace(self, successor: Caller | None, shown: LockView | None, reason: str) -> Acquisition:
        """Remove the owner on a person's orders, and give the home to `successor` or, without one, free it.

        `shown` is the lock that the person saw, or None if it was unreadable. Raises Busy if another live owner has
        taken the home since.
        """
        if successor and successor.anchor is None:
            raise unidentified(successor)
        with self._exclusive() as held:
            if successor:
                lease.require_none(held)
            store.set_aside_if_unreadable(held)
            try:
                view = read_lock(held)
            except StateError:
                if shown:
                    raise
                writing.set_aside_unreadable(held)
                view = shown = read_lock(held)
            if view.liveness != DEAD and (shown is None or _owner_key(view) != _owner_key(shown)):
                raise Busy("the project changed hands while you were being asked", "Nothing was changed; look again.")
            if successor:
                return self._succession.begin_tenure(view, successor, BY_TAKEOVER, detail=reason, movable=True)
            self._free(held, view, FORCED, detail=reason)
            return Acquisition(0, None)

    def take_from_idle(self, successor: Caller, reason: str) -> Acquisition:
        with self._exclusive() as held:
            if grant := self._succession.move(view := read_lock(held), successor, BY_TAKEOVER, reason=reason):
                return grant
        raise not_idle(self._home, view)


def _helper_pids(caller: Caller) -> list[int]:
    """The pids in the caller's run that are not single sessions, such as pools and daemons."""
    return [process.pid for process in caller.run if by_name(caller.harness).role(process) != SESSION]


def _owner_key(view: LockView) -> object:
    """A value that differs between two views if the lock changed hands."""
    return view.tenured.tenure if view.tenured else view.pid


def _why_free(decision: Decision) -> str:
    """Why the caller could take a lock that was not free, for the journal. Empty if it was free."""
    view = decision.view
    if view.kind == FREE:
        return ""
    if view.kind == DAMAGED:
        return f"repaired: {view.problem}"
    if view.liveness == DEAD:
        return f"pid {view.pid} was dead"
    if decision.is_owner:
        return "upgraded a lock that another program wrote"
    if view.binding and view.binding.visitor:
        return f"the visitor, pid {view.pid}, started this agent"
    return f"the conversation of pid {view.pid} moved to the background"
