"""Random histories: several sessions, commands interleaved at any operation, and faults. A seed fixes everything."""

import errno
import random
import re

from tests.proof import actors
from tests.proof.actors import STATE, World

KINDS = ("own", "containers", "firstmate", "bash")
COMMANDS = 7
_MAX_RUNNING = 4
_BURSTS = (1, 1, 2, 3, 5, 8, 13, 21, 34, 200)
_ANYONE = (*[actors.acquire] * 3, *[actors.arrive] * 2, actors.check, actors.takeover, actors.takeover, actors.force)
_ONCE_OWNER = (actors.check, actors.clear, actors.release, actors.write, actors.complete, actors.mutate)
_BASH = (actors.acquire, actors.acquire, actors.check)


class History:
    def __init__(self, seed, trace=None, counts=None):
        self.random = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.world = World(seed, firstmate=self.kind in ("firstmate", "bash"), trace=trace, counts=counts)
        self.script = self.pick(("old", "new"))
        self.fault_rate = self.pick((0.05, 0.15, 0.3))
        self.faults = [self.kill_command] * 3 + [self.kill_session] * 3
        self.faults += [self.fail_disk, self.suspend, self.reboot, self.step_clock, self.end_keepers]

    def pick(self, choices):
        return choices[int(self.random.random() * len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def run(self):
        world, commands = self.world, COMMANDS
        world.say(f"a home of the kind {self.kind!r}")
        for _ in range(3):
            self.new_session()
        while True:
            runnable = [job for job in world.jobs.values() if not job.session.suspended]
            if not (commands or runnable):
                break
            if self.chance(self.fault_rate):
                self.pick(self.faults)()
            elif commands and (not runnable or (len(runnable) < _MAX_RUNNING and self.chance(0.2))):
                commands -= 1
                self.new_command()
            else:
                job = self.pick(runnable)
                if job.next[0] == "sleep":
                    world.machine.advance(self.pick((0, 1, 3)))  # a sleep may last longer than was asked
                world.advance(job, self.pick(_BURSTS))
        for session in world.sessions:
            session.process.resume()
        world.conclude()
        world.counts["operations"] += world.steps

    def count(self, fault):
        self.world.counts[f"fault: {fault}"] += 1

    def new_session(self):
        world = self.world
        bash = self.script if self.kind == "bash" and self.chance(0.45) else None
        if self.kind == "containers" and self.chance(0.6):
            return world.session(contained=True)
        taken = world.machine._init._namespace.members
        free = [each.pid for each in world.sessions if each.pid not in taken]
        pid = self.pick(free) if free and self.chance(0.5) else self.unused_pid()
        if bash and self.is_named(pid):
            world.counts["excluded: a bash session with a pid that fmlock's files name"] += 1
            pid = self.unused_pid()
        if bash and any(getattr(job, "shown_bare_pid", 0) == pid for job in world.jobs.values()):
            world.counts["excluded: a bash session with the bare pid that a person is about to displace"] += 1
            pid = self.unused_pid()
        if pid in free:
            self.count("pid reuse")
        return world.session(bash=bash, pid=pid, harness="claude" if bash or self.chance(0.8) else "pi")

    def unused_pid(self):
        return 1000 + len(self.world.sessions)

    def is_named(self, pid):
        """Did fmlock write it into the record or `.lock`, or may it yet, by a command that outlived its session?"""
        if self.world.content(STATE.lock) == b"%d\n" % pid and not self.world.oracle.overwritten:
            return True
        record = re.sub(rb'"replaced".*"before"', b"", self.world.content(STATE.binding) or b"")
        running = any(job.session.pid == pid for job in self.world.jobs.values())
        return running or bool(re.search(rb'"pid": "?%d\b' % pid, record))

    def new_command(self):
        awake = [session for session in self.world.living if not session.suspended]
        session = self.pick(awake) if awake else self.new_session()
        own = session.snapshots and self.chance(0.7)
        self.world.start(session, self.pick(_BASH if session.bash else _ONCE_OWNER if own else _ANYONE))

    def kill_command(self):
        if self.world.jobs:
            self.count("command killed")
            self.world.kill_job(self.pick(list(self.world.jobs.values())))

    def kill_session(self):
        self.count("session killed")
        self.world.kill(self.pick(self.world.living), zombie=self.chance(0.2))
        self.new_session()

    def fail_disk(self):
        if jobs := [job for job in self.world.jobs.values() if not job.session.bash]:
            self.pick(jobs).error = self.pick((errno.EIO, errno.ENOSPC))

    def suspend(self):
        self.count("suspend or resume")
        session = self.pick(self.world.living)
        session.suspended = not session.suspended
        self.world.say("suspend" if session.suspended else "resume", session)
        session.process.suspend() if session.suspended else session.process.resume()

    def reboot(self):
        lose = self.pick(("nothing", "some", "some", "all"))
        self.count("reboot" if lose == "nothing" else "power failure")
        self.world.reboot(lose)
        for _ in range(3):
            self.new_session()

    def step_clock(self):
        self.count("clock step")
        self.world.machine.advance(self.pick((-86400, 86400)), wall_only=True)

    def end_keepers(self):
        """A keeper leaves some time after its tenure is over or its session has died."""
        for process in self.world.machine.processes:
            if process.argv[1:2] == ("_keeper",):
                owner = process._parent._parent
                if not owner.alive or str(self.world.oracle.tenure) not in " ".join(process.argv):
                    process.kill()
