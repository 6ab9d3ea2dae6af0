"""The session lock.

    check      may this caller act? It takes no mutex.
    acquire    take the home if the ownership rules allow, and return a snapshot. A new tenure gets its keeper.
               A free home goes to the first in the queue, and the caller is then refused.
    resume     keep the home from moving, as the owner's turn begins.
    settle     wait until no landing is changing the files. An owner does so after `resume`, and `acquire` does.
    fenced     do a write only while a snapshot's tenure lasts.
    release    give the home up. `take_over` and `force_release` are for a person, and ignore the rules.

A call that would change something decides again under the mutex, so a stale first look does no harm. A crash
leaves the old owner or the new one (see core/lockfiles.py). A refusal raises an exception with the facts.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property

from fmlock.core import policy
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import LEGACY, LockView
from fmlock.core.ownership import Acquisition, Claim, Decision, decide
from fmlock.core.values import EXEC, Snapshot
from fmlock.errors import Busy, FmlockError, StateError
from fmlock.home import Home, LockedHome, index
from fmlock.lock import changes, delegates, fence, idleness, keeper, updates
from fmlock.lock.reading import KEEPER, is_mirrored, needs_keeper, read_lock
from fmlock.lock.refusals import refusal
from fmlock.state import hook_log, store, turns
from fmlock.state.record import Ticket


class Lock:
    """One home's session lock. It keeps no state: every call reads the files again."""

    def __init__(self, home: Home) -> None:
        self.home = home

    def judge(self, caller: Caller, inherits: tuple[str, ...] = ()) -> Decision:
        """Read the lock and decide what the caller may do, with no side effect. To act on the answer, use `check`."""
        view = read_lock(self.home)
        decision = decide(view, caller, claim := Claim(self._under_holder(view), inherits))
        if decision.is_refused and view.tenured:
            return decide(view, caller, delegates.kinship(self.home, view.tenured, caller, claim))
        return decision

    def check(self, caller: Caller) -> Decision:
        """Decide what the caller may do. For an owner, also bring the lock's files up to date and log a legacy lock."""
        decision = self.judge(caller)
        # Firstmate's scripts read only the mirrors, so an owner does not act while those name another owner.
        view = decision.view
        lacks_site = view.tenured and view.record and view.record.site is None
        if decision.is_owner and (view.lagging or lacks_site) and not caller.hidden:
            self._changes().roll_forward()
            decision = self.judge(caller)
        if decision.is_owner and decision.view.kind == LEGACY:  # fm-remove-legacy-lock-compat
            self._changes().log_legacy(decision.view)
        return decision

    def require(self, caller: Caller) -> Decision:
        """Like `check`, but raises the refusal unless the caller is the owner."""
        decision = self.check(caller)
        if not decision.is_owner:
            raise self.refusal(decision)
        return decision

    def refusal(self, decision: Decision) -> FmlockError:
        """The exception that explains why the caller is not the owner. It is returned, not raised."""
        return refusal(self.home, decision)

    def acquire(
        self,
        caller: Caller,
        *,
        inherits: tuple[str, ...] = (),
        upgrade: bool = False,
        wait: float = 0.0,
        visit: bool = False,
        movable: bool = False,
        in_turn: bool = False,
    ) -> Acquisition:
        """Take the home for the caller, waiting up to `wait` seconds, or raise the refusal.

        `upgrade` turns the caller's legacy lock into a binding. `inherits` is for session start only: see `Claim`. With
        `visit` the caller becomes a visitor. A visitor that acquires without `visit` becomes a full owner.

        With `in_turn` the caller gets an idle owner's home where the settings allow, and with `movable` it may lose the
        home in the same way. Without `movable` it keeps the home, even if a hook had taken that as movable.
        """
        if caller.anchor:
            decision = self.judge(caller)
            settled = not (decision.has_new_id or decision.view.lagging)
            snapshot = decision.snapshot if settled else None
            is_as_wanted = snapshot and (visit or not snapshot.visitor) and is_mirrored(self.home, snapshot)
            if snapshot and is_as_wanted and (movable or self._pin(snapshot)):
                return Acquisition(snapshot.anchor.pid, snapshot)
        wait = self.patience(caller, wait)
        grant = self._changes().acquire(
            caller, inherits, upgrade=upgrade, wait=wait, visit=visit, movable=movable, in_turn=in_turn
        )
        self.settle()
        return grant

    @property
    def has_landings(self) -> bool:
        """Is a landing under way, or not yet reported to the owner?"""
        return updates.has_landings(self.home)

    def settle(self) -> None:
        """Wait until no landing is changing the files, or raise Busy. A landing that was killed is undone."""
        updates.await_landings(self.home)

    def _pin(self, snapshot: Snapshot) -> bool:
        """Keep the tenure from moving unasked. Returns False if another session may have claimed the home first."""
        turns.pin(self.home, snapshot)
        return self._is_unmoved(snapshot)

    def _is_unmoved(self, snapshot: Snapshot) -> bool:
        """Does the tenure still last, with no other session claiming the home?"""
        # In this order: a taker commits, and then removes its claim.
        return not turns.has(self.home, snapshot.key + turns.MOVING) and self.lasts(snapshot)

    def await_move(self, snapshot: Snapshot) -> None:
        """Wait for any hand-over that is under way, and raise Fenced if the home has gone to another session."""
        if not self._is_unmoved(snapshot):
            with self.fenced(snapshot) as held:
                turns.change(held, snapshot.key, turns.MOVING, turns.IDLE)  # left by a taker that was killed

    def resume(self, snapshot: Snapshot) -> None:
        """Mark the owner as working, so that the home cannot move. Raises Fenced if it has moved already."""
        # The mark is named after the session, so another of its hooks may have made it for a later tenure.
        if turns.resume(self.home, snapshot.key) and self.lasts(snapshot):
            return
        try:
            with self.fenced(snapshot) as held:
                turns.begin(held, snapshot.key)
        except (Busy, StateError):
            # With no `idle` or `moving` mark the owner counts as working anyway, so a full disk need not stop it.
            marks = {snapshot.key + turns.IDLE, snapshot.key + turns.MOVING}
            if marks.intersection(self.home.files.names(self.home.state.turns)) or not self.lasts(snapshot):
                raise

    def pass_on(self, sleeper: Ticket | None = None) -> None:
        """Give the home to the first in the queue, if it may move.

        If that is `sleeper`, which the caller is about to wake, the hook of the woken turn saves the work.
        """
        self._changes().pass_on(sleeper)

    def try_to_pass_on(self) -> None:
        """Like `pass_on`, but never raises: whoever waits for the home tries again."""
        with suppress(FmlockError):
            self.pass_on()

    def patience(self, caller: Caller, wait: float) -> float:
        """Say how much of `wait` the caller may spend waiting for the home."""
        home = self.home
        may_wait = wait and policy.may_wait(idleness.OwnerFacts(home, read_lock(home)), HeldHomes(home, caller))
        return wait if may_wait else 0.0

    def snapshot(self, caller: Caller) -> Snapshot:
        """The owner's snapshot, taken under the mutex. Never acquires."""
        return self._changes().snapshot(caller)

    def fenced(self, snapshot: Snapshot) -> AbstractContextManager[LockedHome]:
        """Hold the mutex for a block that may run only in the snapshot's tenure. Raises Fenced if that has ended.

        Keep the block short: everyone else's changes wait for it.
        """
        return fence.fenced(self.home, snapshot)

    def restore_keeper(self, snapshot: Snapshot) -> None:
        """Start the tenure's keeper again if it was killed or is outdated, and wait until it is ready. Never raises."""
        try:
            if needs_keeper(self.home, snapshot):
                with self.fenced(snapshot) as held:
                    keeper.start(held, snapshot)
                    with suppress(StateError):  # the fast path needs the record's file after a wipe or an upgrade
                        store.write_out(held)
                self.home.system.spawner.await_ready()
        except FmlockError as error:
            hook_log.write(self.home, KEEPER, f"could not start: {error}")

    def recover(self) -> None:
        """Bring back a state directory that was deleted under its owner."""
        self._changes().roll_forward()

    def lasts(self, snapshot: Snapshot) -> bool:
        """Is the snapshot's tenure still current? Only a hint for giving up early: `fenced` makes a write safe."""
        return fence.lasts(self.home, snapshot)

    def release(self, caller: Caller, cause: str = "") -> None:
        """Give the home up, with `cause` for the journal. Raises unless the caller is the owner itself."""
        self._changes().release(caller, cause)

    def end_tenure(self, snapshot: Snapshot, cause: str, *, provided: Callable[[], bool] | None = None) -> None:
        """Release the home if the snapshot's tenure still lasts; otherwise raise Fenced.

        With `provided`, release only if the owner is still a visitor and `provided()`, called under the mutex, is true.
        """
        self._changes().end_tenure(snapshot, cause, provided)

    def hand_back(self) -> None:
        """Turn the lock into a bare pid, so that firstmate's own scripts go on seeing a live owner as the owner."""
        self._changes().hand_back()

    def take_over(self, successor: Caller, shown: LockView | None, reason: str) -> Acquisition:
        """Give the home to `successor` on a person's orders, whoever owns it.

        `shown` is the lock that the person agreed to displace, or None if it was unreadable.
        """
        return self._changes().displace(successor, shown, reason)

    def take_from_idle(self, successor: Caller, reason: str) -> Acquisition:
        """Give the home to `successor` on a person's orders, but only if the owner is idle or dead. Else raise Held."""
        return self._changes().take_from_idle(successor, reason)

    def force_release(self, shown: LockView | None, reason: str) -> None:
        """Free the home on a person's orders, whoever owns it. `shown` is as for `take_over`."""
        self._changes().displace(None, shown, reason)

    def _under_holder(self, view: LockView) -> bool:
        """Does an `fmlock exec` command hold the lock, and is this process that command or a descendant of it?"""
        if not (view.binding and view.binding.harness == EXEC):
            return False
        return self.home.system.processes.is_below(self.home.system.own_pid(), view.binding.anchor)

    def _changes(self) -> "changes.Changes":
        return changes.Changes(self.home, self.judge)


class HeldHomes:
    """Facts about the homes besides `home` that the index lists as the caller's: the `OtherHomes` of core/facts.py."""

    def __init__(self, home: Home, caller: Caller) -> None:
        self._home, self._caller = home, caller

    @cached_property
    def _decisions(self) -> list[Decision]:
        system, caller = self._home.system, self._caller
        listed = index.held_by(system, caller.life, self._home) if caller.life else []
        return [Lock(each.home(system)).judge(caller) for each in listed]

    @cached_property
    def owns_one(self) -> bool:
        return any(each.snapshot and not each.snapshot.visitor for each in self._decisions)

    @cached_property
    def visits_one(self) -> bool:
        return any(each.is_visitor for each in self._decisions)
