"""Beginning a tenure, under the mutex: who is next, whether the home may move, and the commit."""

from contextlib import nullcontext, suppress

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import ACQUIRED, TAKEN_OVER, Change, LockView
from fmlock.core.ownership import Acquisition
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, Binding, ProcessRef, Snapshot, Tenure
from fmlock.errors import Busy, Leased, StateError
from fmlock.home import Home, LockedHome, git_clean_guard, index
from fmlock.lock import arrival, idleness, journal, keeper, lease, queue, writing
from fmlock.lock.reading import read_lock
from fmlock.lock.refusals import unidentified
from fmlock.state import receipts, store, turns
from fmlock.state.record import BY_QUEUE, BY_TAKEOVER, Cause, TenureFacts, Ticket


class Succession:
    """Gives a home its next owner. An instance lasts for one holding of the mutex.

    `sweep` is the refusal to raise for a new owner while firstmate's startup worker holds the claim.
    """

    def __init__(self, home: Home, held: LockedHome, sweep: Leased | None) -> None:
        self._home, self._held, self._system, self._sweep = home, held, home.system, sweep
        # The tenure begun here, for `arrival.save_previous_work` once the mutex is free.
        self.begun: Snapshot | None = None

    def pass_on(self) -> None:
        """Give the home to the first in the queue, if it may move."""
        held = self._held
        if store.read(held).queue and (first := idleness.next_owner(held, view := read_lock(held))):
            self.pass_to(view, first, None)

    def pass_to(self, view: LockView, first: Ticket, asker: Caller | None) -> Acquisition | None:
        """Give the home to the first in the queue. None if its owner is working after all."""
        successor = asker if asker and first.is_of(asker.life, asker.session) else queue.successor(self._held, first)
        if successor is None:
            raise Busy(f"the project is being passed to pid {first.process.pid}, the first in its queue")
        return self.move(view, successor, BY_QUEUE)

    def move(
        self,
        view: LockView,
        successor: Caller,
        cause: Cause,
        *,
        visitor: bool = False,
        reason: str = "",
    ) -> Acquisition | None:
        """Move the home to `successor` from an owner that is dead or idle. None if the owner is working after all."""
        self.require_fit(successor)
        is_live, is_asked = view.liveness != DEAD, cause == BY_TAKEOVER
        with idleness.claimed(self._held, view, unasked=not is_asked) if is_live else nullcontext(True) as is_ours:
            if not is_ours:
                return None
            causes = (
                "from the queue" if cause == BY_QUEUE else "",
                "as a visitor" if visitor else "",
                f"pid {view.pid} was idle" if is_live else "",
            )
            detail = reason or "; ".join(filter(None, causes))
            return self.begin_tenure(view, successor, cause, detail=detail, visitor=visitor, movable=True)

    def require_fit(self, caller: Caller) -> None:
        """Raise if the caller cannot become the owner: its session has ended, or a lease is in force."""
        # An orphan that waited for the home must not take it for a session that has since ended.
        if self._system.processes.liveness(caller.life or _anchor(caller)) == DEAD:
            raise unidentified(evolve(caller, problem="the calling session has ended"))
        lease.require_none(self._held)

    def begin_tenure(
        self,
        view: LockView,
        caller: Caller,
        cause: Cause,
        *,
        detail: str,
        movable: bool,
        visitor: bool = False,
    ) -> Acquisition:
        """Commit a new tenure for the caller, with its index entry, turn marks, arrival, journal entry and keeper."""
        held, change = self._held, TAKEN_OVER if cause == BY_TAKEOVER else ACQUIRED
        if self._sweep and _anchor(caller).pid != view.pid:
            raise self._sweep
        process, generation = caller.process, last_generation(self._home, view) + 1
        binding = Binding(
            harness=caller.harness,
            anchor=_anchor(caller),
            session=caller.session,
            tenure=Tenure(generation, self._system.nonce()),
            proven=caller.proven,
            pooled=caller.pooled,
            declared=caller.declared,
            since=self._system.now(),
            command=one_line(" ".join(process.argv), 120) if process else "",
            terminal=process.terminal if process else "",
            visitor=visitor,
        )
        # A visitor whose hooks cannot find the home in the index would never let go. So list the new owner before the
        # commit, and keep the old owner listed until after it, in case this process is killed first.
        index.record_holder(held, binding, alone=False)
        held.verify()
        turns.begin(held, binding.key)
        with store.transaction(held) as record:
            record.tenures = {nonce: facts for nonce, facts in record.tenures.items() if nonce in _last_nonces(view)}
            record.put(binding, TenureFacts())
            arrival.announce(held, view, binding, cause)
            arrival.carry_over(held, view, binding)
        if movable:
            turns.mark(held, binding.tenure.nonce + turns.MOVABLE)
        writing.commit(held, view, binding, generation=generation, cause=change)
        self.begun = binding.snapshot()
        index.record_holder(held, binding)
        turns.clear(held, binding)
        with suppress(StateError):
            receipts.drop_spent(held)
        note(self._home, change, caller, generation, detail=detail, old=view)
        git_clean_guard.provide(held)
        keeper.start(held, binding.snapshot())
        return Acquisition(binding.anchor.pid, binding.snapshot(), fresh=True)


def _last_nonces(view: LockView) -> list[str]:
    """The nonces of the current and previous tenures, whose facts still count if the new one is never committed."""
    named = (view.record.current, view.record.replaced) if view.record else ()
    return [each.tenure.nonce for each in named if each]


def last_generation(home: Home, view: LockView) -> int:
    """The latest tenure's generation, from the lock record or, without one, from the journal."""
    if view.record:
        return view.record.generation
    return max((entry.generation for entry in journal.read_or_empty(home)), default=0)


def note(
    home: Home,
    event: Change,
    who: Caller | Binding,
    number: int,
    *,
    detail: str,
    old: LockView | None = None,
    pid: int = 0,
) -> None:
    """Write an event to the journal. `number` is the generation, and `old` the lock whose owner may be displaced."""
    entry = journal.JournalEntry(home.system.now(), event, number, harness=who.harness, session=who.session)
    if old and old.liveness != DEAD and old.pid:
        displaced = old.binding.anchor if old.binding else home.system.processes.ref(old.pid)
        entry = evolve(entry, displaced=displaced, displaced_session=old.binding.session if old.binding else "")
    journal.write(home, evolve(entry, pid=who.anchor.pid if who.anchor else pid, detail=detail))


def _anchor(caller: Caller) -> ProcessRef:
    assert caller.anchor
    return caller.anchor
