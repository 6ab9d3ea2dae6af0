"""The lock's operations that take the mutex. `Lock` is their interface; the common path never loads this."""

from collections.abc import Iterator
from contextlib import contextmanager

from fmlock.core import legacy
from fmlock.core.identity import SESSION, Caller
from fmlock.core.lockfiles import DAMAGED, FREE, LEGACY, LockView
from fmlock.core.ownership import REFUSED, UNDER_COMMAND
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, Binding, ProcessRef, Snapshot, Tenure
from fmlock.errors import Busy, Fenced, NotOwner, StateError
from fmlock.harnesses import by_name
from fmlock.lock import firstmate, journal, keeper, lease, logs, writing
from fmlock.lock.lock import Grant, Lock, Standing
from fmlock.lock.mutex import Mutex
from fmlock.lock.reading import read_lock
from fmlock.lock.refusals import unidentified

_RETRY_SECONDS = 0.1


class Changes:
    def __init__(self, lock: Lock) -> None:
        self._lock, self._home, self._system = lock, lock.home, lock.home.system

    @contextmanager
    def _exclusive(self) -> Iterator[Mutex]:
        """Excludes other fmlock processes and, where they share the state, firstmate's scripts."""
        shared = self._home.shared_with_firstmate  # read first: parsing settings is slow
        with self._home.mutex() as mutex:
            if shared:
                with firstmate.claim(self._home):
                    yield mutex
            else:
                yield mutex

    def roll_forward(self) -> None:
        with self._exclusive():
            writing.roll_forward(self._home, read_lock(self._home))

    def log_legacy(self, view: LockView) -> None:  # fm-remove-legacy-lock-compat
        """A failed write raises, and so refuses."""
        logs.append_line(self._home.files, self._home.state.legacy_log, legacy.log_line(self._home.path, view))

    def acquire(self, caller: Caller, inherits: tuple[str, ...], upgrade: bool, wait: float) -> Grant:
        if caller.anchor is None:
            standing = self._lock.judge(caller)
            if standing.rule is UNDER_COMMAND and (snapshot := standing.snapshot):
                return Grant(snapshot.anchor.pid, snapshot)
            raise unidentified(caller)
        deadline = self._system.monotonic() + wait
        while True:
            try:
                return self._try_acquire(caller, inherits, upgrade)
            except (NotOwner, Busy) as refusal:
                if self._system.monotonic() >= deadline:
                    self._note(journal.REFUSED, caller, 0, refusal.fact)
                    raise
            # Wait as a reader, so that those who wait do not crowd the mutex.
            while (left := deadline - self._system.monotonic()) > 0:
                self._system.sleep(min(_RETRY_SECONDS, left))
                if self._lock.judge(caller).rule.outcome != REFUSED:
                    break

    def _try_acquire(self, caller: Caller, inherits: tuple[str, ...], upgrade: bool) -> Grant:
        with self._exclusive() as mutex:
            standing = self._lock.judge(caller, inherits)
            if standing.is_owner or standing.may_acquire:
                return self._grant(mutex, standing, upgrade)
        raise self._lock.refusal(standing)  # worded outside, since a crowd of losers must not hold up the winner

    def _grant(self, mutex: Mutex, standing: Standing, upgrade: bool) -> Grant:
        view, caller = standing.view, standing.caller
        if standing.may_acquire:
            # An orphan that waited for the home must not take it for a session that has since ended.
            if self._system.processes.liveness(caller.life or _anchor(caller)) == DEAD:
                raise unidentified(caller.replace(problem="the calling session has ended"))
            lease.require_none(self._home)
        elif view.kind == LEGACY:  # fm-remove-legacy-lock-compat
            self.log_legacy(view)
            if not (upgrade and legacy.may_upgrade(view, caller, _helpers(caller))):
                return Grant(view.pid, None)
        elif view.tenured:
            return self._reenter(mutex, standing, view.tenured)
        snapshot = self._begin_tenure(mutex, view, caller, journal.ACQUIRED, _why_free(standing))
        return Grant(snapshot.anchor.pid, snapshot, fresh=True)

    def _reenter(self, mutex: Mutex, standing: Standing, binding: Binding) -> Grant:
        if standing.has_new_id:
            old, binding = binding.session, binding.replace(session=standing.caller.session)
            writing.commit(self._home, mutex, standing.view, binding, binding.tenure.generation, journal.REKEYED)
            self._note(journal.REKEYED, binding, binding.tenure.generation, f"was session {old or '(none)'}")
        else:
            writing.roll_forward(self._home, standing.view)
        return Grant(binding.anchor.pid, binding.snapshot())

    def _begin_tenure(self, mutex: Mutex, view: LockView, caller: Caller, event: str, detail: str) -> Snapshot:
        process = caller.process
        binding = Binding(
            caller.harness,
            _anchor(caller),
            caller.session,
            Tenure(self._generation(view) + 1, self._system.nonce()),
            proven=caller.proven,
            pooled=caller.pooled,
            declared=caller.declared,
            since=self._system.now(),
            command=one_line(" ".join(process.argv), 120) if process else "",
            terminal=process.terminal if process else "",
        )
        writing.commit(self._home, mutex, view, binding, binding.tenure.generation, event)
        self._note(event, caller, binding.tenure.generation, detail, view)
        keeper.start(self._home, binding.snapshot())
        return binding.snapshot()

    def _generation(self, view: LockView) -> int:
        if view.record:
            return view.record.generation
        return max((entry.generation for entry in journal.recall(self._home)), default=0)

    def snapshot(self, caller: Caller) -> Snapshot:
        with self._home.mutex():
            standing = self._lock.judge(caller)
        if not standing.is_owner:
            raise self._lock.refusal(standing)
        if standing.snapshot is None:
            fact = f"another program wrote this lock (pid {standing.view.pid}), so it has no tenure to fence with"
            raise NotOwner(fact, "Session start upgrades it, and so does `fmlock takeover`.")
        return standing.snapshot

    @contextmanager
    def fenced(self, snapshot: Snapshot) -> Iterator[None]:
        with self._exclusive() as mutex:
            self._view_of(snapshot)
            mutex.verify()
            yield

    def _view_of(self, snapshot: Snapshot) -> LockView:
        view = read_lock(self._home)
        if not snapshot.matches(view.tenured):
            raise Fenced(snapshot, view.tenured)
        return view

    def release(self, caller: Caller, cause: str) -> None:
        if caller.anchor is None and self._lock.judge(caller).rule is not UNDER_COMMAND:
            raise unidentified(caller)
        with self._exclusive() as mutex:
            standing = self._lock.judge(caller)
            if not standing.is_owner:
                raise self._lock.refusal(standing)
            self._free(mutex, standing.view, journal.RELEASED, cause)

    def end_tenure(self, snapshot: Snapshot, cause: str) -> None:
        with self._exclusive() as mutex:
            self._free(mutex, self._view_of(snapshot), journal.RELEASED, cause)

    def _free(self, mutex: Mutex, view: LockView, event: str, detail: str) -> None:
        generation = self._generation(view)
        writing.commit(self._home, mutex, view, None, generation, event)
        owner = view.binding or Caller()
        self._note(event, owner, generation, detail, view if event == journal.FORCED else None, view.pid)

    def displace(self, successor: Caller | None, shown: LockView | None, reason: str) -> Snapshot | None:
        if successor and successor.anchor is None:
            raise unidentified(successor)
        with self._exclusive() as mutex:
            if successor:
                lease.require_none(self._home)
            try:
                view = read_lock(self._home)
            except StateError:
                if shown:
                    raise
                writing.set_aside_unreadable(self._home)
                view = shown = read_lock(self._home)
            if view.liveness != DEAD and (shown is None or _owner_key(view) != _owner_key(shown)):
                raise Busy("the home changed hands while you were being asked", "Nothing was changed; look again.")
            if successor:
                return self._begin_tenure(mutex, view, successor, journal.TAKEN_OVER, reason)
            self._free(mutex, view, journal.FORCED, reason)
            return None

    def _note(
        self,
        event: str,
        who: Caller | Binding,
        generation: int,
        detail: str,
        old: LockView | None = None,
        pid: int = 0,
    ) -> None:
        displaced = None
        if old and old.liveness != DEAD and old.pid:
            displaced = old.binding.anchor if old.binding else self._system.processes.ref(old.pid)
        pid = who.anchor.pid if who.anchor else pid
        entry = journal.Entry(self._system.now(), event, generation, who.harness, pid, who.session, detail, displaced)
        lost = old.binding.session if displaced and old and old.binding else ""
        journal.write(self._home, entry.replace(displaced_session=lost))


def _anchor(caller: Caller) -> ProcessRef:
    assert caller.anchor
    return caller.anchor


def _helpers(caller: Caller) -> list[int]:
    return [process.pid for process in caller.run if by_name(caller.harness).role(process) != SESSION]


def _owner_key(view: LockView) -> object:
    return view.tenured.tenure if view.tenured else view.pid


def _why_free(standing: Standing) -> str:
    view = standing.view
    if view.kind == FREE:
        return ""
    if view.kind == DAMAGED:
        return f"repaired: {view.problem}"
    if view.liveness == DEAD:
        return f"pid {view.pid} was dead"
    if standing.is_owner:
        return "upgraded a lock that another program wrote"
    return f"the conversation of pid {view.pid} moved to the background"
