"""What is interrupted, and what must hold afterwards.

A case sets a stage up and returns `(command, verify)`. `verify(attempt, owner_goes_on)` runs twice, on separate
stages: once with the sessions trying again, and once with a newcomer after they have all ended.
"""

import json

from attrs import evolve

from fmlock.errors import Fenced, NotOwner
from fmlock.lock.lock import Lock
from fmlock.sessions import hosts
from fmlock.startup import local
from fmlock.state import activity, wakes
from fmlock.state.record import NOTE
from fmlock.tasks.collector import KEPT_IN_PLACE, collect
from fmlock.wakes import delivery
from tests.proof.bash import Script
from tests.proof.oracle import Violation
from tests.proof.stages import DONE, KILLED

CASES = {}
_LIMIT = 100_000


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)


def _owning(stage, name="old"):
    caller = stage.session(name)
    return caller, Lock(stage.home()).acquire(caller).snapshot


def _passes_fence(stage, snapshot):
    try:
        with Lock(stage.home()).fenced(snapshot):
            return True
    except Fenced:
        return False


def _newcomer(stage, sessions, generation=0):
    for caller in sessions:
        stage.end(caller)
    caller, snapshot = _owning(stage, "newcomer")
    require(snapshot.tenure.generation > generation, "the generation did not rise")
    _require_settled(stage, caller)
    return snapshot


def _require_settled(stage, owner):
    files, state = stage.home().files, stage.state
    pid = owner.anchor.pid
    require(files.read(state.lock, 99) == b"%d\n" % pid, ".lock does not name the owner")
    sidecar = f"format=1\nkind=claude\npid={pid}\nsession={owner.session}\n"
    require(files.read(state.sidecar, 999) == sidecar.encode(), ".lock.session does not name the owner")
    if stage.firstmate:
        require(files.read(state.firstmate_session, 99) == f"{owner.session}\n".encode(), ".lock-session is untrue")


def _change(stage, command, *, old=None, snapshot=None, new=None, keeps_tenure=False):
    """`command` passes the home from `old` to `new`. Either may be None, for nobody."""
    rival = stage.session("rival")
    sessions = list({caller.anchor: caller for caller in (old, new, rival) if caller}.values())
    old_anchor, new_anchor = old and old.anchor, new and new.anchor

    def verify(attempt, goes_on):
        living = [caller for caller in sessions if stage.is_alive(caller)]
        owners = [caller.anchor for caller in living if Lock(stage.home()).judge(caller).is_owner]
        require(len(owners) <= 1, "two owners")
        if living:
            allowed = [new_anchor] if attempt.outcome == DONE else [old_anchor, new_anchor]
            if attempt.outcome != DONE and not snapshot and old is not new:
                allowed.append(None)  # a script's lock is removed before its successor's is written
            require(next(iter(owners), None) in allowed, f"after {attempt.outcome}, the owner is {owners}")
        if living and old and snapshot:
            require(_passes_fence(stage, snapshot) == (old_anchor in owners), "the fence disagrees with the lock")
        if not (goes_on and living):
            granted = attempt.outcome == DONE and new is not None and not keeps_tenure
            _newcomer(stage, sessions, (snapshot.tenure.generation if snapshot else 0) + granted)
            return
        if owners != ([new_anchor] if new else []):
            command(stage.home())
        winner, loser = (new, rival) if new else (rival, old)
        require(Lock(stage.home()).acquire(winner, upgrade=True).snapshot, "no tenure")
        _require_settled(stage, winner)
        require(not snapshot or _passes_fence(stage, snapshot) == keeps_tenure, "the old snapshot is misjudged")
        try:
            Lock(stage.home()).acquire(loser)
        except NotOwner:
            return
        raise Violation("two owners: a rival acquired too")

    return command, verify


def _acquiring(stage, snapshot=None):
    new = stage.session("new")
    return _change(stage, lambda home: Lock(home).acquire(new).pid, snapshot=snapshot, new=new)


def _legacy_owner(stage):
    caller = stage.session("old")
    system = stage.system()
    Script(system, stage.state.root, caller.anchor.pid, caller.session).acquire()
    for directory in stage.state.root, stage.path + "/.fmlock":
        system.files.sync_directory(directory)
    system.files.append(stage.state.lock, b"", sync=True)
    return caller


@case
def acquire_first(stage):
    return _acquiring(stage)


@case
def acquire_released(stage):
    old, snapshot = _owning(stage)
    Lock(stage.home()).release(old)
    stage.end(old)
    return _acquiring(stage, snapshot)


@case
def acquire_from_dead(stage):
    old, snapshot = _owning(stage)
    stage.end(old)
    return _acquiring(stage, snapshot)


@case
def acquire_damaged(stage):
    old, snapshot = _owning(stage)
    stage.end(old)
    stage.home().files.publish(stage.state.sidecar, b"format=1\nkin")
    return _acquiring(stage, snapshot)


@case
def acquire_past_dead_claim(stage):
    old, snapshot = _owning(stage)
    stage.end(old)
    files, directory = stage.home().files, stage.state.firstmate_claim + ".owner.dead"
    files.make_directory(directory)
    files.draft(directory + "/pid", b"%d\n" % old.anchor.pid, sync=False)
    files.link(directory, stage.state.firstmate_claim)
    return _acquiring(stage, snapshot)


@case
def upgrade_legacy(stage):
    old = _legacy_owner(stage)
    return _change(stage, lambda home: Lock(home).acquire(old, upgrade=True).pid, old=old, new=old)


@case
def rekey(stage):
    old, snapshot = _owning(stage)
    new = evolve(old, session="cleared")
    command = lambda home: Lock(home).acquire(new).pid  # noqa: E731
    return _change(stage, command, old=old, snapshot=snapshot, new=new, keeps_tenure=True)


def _taking_over(stage, old, snapshot):
    new, shown = stage.session("new"), Lock(stage.home()).judge(old).view
    return _change(stage, lambda home: Lock(home).take_over(new, shown, "").pid, old=old, snapshot=snapshot, new=new)


@case
def takeover(stage):
    return _taking_over(stage, *_owning(stage))


@case
def takeover_legacy(stage):
    return _taking_over(stage, _legacy_owner(stage), None)


@case
def release(stage):
    old, snapshot = _owning(stage)
    return _change(stage, lambda home: Lock(home).release(old), old=old, snapshot=snapshot)


def _forcing(stage, old, snapshot):
    shown = Lock(stage.home()).judge(old).view
    return _change(stage, lambda home: Lock(home).force_release(shown, ""), old=old, snapshot=snapshot)


@case
def force_release(stage):
    return _forcing(stage, *_owning(stage))


@case
def force_release_legacy(stage):
    return _forcing(stage, _legacy_owner(stage), None)


@case
def completion(stage):
    earlier, first = _owning(stage, "earlier")
    local.run(stage.home(), first)
    stage.end(earlier)
    owner, snapshot = _owning(stage)

    def verify(attempt, goes_on):
        if not (goes_on and stage.is_alive(owner)):
            successor = _newcomer(stage, [owner], snapshot.tenure.generation)
            require(not activity.has_started_up(stage.home(), successor), "a successor inherited the completion")
            return
        require(json.loads(stage.home().files.read(stage.state.startup_complete, 9999)), "a torn completion")
        if attempt.outcome != DONE:
            local.run(stage.home(), snapshot)
        require(activity.has_started_up(stage.home(), snapshot), "startup ended and is not recorded")

    return lambda home: local.run(home, snapshot), verify


def _registry(stage, command, wanted):
    """`command` changes one host's record from the session "before" to `wanted`, beside a live and a dead host."""
    host, neighbour, dead = (stage.session(name) for name in ("before", "neighbour", "dead"))
    for caller in host, neighbour, dead:
        hosts.record_session(stage.home(), caller, "startup")
    stage.end(dead)

    def sessions_of(caller):
        record = hosts.read(stage.home(), caller.anchor)
        return record and record.live_sessions

    def verify(attempt, goes_on):
        if goes_on and stage.is_alive(host):
            require(sessions_of(neighbour) == ["neighbour"], "a live host's record was lost")
            require(sessions_of(host) in (wanted, attempt.outcome == DONE or ["before"]), "the record is neither")
            command(stage.home(), host)
            require(sessions_of(host) == wanted, "the repeat had no effect")
            return
        _newcomer(stage, [host, neighbour])
        fresh = stage.session("fresh")
        hosts.record_session(stage.home(), fresh, "startup")
        require([each.session for each in hosts.every(stage.home())] == ["fresh"], "a dead host is listed")

    return lambda home: command(home, host), verify


@case
def registry_publish(stage):
    return _registry(
        stage, lambda home, host: hosts.record_session(home, evolve(host, session="after"), "clear"), ["after"]
    )


@case
def registry_end(stage):
    return _registry(stage, hosts.mark_ended, [])


class Queue:
    """An owner, and the news that it has yet to see in a turn that ran."""

    def __init__(self, stage):
        self.stage = stage
        self.owner, self.snapshot = _owning(stage)
        self.owed = set()

    def task(self, name, verb="done", *, own=False):
        files, state, news = self.stage.home().files, self.stage.state, f"<news {name} {verb}>"
        if files.info(state.task_meta(name)) is None:
            files.draft(state.task_meta(name), b"kind=fmlock\n" if own else b"kind=other\n", sync=True)
        files.append(state.task_status(name), f"{verb}: {news}\n".encode(), sync=True)
        files.sync_directory(state.root)
        self.owed.add(news)

    def collect(self, home):
        with Lock(home).fenced(self.snapshot) as held:
            collect(held)

    def send(self, home):
        with Lock(home).fenced(self.snapshot) as held:
            return delivery.send(held, self.snapshot, wakes.pending(home, self.snapshot.tenure.nonce), _LIMIT)

    def run_turn(self, prompt="hello"):
        """A whole turn: the model reads the prompt and its context."""
        self.read(prompt + delivery.at_prompt(self.stage.home(), self.snapshot, prompt, _LIMIT))
        delivery.confirm(self.stage.home(), self.snapshot)

    def read(self, text):
        self.owed = {news for news in self.owed if news not in text}

    def read_reply(self, attempt):
        self.read(attempt.value if attempt.outcome == DONE else "")
        # A known limit: no file can record that a hook, having made its last change, went on to exit.
        if attempt.outcome == KILLED and attempt.at.startswith("fstat") and attempt.at.endswith(".receipt"):
            self.owed.clear()

    def verify(self, attempt, goes_on):
        stage = self.stage
        if not (goes_on and stage.is_alive(self.owner)):
            self.snapshot = _newcomer(stage, [self.owner], self.snapshot.tenure.generation)
            self.read(delivery.at_start(stage.home(), self.snapshot, _LIMIT))
        self.run_turn()
        require(not self.owed, f"wakes were lost: {sorted(self.owed)}")
        self.run_turn()
        require(not wakes.pending(stage.home()), "a wake repeats for ever")


def _two_tasks(stage):
    queue = Queue(stage)
    queue.task("theirs", "blocked")
    queue.task("ours", own=True)
    return queue


@case
def wake_enqueue(stage):
    queue = Queue(stage)

    def command(home):
        with home.mutex() as held:
            wakes.enqueue(held, wakes.new(home, NOTE, "", "A note.", "<news>"))

    def verify(attempt, goes_on):
        queue.owed = {"<news>"} if attempt.outcome == DONE else set()
        queue.verify(attempt, goes_on)

    return command, verify


@case
def wake_collect(stage):
    queue = _two_tasks(stage)

    def verify(attempt, goes_on):
        queue.task("theirs", "failed")
        queue.verify(attempt, goes_on)

    return queue.collect, verify


@case
def wake_of_vanished_task(stage):
    queue = Queue(stage)
    queue.task("theirs", "blocked")
    queue.run_turn()
    queue.task("theirs")
    queue.collect(stage.home())
    stage.home().files.remove(stage.state.task_meta("theirs"))
    return queue.collect, queue.verify


@case
def wake_send(stage):
    queue = _two_tasks(stage)
    queue.collect(stage.home())
    return queue.send, queue.verify


@case
def wake_show(stage):
    """The turn that would have carried them never runs."""
    queue = _two_tasks(stage)
    queue.collect(stage.home())
    message = queue.send(stage.home())
    return lambda home: delivery.at_prompt(home, queue.snapshot, message, _LIMIT), queue.verify


@case
def wake_show_then_turn_runs(stage):
    """The prompt hook fails open: the turn runs without its context, and its next hook confirms."""
    queue = _two_tasks(stage)
    queue.collect(stage.home())

    def verify(attempt, goes_on):
        if stage.is_alive(queue.owner):
            queue.read_reply(attempt)
            delivery.confirm(stage.home(), queue.snapshot)
        queue.verify(attempt, goes_on)

    return lambda home: delivery.at_prompt(home, queue.snapshot, "hello", _LIMIT), verify


@case
def wake_brief_then_turn_runs(stage):
    """Likewise for the start digest."""
    queue = _two_tasks(stage)
    queue.collect(stage.home())

    def verify(attempt, goes_on):
        if stage.is_alive(queue.owner):
            queue.read_reply(attempt)
            queue.run_turn()
        queue.verify(attempt, goes_on)

    return lambda home: delivery.at_start(home, queue.snapshot, _LIMIT), verify


@case
def wake_confirm(stage):
    queue = _two_tasks(stage)
    queue.read(delivery.at_prompt(stage.home(), queue.snapshot, "hello", _LIMIT))
    queue.task("later")
    queue.collect(stage.home())
    return lambda home: delivery.confirm(home, queue.snapshot), queue.verify


@case
def wake_put_away(stage):
    """One finished task too many, so the oldest is archived while its wake is queued."""
    queue = Queue(stage)
    for number in range(KEPT_IN_PLACE):
        queue.task(f"task{number}")
    queue.collect(stage.home())
    queue.task("last")
    return queue.collect, queue.verify
