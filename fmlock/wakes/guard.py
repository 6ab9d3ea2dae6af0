"""The turn-end guard: the owner's turn does not end while work is in flight and nothing watches it."""

from attrs import evolve

from fmlock.agents.hooks import Reply
from fmlock.core.text import count, duration, one_line
from fmlock.core.values import ProcessRef, Snapshot
from fmlock.home import Home, LockedHome
from fmlock.lock.lock import Lock
from fmlock.state import activity, store
from fmlock.system.own_command import typed_command
from fmlock.tasks.collector import Outstanding
from fmlock.tasks.watch_state import is_watched, why_unwatched
from fmlock.wakes import delivery

MAX_BLOCKS = 3


def rule(home: Home, snapshot: Snapshot, holding: ProcessRef | None, began: float) -> Reply:
    """Decide whether the owner's turn may end, and block it if work is unwatched and no watcher appears shortly.

    `began` is when the turn's end was reported. Raises Fenced if the tenure ends meanwhile.
    """
    nonce = snapshot.tenure.nonce

    def look(last: bool) -> Reply | None:
        # Under the fence, since a watcher that is just sending is neither watching nor done.
        with Lock(home).fenced(snapshot) as held:
            if activity.is_away(held):
                return Reply("away mode is on")
            need = Outstanding(held, nonce, holding, snapshot.visiting)
            sent = [each.since for each in need.wakes if each.state in delivery.UNDER_WAY]
            woken = max(sent, default=0) >= began - home.system.timeouts.guard
            held_back = holding is not None and delivery.seconds_until_allowed(held) > 0
            if need.needs_watcher and not (woken or held_back or is_watched(held, nonce)):
                return _block_or_let_go(held, snapshot, need) if last else None
            reset_blocks(held, snapshot)
            if need.needs_watcher:
                return Reply("a watcher was running", notice=_ceiling_notice(held))
            return Reply("nothing is in flight")

    for _ in home.system.tries(home.system.timeouts.guard, 0.03):
        if reply := look(last=False):
            return reply
    reply = look(last=True)
    assert reply
    return reply


def reset_blocks(home: LockedHome, snapshot: Snapshot) -> None:
    """Reset the count of blocked turn ends, since the work is watched or gone."""
    if store.read(home).of(snapshot).blocks:
        with store.transaction(home) as record:
            record.put(snapshot, evolve(record.of(snapshot), blocks=0))


def _ceiling_notice(home: LockedHome) -> str:
    """The notice that the hourly ceiling on wakes is reached. Empty if it is not, or was told within the hour."""
    pause = delivery.seconds_until_allowed(home)
    if not pause or abs(home.system.now() - store.read(home).ceiling_told_at) < 3600:
        return ""
    with store.transaction(home) as record:
        record.ceiling_told_at = home.system.now()
    return (
        f"fmlock: the ceiling of {count(home.settings.wakes_per_hour, 'wake')} an hour is reached. Further wakes queue "
        f"for {duration(pause)}, or until your next prompt. The setting is wakes_per_hour."
    )


def _block_or_let_go(home: LockedHome, snapshot: Snapshot, need: Outstanding) -> Reply:
    """Block the turn's end, or after MAX_BLOCKS blocks in a row let it end and warn the user."""
    # Counted before blocking: if the count cannot be kept this raises, and the turn ends.
    with store.transaction(home) as record:
        number = max(0, record.of(snapshot).blocks) + 1
        record.put(snapshot, evolve(record.of(snapshot), blocks=min(number, MAX_BLOCKS + 1)))

    names = ", ".join(one_line(task.name, 40) for task in need.tasks[:5])
    work = f"{count(len(need.tasks), 'task')} in flight ({names})" if need.tasks else "news on its way"
    fact = f"There is {work}, and nothing is watching ({why_unwatched(home)})."
    fmlock = typed_command(home.system.environ)
    if number <= MAX_BLOCKS:
        advice = (
            f"Nothing would wake you. Wait in the foreground with `{fmlock} tasks wait`, cancel what is not needed, "
            f"or see what is wrong with `{fmlock} doctor`. (Block {number} of at most {MAX_BLOCKS}.)"
        )
        return Reply("blocked: work is unwatched", block=f"fmlock: TURN WOULD END BLIND. {fact} {advice}")
    return Reply(
        f"let go after {MAX_BLOCKS} blocks: work is unwatched",
        notice=alarm(home, fact) if number == MAX_BLOCKS + 1 else "",
    )


def alarm(home: Home, fact: str) -> str:
    """The warning for the user that the agent may not be woken."""
    fmlock = typed_command(home.system.environ)
    return f"fmlock: SUPERVISION IS DOWN. {fact} The agent may not be woken; `{fmlock} doctor` says how to fix it."
