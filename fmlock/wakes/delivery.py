"""Getting wakes to the owner, and learning that they arrived. Every step is fenced by the owner's snapshot.

On a full disk a hook still tells the wakes. They keep their states, and so are told again later.
"""

from collections.abc import Collection
from contextlib import suppress

from fmlock.core.values import ALIVE, ProcessRef, Snapshot
from fmlock.errors import Busy, StateError
from fmlock.home import Home, LockedHome
from fmlock.lock import queue
from fmlock.lock.lock import Lock
from fmlock.state import receipts, store, wakes
from fmlock.state.record import BRIEFED, QUEUE, QUEUED, RESENT, SENT, SHOWN, WATCHER, InlineWaiter, WakeKind
from fmlock.state.wakes import PendingWake
from fmlock.system.files import unless_the_disk_fails
from fmlock.tasks.collector import collect

UNDER_WAY = (SENT, RESENT)
_HOUR = 3600.0
_KEPT_PROCESSES = 100


def at_start(home: Home, snapshot: Snapshot, limit: int, prompt: str = "") -> str:
    """Return the undelivered wakes as text for the start digest, and mark them as briefed.

    Wakes that were already sent are included, since the conversation that got them may be gone. Those that `prompt`
    carries are left out of the text.
    """
    nonce, stamp = snapshot.tenure.nonce, ""
    with Lock(home).fenced(snapshot) as held:
        collect(held)
        spent, entries = _renewals_and_rest(wakes.pending(held, nonce))
        carried = [entry for entry in entries if f"[{entry.wake.id}]" in prompt]
        entries = [entry for entry in entries if entry not in carried]
        text, included = wakes.render(entries, limit)
        with unless_the_disk_fails(), store.transaction(held):
            wakes.remove(held, spent)
            wakes.move(held, entries[len(included) :], QUEUED, nonce)
            stamp = wakes.move(held, carried + included, BRIEFED, nonce)
    receipts.give(home, stamp)
    return text if included else ""


def _renewals_and_rest(entries: list[PendingWake]) -> tuple[list[PendingWake], list[PendingWake]]:
    """Split off the wakes that only ask for a turn, which are spent once there is one. Returns those, and the rest."""
    spent = [each for each in entries if each.wake.only_asks_for_a_turn]
    return spent, [each for each in entries if each not in spent]


def begin_turn(home: Home, snapshot: Snapshot) -> None:
    """Mark the digest's wakes as shown, since the digest is in the input of a turn that is beginning.

    A storage error or a busy mutex is ignored, so that the digest still goes out.
    """
    nonce = snapshot.tenure.nonce
    with suppress(StateError, Busy):
        with Lock(home).fenced(snapshot) as held:
            stamp = wakes.move(held, _briefed(home, wakes.pending(home, nonce)), SHOWN, nonce)
        receipts.give(home, stamp)


def _briefed(home: Home, entries: list[PendingWake]) -> list[PendingWake]:
    """Those of `entries` that were in a digest which is known to have gone out."""
    return [each for each in entries if each.state == BRIEFED and wakes.has_receipt(home, each)]


def at_prompt(home: Home, snapshot: Snapshot, prompt: str, limit: int) -> str:
    """Mark the wakes that the prompt carries as shown. If it carries none, return the undelivered wakes as context."""
    nonce, stamp = snapshot.tenure.nonce, ""
    with Lock(home).fenced(snapshot) as held:
        collect(held)
        entries = wakes.for_visitor(wakes.pending(home, nonce), snapshot.visiting)
        carried = [entry for entry in entries if f"[{entry.wake.id}]" in prompt]
        spent, entries = ([], entries) if carried else _renewals_and_rest(entries)
        briefed = [entry for entry in _briefed(home, entries) if entry not in carried]
        # A wake that is still SHOWN is told again: its turn died, since any sign of life would have removed it.
        text, included = wakes.render([] if carried else [each for each in entries if each not in briefed], limit)
        with unless_the_disk_fails(), store.transaction(held):
            wakes.remove(held, spent)
            stamp = wakes.move(held, carried + briefed + included, SHOWN, nonce)
    receipts.give(home, stamp)
    return text if included else ""


def _prompt_sees_wakes(home: Home, process: ProcessRef) -> bool:
    """Does this agent process have a prompt hook that sees its wakes?

    Only firstmate's launchers, which set FM_HOME, come without one. Elsewhere the answer is yes without a look at the
    record: a fault could keep the entry from being written, and its absence would then confirm a wake.
    """
    return not home.layout.is_named or process.key in store.read(home).sees_wakes


def note_woken(home: Home, process: ProcessRef) -> None:
    """Record that this agent process's prompt hook has seen a wake.

    This takes no snapshot: the wake may be spent, or the home may be another's until later in this turn.
    """
    with suppress(StateError, Busy):
        if not _prompt_sees_wakes(home, process):
            with home.mutex() as held, store.transaction(held) as record:
                record.sees_wakes = [*record.sees_wakes[-_KEPT_PROCESSES:], process.key]


def confirm(
    home: Home,
    snapshot: Snapshot,
    *,
    before: float = float("inf"),
    continued_before: float | None = None,
    holding: bool = False,
) -> None:
    """Remove, as delivered, the wakes that were put into a turn's input before the time `before`.

    Call this once the turn has run. Later wakes are for the next turn, and those without a receipt are queued again.

    No prompt hook sees a wake that comes from `holding` the turn open, nor any where there is no such hook. There the
    proof is the end of a turn that a hook prolonged, for the wakes that were sent by `continued_before`.
    """
    nonce = snapshot.tenure.nonce
    with Lock(home).fenced(snapshot) as held:
        limits = {BRIEFED: before, SHOWN: before}
        if continued_before is not None and (holding or not _prompt_sees_wakes(home, snapshot.life)):
            limits |= dict.fromkeys(UNDER_WAY, continued_before)
        over = [each for each in wakes.pending(home, nonce) if each.since < limits.get(each.state, 0.0)]
        untold = [each for each in over if each.state not in UNDER_WAY and not wakes.has_receipt(home, each)]
        with unless_the_disk_fails(), store.transaction(held):
            wakes.move(held, untold, QUEUED, nonce)
            wakes.remove(held, [each for each in over if each not in untold])
        receipts.drop_spent(held)


def await_inline(home: Home, snapshot: Snapshot, kind: WakeKind, subjects: Collection[str]) -> None:
    """Record that this process will print this news for the owner, so that no watcher sends it while we live."""
    me = home.system.processes.ref(home.system.own_pid())
    with Lock(home).fenced(snapshot) as held, store.transaction(held) as record:
        record.waiters = [*_live_waiters(held), InlineWaiter(me, kind, tuple(subjects)[:100])]


def _live_waiters(home: Home) -> list[InlineWaiter]:
    return [each for each in store.read(home).waiters if home.system.processes.liveness(each.process) == ALIVE]


def awaited(home: Home, entries: list[PendingWake]) -> list[PendingWake]:
    """Those of `entries` that a live process has promised to print: see `await_inline`."""
    wanted = [(each.kind, subject) for each in (_live_waiters(home) if entries else ()) for subject in each.subjects]
    return [each for each in entries if (each.wake.kind, each.wake.subject) in wanted]


def consume(home: Home, snapshot: Snapshot, kind: WakeKind, *subjects: str) -> None:
    """Mark the queued wakes on these subjects as shown, since the owner has asked for the news itself.

    They are told again only if its turn dies.
    """
    nonce, stamp = snapshot.tenure.nonce, ""
    with Lock(home).fenced(snapshot) as held:
        collect(held)
        queued = [each for each in wakes.pending(home, nonce) if each.state == QUEUED and each.wake.kind == kind]
        with unless_the_disk_fails(), store.transaction(held):
            stamp = wakes.move(held, [each for each in queued if each.wake.subject in subjects], SHOWN, nonce)
    receipts.give(home, stamp)


def send(home: LockedHome, snapshot: Snapshot, entries: list[PendingWake], limit: int) -> str:
    """Mark as many wakes as fit in `limit` as sent, and return their message."""
    text, included = wakes.render(entries, limit)
    # If this is not committed nothing is sent, so no fault can get a wake past the hourly ceiling.
    with store.transaction(home) as record:
        record.sent_at = [*_recent_sends(home), home.system.now()]
        if any((each.wake.kind, each.wake.subject) == (WATCHER, QUEUE) for each in included):
            queue.stop_waiting(home, snapshot.life, snapshot.session)
        wakes.move(home, [each for each in included if each.state == SENT], RESENT, snapshot.tenure.nonce)
        wakes.move(home, [each for each in included if each.state != SENT], SENT, snapshot.tenure.nonce)
    return text


def sent_this_hour(home: Home) -> int:
    return len(_recent_sends(home))


def seconds_until_allowed(home: Home) -> float:
    """How long until the hourly ceiling allows another wake. 0 if it does already."""
    times, ceiling = _recent_sends(home), home.settings.wakes_per_hour
    return times[-ceiling] + _HOUR - home.system.now() if len(times) >= ceiling else 0.0


def _recent_sends(home: Home) -> list[float]:
    """The times at which wakes were sent in the last hour, oldest first."""
    now = home.system.now()
    # A time in the future is from before a clock step, and must not silence the home until then.
    return sorted(each for each in store.read(home).sent_at if now - _HOUR < each <= now + 1)
