"""Sessions and their commands on the fake machine. Each command is a greenlet that can pause at any operation."""

import errno
import os
from collections import Counter
from contextlib import contextmanager
from functools import lru_cache
from unittest import mock

from attrs import evolve
from greenlet import getcurrent, greenlet

from fmlock.agents import current_caller
from fmlock.core import text
from fmlock.core.codec import Stored
from fmlock.core.values import DEAD
from fmlock.errors import Busy, FmlockError, NotOwner, StateError
from fmlock.firstmate.layout import ALONE, NAMED
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.lock import lease
from fmlock.lock.lock import Lock
from fmlock.startup import local
from fmlock.system.files import FileInfo
from fmlock.testing import FakeMachine, Killed
from tests.proof.bash import Script
from tests.proof.oracle import Oracle, Violation

STATE = StateDir("/project/.fmlock/state")
WORK, LEASED_WORK = "/project/work", "/project/leased-work"
_FENCED = {("write", WORK), ("rename", STATE.startup_complete)}
# The writes whose moment the oracle judges.
JUDGED = {*_FENCED, ("write", LEASED_WORK), ("rename", STATE.binding), ("open", STATE.lock)}
_CANNOT_FAIL = ("process", "sleep", "spawn", "signal", "exit")
# Identity reads nothing that the faults change, so equal processes need it worked out only once.
_callers = {}


@contextmanager
def remembering_parses():
    """Parsing and printing are pure functions of immutable values, and would take a third of the time."""
    with (
        mock.patch.object(Stored, "from_json", classmethod(lru_cache(4096)(Stored.from_json.__func__))),
        mock.patch.object(Stored, "to_bytes", lru_cache(4096)(Stored.to_bytes)),
        mock.patch.object(os.path, "join", lru_cache(4096)(os.path.join)),
        mock.patch("fmlock.testing._files.FileInfo", lru_cache(4096)(FileInfo)),
        mock.patch.object(text, "printable", lru_cache(4096)(text.printable)),
    ):
        yield


class Session:
    """`bash` is None for a session that uses fmlock, else the script's version: "old" or "new"."""

    def __init__(self, name, process, bash, container):
        self.name, self.process, self.pid, self.bash, self.container = name, process, process.pid, bash, container
        self.caller = None
        self.snapshots = []
        self.suspended = False
        self.orders = []  # cut-short takeovers in its favour, which its next command may finish

    def __repr__(self):
        return f"{self.name} (pid {self.pid}{', bash' if self.bash else ''}{', contained' if self.container else ''})"


class Job:
    """One command of one session. `next` is the operation at which it is paused."""

    def __init__(self, world, session, action):
        self.world, self.session, self.action = world, session, action
        self.process = session.process.spawn()
        state = StateDir(STATE.root, layout=NAMED if world.firstmate else ALONE)
        self.home = Home(world.machine.home, state, self.process.system)
        self.lock = Lock(self.home)
        self.next = ("start", "")
        self.steps_left = 0
        self.error = 0  # the errno for its next file operation
        self.faulted = False
        self.snapshot = self.outcome = self.greenlet = None

    def __repr__(self):
        return f"{self.session.name}.{self.action.__name__}"

    def run(self):
        world = self.world
        try:
            try:
                outcome = self.action(self) or "done"
            finally:
                self.process._step("exit", str(self.process.pid))
            self.outcome = outcome
        except FmlockError as error:
            self.outcome = type(error).__name__
            if isinstance(error, StateError) and not self.faulted:
                raise Violation(f"{self} failed on a healthy disk: {error}") from error
        except Killed:
            self.outcome = "killed"
        finally:
            del world.jobs[self.process]
            self.process.kill()
        world.counts[f"{self.action.__name__}: {self.outcome}"] += 1
        world.say(self, "->", self.outcome)
        world.close_orders(self.session)


class World:
    def __init__(self, seed=0, *, firstmate=False, trace=None, counts=None):
        self.machine, self.oracle, self.firstmate = FakeMachine(seed), Oracle(), firstmate
        self.machine.on_step = self._on_step
        self.disk = self.machine._disk
        self.sessions, self.jobs = [], {}
        self.trace, self.counts = trace, Counter() if counts is None else counts
        self.steps = 0
        self._scheduler = getcurrent()

    def say(self, *words):
        if self.trace:
            self.trace(*words)

    def content(self, path):
        node = self.disk.find(path)
        return node.data if node else None

    def session(self, *, bash=None, pid=None, contained=False, harness="claude"):
        container = self.machine.container() if contained else None
        process = self.machine.session(harness, pid=pid, parent=container)
        session = Session(chr(ord("A") + len(self.sessions)), process, bash, container)
        if not bash:
            shell = process.spawn()
            key = harness, process.pid, process._start, process.system.processes.place
            session.caller = _callers[key] = _callers.get(key) or current_caller(shell.system)
            shell.kill()
        self.sessions.append(session)
        self.say("new session", session)
        return session

    @property
    def living(self):
        return [session for session in self.sessions if session.process.alive]

    def start(self, session, action):
        job = Job(self, session, action)
        job.greenlet = greenlet(job.run)
        self.jobs[job.process] = job
        return job

    def advance(self, job, steps):
        """Let it do `steps` operations. It pauses early before a sleep."""
        job.steps_left = steps
        job.greenlet.switch()

    def finish(self, job):
        while job.outcome is None:
            self.advance(job, 10**9)
        return job.outcome

    def do(self, session, action):
        return self.finish(self.start(session, action))

    def _on_step(self, process, operation, subject):
        job = self.jobs.get(process)
        if job is None:
            return
        if job.steps_left <= 0 or operation == "sleep":
            job.next = operation, subject
            self._scheduler.switch()
            if not process.alive:
                return
        job.steps_left -= 1
        self.steps += 1
        if self.trace:
            self.trace("   ", job, operation, subject.removeprefix(STATE.root + "/"))
        if job.error and operation not in _CANNOT_FAIL:
            self._fail(job, operation)
        if subject == STATE.binding and operation == "rename":
            self.oracle.record_replaced(self.content(subject + ".tmp"))
        elif subject == STATE.lock and operation == "open":
            self.oracle.bash_wrote()
        elif job.snapshot and (operation, subject) in _FENCED:
            self.oracle.fenced_write(job.snapshot.tenure.nonce)

    def _fail(self, job, operation):
        if job.error == errno.ENOSPC and operation != "write":
            return
        error = OSError(job.error, os.strerror(job.error))
        error.characters_written = 2
        job.error, job.faulted = 0, True
        self.counts["fault: I/O error"] += 1
        self.say("   ", job, "fails:", error)
        raise error

    def kill_job(self, job):
        self.say("kill", job)
        if job.session.bash and job.next == ("write", STATE.lock):
            self.oracle.close(self.oracle.may_end(job.session))  # the script has emptied its own lock
        job.process.kill()
        self.finish(job)

    def kill(self, session, *, zombie=False):
        """Its commands live on as orphans, unless its container ends with it."""
        self.say("kill", session)
        self.oracle.may_end(session)
        session.process.kill(zombie=zombie and not session.container)
        if session.container:
            session.container.kill()
            for job in [job for job in self.jobs.values() if job.session is session]:
                self.finish(job)
        self.close_orders(session)

    def close_orders(self, session):
        if session.orders and not session.process.alive and all(j.session is not session for j in self.jobs.values()):
            while session.orders:
                self.oracle.close(session.orders.pop())

    def reboot(self, lose):
        self.say("reboot, losing", lose)
        for session in self.living:
            self.oracle.may_end(session)
        self.machine.reboot(lose=lose)
        self.abandon()
        self.oracle.rebooted(self.content(STATE.binding))

    def abandon(self):
        for job in list(self.jobs.values()):
            job.process.kill()
            self.finish(job)

    def conclude(self):
        """The faults have stopped. Everyone is asked; then all end, and a newcomer must get the home at once."""
        for job in self.jobs.values():
            job.error = 0
        while self.jobs:
            for job in list(self.jobs.values()):
                self.advance(job, 10**9)
                self.machine.advance(0.5)
        for session in self.living:
            self.do(session, check)
        self.oracle.judge_answers()
        for session in self.living:
            self.kill(session)
        for process in self.machine.processes:
            if process.pid != 1:
                process.kill()
        for pid in {each.pid for each in self.sessions} - set(self.machine._init._namespace.members):
            self.machine.spawn(pid=pid)  # strangers, who must not be taken for the dead
        self.machine.advance(2)
        self._admit(self.session(pid=9000))

    def _admit(self, newcomer):
        began = newcomer.process.system.monotonic()
        outcome = self.do(newcomer, acquire)
        if outcome != "yes" and (excuse := self._needs_a_person()):
            self.counts[f"needed a takeover: {excuse}"] += 1
            outcome = self.do(newcomer, takeover)
        if outcome != "yes" or newcomer.process.system.monotonic() > began:
            raise Violation(f"no progress: with everyone else dead, the newcomer got {outcome!r} or had to wait")

    def _needs_a_person(self):
        record, keeper = self.content(STATE.binding) or b"", self.content(STATE.keeper) or b""
        current = record.partition(b'"replaced"')[0]
        tenure = (self.oracle.tenure or "?").encode()
        here = f'"boot": "{self.machine._init.system.processes.place.boot}"'.encode()
        if here in current and b"pid:[0]" not in current and tenure not in keeper:
            return "the owner was in another PID namespace and had no keeper"
        if self.content(STATE.lock) == b"" and self.oracle.overwritten:
            return "the script was cut short after emptying .lock"
        return None


def _script(job):
    session = job.session
    return Script(job.process.system, STATE.root, session.pid, session.name if session.bash == "new" else None)


def _told(job, start, yes, snapshot=None):
    session, oracle = job.session, job.world.oracle
    if snapshot:
        oracle.granted(snapshot.tenure.generation)
        session.snapshots.append(snapshot)
    # The script answers by pid alone, even for a session that has died since it was started.
    if (yes and session.process.alive) if session.bash else (yes or not job.faulted):
        oracle.answered(session, start, yes)
    return "yes" if yes else "no"


def _begin(job):
    return job.world.oracle.tick("begin", repr(job))


def check(job):
    start = _begin(job)
    if job.session.bash:
        return _told(job, start, _script(job).owns())
    decision = job.lock.check(job.session.caller)
    return _told(job, start, decision.is_owner, decision.snapshot)


def acquire(job, **options):
    start = _begin(job)
    if job.session.bash:
        return _told(job, start, _script(job).acquire())
    try:
        grant = job.lock.acquire(job.session.caller, **options)
    except NotOwner:
        return _told(job, start, False)
    return _told(job, start, True, grant.snapshot)


def arrive(job):
    """As session start does."""
    answer = acquire(job, upgrade=True)
    if answer == "yes" and job.session.snapshots:
        job.lock.restore_keeper(job.session.snapshots[-1])
    return answer


def clear(job):
    job.session.caller = evolve(job.session.caller, session=job.process.system.nonce())
    return acquire(job)


def _ending(job, victims, action):
    """Runs an action that is entitled to end the victims' ownership, unless it is refused."""
    oracle, refused, done = job.world.oracle, False, False
    endings = [oracle.may_end(victim) for victim in victims]
    try:
        result = action()
        done = True
        return result
    except (NotOwner, Busy):
        refused = not job.faulted  # an I/O error can turn up as "busy" after part of the work
        raise
    finally:
        for ending in endings:
            # The script sees a takeover only when `.lock` follows, which may be at the successor's next command.
            if job.action is takeover and ending.session.bash and not (done or refused):
                job.session.orders.append(ending)
            else:
                oracle.close(ending, refused)


def release(job):
    _ending(job, [job.session], lambda: job.lock.release(job.session.caller))


def _shown(job):
    """What a person is shown, and whom they therefore agree to displace."""
    view = job.lock.judge(job.session.caller).view
    named = [each for each in job.world.living if each.pid == view.pid and view.liveness != DEAD]
    job.shown_bare_pid = view.pid if view.foreign else 0
    return view, [each for each in named if not view.binding or each.process._start == view.binding.anchor.start]


def takeover(job):
    view, victims = _shown(job)
    start = _begin(job)
    grant = _ending(job, victims, lambda: job.lock.take_over(job.session.caller, view, ""))
    return _told(job, start, True, grant.snapshot)


def force(job):
    view, victims = _shown(job)
    _ending(job, victims, lambda: job.lock.force_release(view, ""))


def _carry_snapshot(job):
    """The session's first, which is the likeliest to be stale."""
    job.snapshot = job.session.snapshots[0]
    return job.snapshot


def write(job):
    with job.lock.fenced(_carry_snapshot(job)):
        job.home.files.append(WORK, b".")


def complete(job):
    local.run(job.home, _carry_snapshot(job))


def mutate(job):
    """An outside command, which cannot check a snapshot and is stopped at the end of its lease."""
    system = job.process.system
    until = system.monotonic() + 60
    with lease.hold(job.home, _carry_snapshot(job), until):
        job.home.files.append(LEASED_WORK, b".")
        if system.monotonic() < until:
            job.world.oracle.leased_write(job.snapshot.tenure.nonce)
