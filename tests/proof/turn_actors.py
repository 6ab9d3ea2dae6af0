"""Sessions that take turns in one project: their hooks, their commands, and the processes that wait for them."""

import json
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from unittest import mock

from attrs import evolve
from greenlet import getcurrent

from fmlock.cli.lock import acquire_command
from fmlock.cli.options import Invocation
from fmlock.cli.takeover import release_command, takeover_command
from fmlock.core.lockfiles import TAKEN_OVER
from fmlock.errors import StateError
from fmlock.saves.commits import Saves, UncommittedWork
from fmlock.state import turns, wakes
from fmlock.system.files import DRAFT_SUFFIX
from fmlock.tasks import launching, runner
from fmlock.wakes import notes, wake_command, watcher
from tests.proof import checkouts
from tests.proof.actors import STATE
from tests.proof.checkouts import MAIN, Agent, Checkouts
from tests.proof.oracle import Violation
from tests.proof.turn_oracle import IF_IDLE, RELEASE, TAKEOVER, Member, TurnOracle

_SHARED = (STATE.binding, STATE.record, STATE.turns, STATE.receipts, STATE.queue_watchers)


def _is_shared(operation, subject):
    if subject.endswith(DRAFT_SUFFIX) or operation in ("write", "sync", "sync_directory", "make_directory"):
        return False
    return operation == "lock" or subject.startswith(_SHARED)


class Taker(Agent, Member):
    def __init__(self, name, process, harness):
        Agent.__init__(self, name, process, harness, MAIN, None)
        Member.__init__(self)
        self.suspended = process._suspended  # its server may be
        self.id = f"session-{process._start}" if harness == "claude" else f"thread-{name}"
        self.inbox = []  # wakes that its harness has yet to turn into prompts
        self.is_woken = False  # one of fmlock's wakes began this turn
        self.doubt = ""  # why fmlock may not know that its last turn is over
        self.has_stale_job = self.may_have_missed_word = False


class Turns(Checkouts):
    """With `has_registry`, Claude Code says in a file of its own whether it is busy, as not every version does."""

    def __init__(self, seed=0, *, handover="idle", has_registry=False, **options):
        super().__init__(seed, **options)
        self.put(f"{MAIN}/.fmlock/config.toml", f'handover = "{handover}"\nwakes_per_hour = 1000\n')
        self.rules = TurnOracle(handover, self.sessions, self.counts)
        self.has_registry, self.server, self.has_rung = has_registry, None, False
        self.launchers, self.runners, self._violation = {}, {}, None
        # A command that is cut short tells the oracle nothing, and may have pinned the lock or left its note.
        self.seen_pinned, self.has_stray_note = set(), False

    def taker(self, harness="claude"):
        if harness == "claude":
            process = self.machine.session()
            process.environ["CLAUDE_PROJECT_DIR"] = MAIN
        elif not (process := self.server) or not process.alive:
            process = self.server = self.machine.spawn("codex", "app-server")
        self.sessions.append(Taker(chr(ord("A") + len(self.sessions)), process, harness))
        self.say("new session", self.sessions[-1], harness)
        return self.sessions[-1]

    def start(self, session, action, lane=""):
        """`lane` names the sub-agent that acts. It is None for a process that runs beside the session's turns."""
        job = super().start(session, action)
        job.lane, job.is_waiting, job.locked_at, job.greenlet.job = lane, False, 0, job
        job.points_left, job.is_unrecorded = -1, False
        self.launchers[job.process] = session
        self.say("begin", job, lane or "")
        return job

    def advance(self, job, steps):
        job.is_waiting = False
        try:
            super().advance(job, steps)
        finally:
            if violation := self._violation:
                self._violation = None
                raise violation
        if job.outcome and (job.faulted or job.outcome == "killed"):
            job.session.doubt = "a fault hit one of its own hooks"
            job.session.may_have_missed_word |= job.session is self.rules.owner and job.action in _TELLING
            self.has_stray_note |= job.action is note
            job.session.has_stale_job |= job.action is stop_subagent and job.session.harness == "codex"
        for process in self.machine.processes:
            if process.argv[1:2] == ("_watch",) and process not in self.jobs:
                self._adopt(process)
        if self.has_rung:
            self.has_rung, owner = False, self.rules.owner
            if owner and owner.harness == "claude" and owner.process.alive:
                self.start(owner, hear_doorbell, None)

    def advance_to_point(self, job, number):
        """Pause it just before the next but `number` of its operations on what the sessions share."""
        job.points_left = number
        self.advance(job, 10**9)
        job.points_left = -1

    def holds_mutex(self, job):
        return any(each._path == STATE.mutex for each in job.process._locks.open.values())

    def _adopt(self, process):
        session = self.launchers[process] = self.launchers[process._parent]
        if not session.process.alive:
            return process.kill()
        job = self.start(session, detached, None)
        self.jobs.pop(job.process).process.kill()
        job.process, self.jobs[process] = process, job
        return None

    def _on_step(self, process, operation, subject):
        if (job := self.jobs.get(process)) and job.points_left >= 0 and _is_shared(operation, subject):
            job.points_left -= 1
            job.steps_left *= job.points_left >= 0
        try:
            super()._on_step(process, operation, subject)
            if process.alive and (job := self.jobs.get(process)):
                self._observe(job, operation, subject)
        except Violation as violation:
            self._violation = violation  # raised here, the hook would catch it as a failure of its own
        except OSError:
            job.is_unrecorded = bool(job.lane) and (turns.JOB in subject or subject == STATE.turns)
            raise

    def _observe(self, job, operation, subject):
        if (operation, subject) == ("lock", STATE.mutex):
            job.locked_at = self.rules.tick()
        elif (operation, subject) == ("rename", STATE.binding):
            self._commit(job, json.loads(self.content(subject + ".tmp")))
        elif job.action is acquire and operation == "remove" and subject.endswith(turns.MOVABLE):
            self.seen_pinned.add(subject.rpartition("/")[2].removesuffix(turns.MOVABLE))
        self.has_rung |= (operation, subject) == ("write", STATE.doorbell)

    def _commit(self, job, record):
        current, old = record["current"], self.rules.owner
        if (tenure := current and current["tenure"]["nonce"]) == self.rules.tenure:
            return
        new = current and next(each for each in self.sessions if each.id == current["session"])
        request = None
        if new is job.session and record["cause"] == TAKEN_OVER:
            request = {type_takeover: TAKEOVER, take_if_idle: IF_IDLE}.get(job.action)
        elif new is None and old is job.session and job.action in (release, end):
            request = RELEASE
        self.say("    owner:", old, "->", new, request or "")
        self.rules.committed(new, tenure, request=request, since=job.locked_at)
        if new and not new.in_turn and job.lane:
            new.doubt = "a sub-agent took the project between its turns"

    def record_status(self, agent, status):
        if self.has_registry and agent.harness == "claude":
            super().record_status(agent, status)

    def end_task(self, name):
        self.rules.tasks.discard(name)
        self.rules.expect(name)
        self.put(STATE.task_status(name), "done: ok\n")
        self.runners.pop(name).kill()
        self.has_rung = True

    def running(self):
        return [job for job in self.jobs.values() if not job.is_waiting]

    def drain(self, but=()):
        """Until each process has ended, or waits for news."""
        while jobs := [job for job in self.running() if job not in but]:
            for job in jobs:
                self.advance(job, 10**9)
                if job.action is note and not job.outcome:  # it waits to see its note sent
                    self.rouse()

    def rouse(self):
        for job in self.jobs.values():
            job.is_waiting &= job.session.suspended

    def play(self, session, action, lane=""):
        job = self.start(session, action, lane)
        self.drain()
        return job.outcome


class _Waiter:
    """Its process stays paused until the history lets it look again."""

    def __init__(self, *_):
        self.watch_process = self.watch_file = self.interrupt = self.close = lambda *_: None

    def wait(self, seconds):
        job = getcurrent().job
        job.is_waiting = True
        job.process._step("sleep", "until there is news")


def _wake_by_command(home, harness, executable, session, text):
    job = getcurrent().job
    job.process._step("spawn", "the wake command")
    next(each for each in job.world.sessions if each.id == session).inbox.append(text)
    return ""


def _gather(saves):
    job = getcurrent().job
    job.process._step("spawn", "git")
    return UncommittedWork("head", str(job.world.rules.writes), paths=("a",))


def _keep(saves, work, message):
    job = getcurrent().job
    job.process._step("spawn", "git")
    job.world.rules.saved = max(job.world.rules.saved, int(work.tree))
    return SimpleNamespace(id="save")


@contextmanager
def on_the_fake_machine():
    """What fmlock does past `System`: waiting for files, the wake command, and git. A tree is a count of writes."""
    with (
        checkouts.without_git(),
        mock.patch.multiple(Saves, gather=_gather, keep=_keep, differences=lambda *_: ["a"]),
        mock.patch.multiple(watcher, open_waiter=_Waiter),
        mock.patch.multiple(
            wake_command, run_wake_command=_wake_by_command, System=lambda: getcurrent().job.process.system
        ),
    ):
        yield


def _hook(job, name, **payload):
    agent, system = job.session, job.process.system
    is_subagent = bool(job.lane) and job.action is not write_in_background
    system.after_output = receipts = []
    reply = checkouts._hook(
        job, name, session_id=agent.id, **payload, **({"agent_id": job.lane} if is_subagent else {})
    )
    system.after_output = None
    if not is_subagent:
        job.world.rules.hear(agent, reply.context)
    if job.faulted and reply.reason == "outside a project":  # the error boundary looks at the real disk to say so
        reply = evolve(reply, failure="it could not find the project")
    job.faulted |= bool(reply.failure)
    job.world.say("   ", job, "answers:", reply)
    job.receipts = [] if reply.failure else receipts
    return reply


def _give_receipts(job):
    for rename in job.receipts:
        with suppress(StateError):
            job.process.system.files.rename(*rename)


def start(job):
    if wakes.HEADING in _hook(job, "session-start", source="startup").context:
        job.session.doubt = "a wake is in its start digest, which no turn has read"
    _give_receipts(job)


def prompt(job, text="go"):
    agent = job.session
    agent.in_turn, agent.is_woken = True, wakes.HEADING in text
    job.world.record_status(agent, "busy")
    job.world.rules.hear(agent, text)
    try:
        agent.working |= not _hook(job, "prompt", prompt=text).failure
    finally:
        agent.is_unannounced = not agent.working
    _give_receipts(job)


def wake_up(job):
    text = job.session.inbox.pop(0)
    job.world.counts["wakes"] += 1
    prompt(job, f"<task-notification>{text}" if job.session.harness == "claude" else text)


def type_takeover(job):
    prompt(job, "fmlock takeover")


def _passes(job, **call):
    reply = _hook(job, "pre-tool", **call)
    return not (reply.deny or reply.ask or reply.failure)


def write(job, **options):
    agent, rules, losses = job.session, job.world.rules, job.session.losses
    if options or agent.harness == "codex":
        passed = _passes(job, tool_name="Bash", tool_input={"command": "touch a", **options})
    else:
        passed = _passes(job, tool_name="Write", tool_input={"file_path": f"{MAIN}/a"})
    if passed and agent.losses != losses:
        job.world.counts["excluded: a call that was under way at a takeover or its session's own release"] += 1
    elif passed and job.is_unrecorded:
        job.world.counts["excluded: a call of a sub-agent that a disk error kept off the record"] += 1
    elif passed and agent.process.alive:
        rules.wrote(agent, job.lane)
        agent.expects_word &= bool(job.lane)
    _give_receipts(job)
    return "passed" if passed else "denied"


def write_in_background(job):
    job.lane = f"job{job.world.rules.tick()}"
    try:
        job.session.jobs.append(job.lane)
        return write(job, run_in_background=True)
    finally:
        job.lane = ""


def start_subagent(job):
    """Claude Code fires no hook for this."""
    agent, rules, tenure = job.session, job.world.rules, job.world.rules.tenure
    agent.jobs.append(job.lane)
    is_reported = agent.harness == "codex" and not _hook(job, "prompt", prompt="help").failure
    if is_reported and not job.is_unrecorded and rules.owner is agent and rules.tenure == tenure:
        agent.known_jobs.add(job.lane)


def stop_subagent(job):
    agent = job.session
    agent.jobs.remove(job.lane)
    job.world.rules.job_ended(agent, job.lane)
    if agent.harness == "claude":
        agent.inbox.append("A background job has ended.")
    else:
        _hook(job, "turn-end", hook_event_name="SubagentStop")


def stop(job):
    """Both of the Stop hooks start at once."""
    world, agent = job.world, job.session
    payload = {"stop_hook_active": agent.is_woken}
    if agent.harness == "claude":
        payload["background_tasks"] = [{"id": name} for name in agent.jobs]
    was_working = agent.working
    if not payload.get("background_tasks"):
        world.rules.rested(agent)
    agent.in_turn, agent.doubt = False, ""
    if agent.process.alive:
        world.start(agent, arm, None if agent.harness == "claude" else "").payload = payload
    if _hook(job, "turn-end", **payload).block:
        agent.in_turn, agent.working = True, was_working
        return "blocked"
    world.record_status(agent, "idle")
    return "with jobs" * bool(agent.jobs)


def arm(job):
    if wake := _hook(job, "auto-arm", **job.payload).wake:
        job.session.inbox.append(wake)
    _give_receipts(job)


def hear_doorbell(job):
    job.payload = {"hook_event_name": "FileChanged"}
    arm(job)


def detached(job):
    wake_command.main(list(job.process.argv[2:]))


def escape(job):
    """The session goes on counting as working, since its user is about to correct it."""
    agent = job.session
    agent.in_turn, agent.doubt = False, "its turn was interrupted"
    job.world.record_status(agent, "idle")
    if agent.harness == "codex":
        _hook(job, "turn-end", hook_event_name="Interrupt")


def end(job):
    agent = job.session
    agent.ended, agent.queued_at, agent.expects_word, agent.jobs = True, None, False, []
    agent.known_jobs.clear()
    job.world.rules.rested(agent)
    agent.doubt = ""
    try:
        _hook(job, "session-end", reason="other")
    finally:
        if agent.harness == "claude":
            agent.process.kill()


class _Command(Invocation):
    """Run in the session's shell. `answer` is what `--json` would print."""

    def __init__(self, job):
        self.system, self.places, self.as_json, self.answer = job.process.system, {}, False, None
        if job.session.harness == "codex":
            job.process.environ["CODEX_SESSION_ID"] = job.session.id

    def show(self, data, text):
        self.answer = data


def _fmlock(job, command, **options):
    command.callback.__wrapped__(run := _Command(job), **options)
    job.world.say("   ", job, "answers:", run.answer)
    return run.answer


def _may_run(job, command):
    """Between turns it is a script that was left running, which no hook sees."""
    if not job.session.in_turn:
        return True
    passed = _passes(job, tool_name="Bash", tool_input={"command": command})
    _give_receipts(job)
    return passed


def acquire(job):
    if not _may_run(job, "fmlock acquire"):
        return "denied"
    job.world.rules.pin(_fmlock(job, acquire_command, wait=0.0, queue=False)["snapshot"].tenure.nonce)
    job.session.expects_word = False
    return None


def join(job):
    agent, rules = job.session, job.world.rules
    if not _may_run(job, "fmlock acquire --queue"):
        return "denied"
    agent.asked_at, turn = agent.asked_at or rules.tick(), agent.tenures
    if _fmlock(job, acquire_command, wait=0.0, queue=True)["owner"]:
        agent.expects_word = False
        return "owner"
    agent.expects_word, agent.may_have_missed_word = True, False
    if agent.tenures == turn and rules.owner is not agent:
        agent.queued_at = agent.queued_at or rules.tick()
    return "queued"


def release(job):
    agent = job.session
    if not _may_run(job, "fmlock release"):
        return "denied"
    agent.queued_at, agent.expects_word = None, False
    answer = _fmlock(job, release_command, force=False, reason="", yes=False)
    if not job.faulted:
        agent.asked_at = None
    return "released" if answer["released"] else "left the queue"


def take_if_idle(job):
    """Only a person may ask for this, so no hook comes before it."""
    _fmlock(job, takeover_command, wanted=None, if_idle=True, reason="", yes=False)
    job.session.expects_word = False


def note(job):
    run, word = _Command(job), f"note{job.world.rules.tick()}x"
    if notes.leave(run.home, run.caller, job.session.name, word).delivery == notes.HANDOFF:
        return "for the next owner"
    job.world.rules.expect(word)
    return None


def run(job):
    world, name = job.world, f"task{job.world.rules.tick()}x"
    if write(job) == "denied":
        return "denied"
    command = _Command(job)
    try:
        launching.start(command.home, command.caller, runner.Job(runner.COMMAND, ("make",)), name=name)
        world.rules.tasks.add(name)
    finally:
        for process in [each for each in world.machine.processes if name in each.argv]:
            if name in world.rules.tasks:
                world.runners[name], process._parent = process, None
            else:
                process.kill()
    return None


# Each can tell a session that the queue has served it, and gives up its ticket before the answer is out.
_TELLING = (
    prompt,
    wake_up,
    type_takeover,
    write,
    write_in_background,
    run,
    acquire,
    join,
    arm,
    detached,
    hear_doorbell,
)
