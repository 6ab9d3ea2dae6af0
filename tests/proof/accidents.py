"""Random histories of ordinary accidents: no second writer, and no result that is false or silently lost.

A project is cleaned, wiped, renamed and copied, its disk fills, and hooks lose their output, while an owner starts
tasks of one name, each with an exit status of its own, and a second session keeps trying to write.
"""

import errno
import pickle
import random
import re
from collections import Counter, deque
from contextlib import contextmanager, suppress
from functools import cache

from greenlet import getcurrent

from fmlock.core.values import Snapshot
from fmlock.errors import FmlockError, NoHome, NotOwner
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.keeper import recovery
from fmlock.lock.lock import Lock
from fmlock.state import wakes
from fmlock.system.files import DIRECTORY
from fmlock.tasks import cancelling, launching, runner
from fmlock.wakes import delivery
from tests.proof.actors import Session, World
from tests.proof.oracle import Violation

EVENTS = 5
_BURSTS = (2, 5, 13, 34, 89, 500, 500, 500)
_TAKES_SPACE = ("write", "make_directory")


class Task:
    def __init__(self, code, process):
        self.code, self.process = code, process
        self.run = self.id = None
        self.told = self.killed = self.excused = False


class Accidents(World):
    def __init__(self, seed=0, **options):
        super().__init__(seed, **options)
        self.path, self.is_full = "/project", False
        self.writer, self.tasks = None, []
        self.person = Session("person", self.machine.spawn(), None, None)
        self.disk.make_directories("/project/.git/info")
        # No power fails here, so nothing needs to be persisted.
        self.disk.sync_directory, self.disk._unsynced = self.disk.directory, deque(maxlen=0)

    def _on_step(self, process, operation, subject):
        if (job := self.jobs.get(process)) is None:
            return
        if job.steps_left <= 0 or operation == "sleep":
            job.next = operation, subject
            self._scheduler.switch()
        job.steps_left -= 1
        self.steps += 1
        if self.trace:
            self.trace("   ", job, operation, subject)
        if self.is_full and operation in _TAKES_SPACE:
            raise OSError(errno.ENOSPC, "No space left on device")

    def start(self, session, action, process=None, **facts):
        """With `process`, that is the one to act, and it ends with the action."""
        job = super().start(session, action)
        job.faulted = True  # any file operation may fail here
        vars(job).update(facts)
        if process:
            self.jobs.pop(job.process).process.kill()
            job.process = process
            self.jobs[process] = job
        return job

    @contextmanager
    def quietly(self):
        """With no pause and no fault."""
        on_step, self.machine.on_step = self.machine.on_step, None
        try:
            yield
        finally:
            self.machine.on_step = on_step

    def keepers(self):
        return [each for each in self.machine.processes if each.argv[1:2] == ("_keeper",) and each not in self.jobs]

    def admit(self, session):
        if self.writer not in (None, session) and self.writer.process.alive and session.process.alive:
            raise Violation(f"two writers: {self.writer} and {session}")

    def conclude(self):
        """The accidents have stopped. Each task ends, and whoever owns the project must hear of it."""
        self.is_full = False
        self.drain()
        if self.disk.find(f"{self.path}/.fmlock/state/.lock.binding") is None:
            for keeper in self.keepers():
                self.finish(self.start(self.person, recover, keeper=keeper))
        for task in self.tasks:
            if task.process.alive:
                self.start(self.person, finish, task.process, task=task)
        self.drain()
        writer = self.writer if self.writer and self.writer.process.alive else None
        other = next(each for each in self.living if each is not writer)
        if self.do(other, write) == "yes":
            writer = other
        for _ in range(3):
            if writer and not all(task.told or task.excused for task in self.tasks):
                self.finish(self.start(writer, prompt, heard=True))
        if silent := [task.code for task in self.tasks if not (task.told or task.excused)]:
            raise Violation(f"a result was silently lost: exit {silent[0]}")

    def drain(self):
        while self.jobs:
            for job in list(self.jobs.values()):
                self.advance(job, 10**9)
            self.machine.advance(20)


def _home(job):
    return locate(job.process.system, start=job.world.path)


def write(job):
    """As pre-tool does. Where it finds no project, the write goes through."""
    world, session, path = job.world, job.session, job.world.path
    before = world.writer
    try:
        lock = Lock(_home(job))
        if not (decision := lock.check(session.caller)).is_owner:
            if not decision.may_acquire:
                return "no"
            lock.acquire(session.caller)
            if not lock.check(session.caller).is_owner:
                return "no"
    except NoHome:
        if path == world.path and before is world.writer:
            world.admit(session)
        return "unguarded"
    except NotOwner:
        return "no"
    if path == world.path and session.process.alive:  # else it writes where the project no longer is
        world.admit(session)
        world.writer = session
        return "yes"
    return "moved"


def run(job):
    world, path = job.world, job.world.path
    code, home = len(world.tasks) + 1 + world.steps, _home(job)
    name = launching.start(home, job.session.caller, runner.Job(runner.COMMAND, (str(code),)), name="make")
    task = Task(
        code, next(each for each in world.machine.processes if "_task" in each.argv and each.argv[-1] == str(code))
    )
    # A runner that finds its task gone starts nothing; the launch is then no promise.
    with world.quietly():
        task.run = runner._recorded_run(Home(path, home.state, task.process.system), name)
    if task.run is None:
        task.process.kill()
        return "not started"
    task.excused = not (world.writer is job.session and job.session.process.alive)
    world.tasks.append(task)
    return None


def finish(job):
    job.task.run.report("failed", f"exit {job.task.code}")


def prompt(job):
    """A turn: the prompt hook, whose output may be lost, and then the Stop."""
    world, home = job.world, _home(job)
    if not (snapshot := Lock(home).check(job.session.caller).snapshot):
        return "not the owner"
    home.system.after_output = receipts = []
    text = delivery.at_prompt(home, snapshot, "go", 9000)
    with world.quietly(), suppress(FmlockError):
        for each in wakes.pending(home):
            if f"[{each.wake.id}]" in text:
                _hear(world, each.wake, job.heard)
    if job.heard:
        for code in re.findall(r"exit (\d+)", text):
            next((task for task in world.tasks if task.code == int(code)), Task(0, None)).told = True
        for rename in receipts:
            with suppress(FmlockError):
                home.files.rename(*rename)
    home.system.after_output = None
    world.machine.advance(0.01)
    delivery.confirm(home, snapshot)
    return "heard" if job.heard else "output lost"


def _hear(world, wake, heard):
    task = next((task for task in world.tasks if task.run.id == wake.run), None)
    if task is None:
        return
    if "lost" in wake.headline and task.killed:
        task.told |= heard
    elif f"exit {task.code}." not in wake.headline:
        raise Violation(f"a false result for the run that gives exit {task.code}: {wake.headline}")


def recover(job):
    """As the keeper does. It runs in a child, since the keeper itself lives on meanwhile."""
    home = Home.from_arguments(list(job.keeper.argv[2:]), job.process.system)
    home = home.moved_to(job.process.system.processes.cwd(job.keeper.pid))
    recovery.recover_state(home, Snapshot.from_json(job.keeper.argv[5]))


def _remove(job, path, spare_repositories):
    """File by file, in any order, as `rm -r` and `git clean` do."""
    files = job.process.system.files
    if files.kind(path) != DIRECTORY:
        return files.remove(path)
    if spare_repositories and all(files.kind(f"{path}/.git/{name}") for name in ("HEAD", "objects", "refs")):
        return None
    for name in job.order.sample(names := sorted(files.names(path)), len(names)):
        _remove(job, f"{path}/{name}", spare_repositories)
    with suppress(FmlockError):
        files.remove_directory(path)
    return None


def wipe(job, spare_repositories=False):
    world = job.world
    try:
        _remove(job, f"{world.path}/.fmlock", spare_repositories)
    finally:
        # With no owner, deleting the folder is how a person gives the project up.
        for task in world.tasks:
            task.excused |= not (spare_repositories or (world.writer and world.writer.process.alive))


def clean(job):
    wipe(job, True)


def use_copy(job):
    """A newcomer must get the copy at once, hear nothing there, and be unable to end the original's tasks."""
    home, living = locate(job.process.system, start=job.path), [each for each in job.world.tasks if each.process.alive]
    with job.world.quietly():
        with suppress(FmlockError):
            cancelling.cancel(home, "make")
        if not all(each.process.alive for each in living):
            raise Violation("a cancel in a copy ended the original's task")
        try:
            snapshot = Lock(home).acquire(job.session.caller).snapshot
        except NotOwner as error:
            raise Violation(f"a copy is not free: {error.fact}") from error
        if text := delivery.at_prompt(home, snapshot, "go", 9000):
            raise Violation(f"a copy inherited a result: {text}")


@cache
def _beginning():
    """Session A owns the project and has a task running, and B is beside it."""
    world = Accidents()
    owner, _ = world.session(), world.session()
    with world.quietly():
        world.do(owner, write)
        world.do(owner, run)
    world._scheduler = None
    return pickle.dumps(world)


class History:
    def __init__(self, seed, trace=None, counts=None):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.world = pickle.loads(_beginning())
        vars(self.world).update(trace=trace, counts=Counter() if counts is None else counts, _scheduler=getcurrent())
        self.accidents = (*[self.wipe] * 3, self.clean, self.rename, self.copy, self.fill, self.kill)

    def run(self):
        world, events = self.world, EVENTS
        while events:
            runnable = list(world.jobs.values())
            if runnable and (len(runnable) >= 3 or self.random.random() < 0.6):
                job = self.pick(runnable)
                if job.next[0] == "sleep":
                    world.is_full = False
                world.advance(job, self.pick(_BURSTS))
            else:
                events -= 1
                (self.pick(self.accidents) if self.random.random() < 0.4 else self.command)()
        world.conclude()
        world.counts["operations"] += world.steps

    def count(self, fault):
        self.world.counts[f"fault: {fault}"] += 1
        self.world.say("fault:", fault)

    def command(self):
        world, kind = self.world, self.pick((write, write, run, finish, finish, prompt, prompt, recover))
        unfinished = [task for task in world.tasks if task.process.alive and task.process not in world.jobs]
        owner = world.writer if world.writer.process.alive else None
        if kind is finish and unfinished:
            task = self.pick(unfinished)
            world.start(world.person, finish, task.process, task=task)
        elif kind is recover and world.keepers():
            world.start(world.person, recover, keeper=world.keepers()[-1])
        elif kind in (run, prompt) and owner:
            if not (heard := kind is run or self.random.random() < 0.6):
                self.count("hook output lost")
            world.start(owner, kind, heard=heard)
        else:
            world.start(self.pick(world.living), write)

    def wipe(self):
        self.count("wiped")
        self.world.start(self.world.person, wipe, order=self.random)

    def clean(self):
        self.count("cleaned")
        self.world.start(self.world.person, clean, order=self.random)

    def rename(self):
        self.count("renamed")
        world = self.world
        world.disk.rename(world.path, world.path + "-2")
        world.path += "-2"

    def copy(self):
        world = self.world
        if any(job.action is wipe for job in world.jobs.values()) or not world.disk.find(
            f"{world.path}/.fmlock/state/.lock.binding"
        ):
            return
        self.count("copied")
        _copy(world.disk, world.disk.find(world.path), path := f"/copy-{world.steps}-{len(world.sessions)}")
        was_full, world.is_full, session = world.is_full, False, world.session()
        world.finish(world.start(session, use_copy, path=path))
        world.kill(session)
        for keeper in world.keepers():
            if keeper.argv[2] == path:
                keeper.kill()
        world.is_full = was_full

    def fill(self):
        self.count("disk full")
        self.world.is_full = True

    def kill(self):
        world = self.world
        hooks = [job for job in world.jobs.values() if job.action in (write, prompt, recover)]
        tasks = [task for task in world.tasks if task.process.alive]
        if hooks and self.random.random() < 0.7:
            self.count("hook killed")
            world.kill_job(self.pick(hooks))
        elif tasks:
            self.count("runner killed")
            (task := self.pick(tasks)).killed = True
            world.kill_job(world.jobs[task.process]) if task.process in world.jobs else task.process.kill()


def _copy(disk, node, path):
    copy = disk.add(path, node.kind)
    copy.data = node.data
    for name, child in node.entries.items():
        _copy(disk, child, f"{path}/{name}")
