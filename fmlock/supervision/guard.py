"""The turn-end guard: the owner's turn does not end while work is in flight and nothing watches it."""

from fmlock.core.codec import Stored
from fmlock.core.text import count, duration, one_line
from fmlock.core.value import Value
from fmlock.core.values import ALIVE, ProcessRef, Snapshot
from fmlock.harnesses.base import AUTO_ARM
from fmlock.lock import presence, said, traces
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock
from fmlock.lock.records import read_record
from fmlock.supervision import activity, delivery
from fmlock.supervision.need import Need
from fmlock.system.own_command import typed_command

MAX_BLOCKS = 3
# Auto-arm starts together with the guard, and may be a little late.
PATIENCE_SECONDS = 3.0


class Blocks(Stored):
    """How many turn ends in a row were unwatched."""

    nonce: str
    count: int


class Ruling(Value):
    reason: str
    block: str = ""
    notice: str = ""


def is_watched(home: Home, nonce: str) -> bool:
    watcher = presence.read(home.system, home.state.watcher)
    if watcher is None or watcher.tag != nonce or home.files.info(home.state.watcher_fault(watcher.process.pid)):
        return False
    return presence.liveness(home.system, home.state.watcher, watcher) == ALIVE


def why_unwatched(home: Home) -> str:
    watcher = presence.read(home.system, home.state.watcher)
    cause = home.files.read_part(home.state.watcher_fault(watcher.process.pid), 0, 600) if watcher else None
    if cause is not None:
        return one_line(f"failing, and trying again: {cause.decode('utf-8', 'replace')}", 600)
    return str(traces.read(home, AUTO_ARM) or "never seen firing")


def rule(home: Home, snapshot: Snapshot, holding: ProcessRef | None, began: float) -> Ruling:
    """`began` is when the turn's end was reported. Raises Fenced if the tenure ends meanwhile."""
    system, nonce = home.system, snapshot.tenure.nonce
    deadline = system.monotonic() + PATIENCE_SECONDS
    while True:
        # Under the fence, since a watcher that is just sending is neither watching nor done.
        with Lock(home).fenced(snapshot):
            if activity.is_away(home):
                return Ruling("away mode is on")
            need = Need(home, nonce, holding)
            woken = any(
                each.state in delivery.UNDER_WAY and each.since >= began - PATIENCE_SECONDS for each in need.wakes
            )
            held_back = holding is not None and delivery.seconds_until_allowed(home) > 0
            if not need.is_unmet or woken or held_back or is_watched(home, nonce):
                home.files.remove(home.state.guard)
                reason = "the work is watched" if need.is_unmet else "nothing is in flight"
                return Ruling(reason, notice=_ceiling_notice(home) if need.is_unmet else "")
            if system.monotonic() >= deadline:
                return _block_or_let_go(home, nonce, need)
        system.sleep(0.03)


def _ceiling_notice(home: Home) -> str:
    pause, key = delivery.seconds_until_allowed(home), "ceiling"
    told = said.recall(home).get(key)
    if not pause or (isinstance(told, float) and abs(home.system.now() - told) < 3600):
        return ""
    said.remember(home, key, home.system.now())
    return (
        f"fmlock: the ceiling of {count(home.settings.wakes_per_hour, 'wake')} an hour is reached. Further wakes queue "
        f"for {duration(pause)}, or until your next prompt. The setting is wakes_per_hour."
    )


def _block_or_let_go(home: Home, nonce: str, need: Need) -> Ruling:
    earlier = read_record(home.files, home.state.guard, Blocks)
    number = (max(0, earlier.count) if earlier and earlier.nonce == nonce else 0) + 1
    # Counted before blocking: if the count cannot be kept this raises, and the turn ends.
    home.files.publish(home.state.guard, Blocks(nonce, min(number, MAX_BLOCKS + 1)).to_bytes(), durable=False)

    names = ", ".join(one_line(task.name, 40) for task in need.tasks[:5])
    work = f"{count(len(need.tasks), 'task')} in flight ({names})" if need.tasks else "news on its way"
    fact = f"There is {work}, and nothing is watching (auto-arm: {why_unwatched(home)})."
    fmlock = typed_command(home.system.environ.get("PATH", ""))
    if number <= MAX_BLOCKS:
        advice = (
            f"Nothing would wake you. Wait in the foreground with `{fmlock} tasks wait`, cancel what is not needed, "
            f"or see what is wrong with `{fmlock} doctor`. (Block {number} of at most {MAX_BLOCKS}.)"
        )
        return Ruling("blocked: work is unwatched", block=f"fmlock: TURN WOULD END BLIND. {fact} {advice}")
    return Ruling(
        f"let go after {MAX_BLOCKS} blocks: work is unwatched",
        notice=alarm(home, fact) if number == MAX_BLOCKS + 1 else "",
    )


def alarm(home: Home, fact: str) -> str:
    fmlock = typed_command(home.system.environ.get("PATH", ""))
    return f"fmlock: SUPERVISION IS DOWN. {fact} The agent may not be woken; `{fmlock} doctor` says how to fix it."
