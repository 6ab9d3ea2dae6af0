"""Random histories of sessions that take turns in one project, through the real hooks, commands and waiting processes.

turn_oracle.py judges each write and each change of owner. The end of a history shows that every waiter is served and
told, and that the wakes come to an end.
"""

import errno
import random
from collections import Counter

from tests.proof import turn_actors as act
from tests.proof.oracle import Violation

EVENTS = 30
# Without a prompt, for each session. It may queue five times, and each wake may leave two notes, which wake too.
MAX_WAKES = 20
_BURSTS = (1, 2, 5, 13, 34, 89, 500, 500)
_LONGER_THAN_ANY_PAUSE = 11.0
_AS_OWNER = (*[act.write] * 2, *[act.stop] * 7, act.run, act.acquire, act.release, act.release, act.note)
_AS_READER = (*[act.write] * 3, *[act.join] * 5, act.stop, act.stop, act.acquire, act.note, act.take_if_idle)
_AS_WAITER = (*[act.stop] * 9, act.write, act.join, act.release, act.acquire)
_AT_REST = (*[act.prompt] * 12, act.type_takeover, act.type_takeover, act.acquire, act.end)
# What a model does with every wake, once its user has gone.
HABITS = {
    "works": (act.write,),
    "queues again": (act.write, act.release, act.join),
    "leaves notes": (act.note, act.release, act.note, act.join),
}


class Ending:
    """The faults have stopped, and the users have gone. They come back only for the cases that are excluded."""

    def __init__(self, world, habit=HABITS["works"]):
        self.world, self.rules, self.habit = world, world.rules, habit

    def run(self):
        world = self.world
        for job in world.jobs.values():
            job.error = 0
        for agent in world.living:
            if agent.suspended:
                resume(world, agent)
        world.drain()
        for name in list(world.runners):
            world.end_task(name)
        for agent in self.present():
            for name in list(agent.jobs):
                world.play(agent, act.stop_subagent, name)
            self.end_turn(agent)
        self.come_to_rest()
        while stuck := [each for each in self.present() if each.queued_at or each.expects_word]:
            self.unblock(stuck)
            self.come_to_rest()

    def present(self):
        return [each for each in self.world.living if not each.ended]

    def end_turn(self, agent):
        while agent.in_turn:
            self.world.play(agent, act.stop)

    def come_to_rest(self):
        world, wakes, calm = self.world, 0, 0
        while calm < 2:
            tenure, woken = self.rules.tenure, [each for each in self.present() if each.inbox]
            for agent in woken:
                for action in (act.wake_up, *self.habit):
                    world.play(agent, action)
                self.end_turn(agent)
            if (wakes := wakes + len(woken)) > MAX_WAKES * len(self.present()):
                raise Violation(f"no rest: {wakes} wakes without a prompt")
            world.machine.advance(_LONGER_THAN_ANY_PAUSE)
            world.rouse()
            world.drain()
            is_calm = tenure == self.rules.tenure and not any(each.inbox for each in self.present())
            calm = calm + 1 if is_calm else 0

    def unblock(self, stuck):
        """Nothing moves, and `stuck` are still waiting."""
        world, rules = self.world, self.rules
        owner = rules.owner if rules.owner and rules.owner.process.alive else None
        may_stay = owner and (rules.handover == "ask" or rules.tenure in rules.pinned | world.seen_pinned)
        if may_stay and owner not in stuck:
            world.play(owner, act.end)
        elif doubted := [each for each in (owner, *stuck) if each and each.doubt]:
            world.counts[f"excluded: a wait for a session's next prompt, since {doubted[0].doubt}"] += 1
            self.speak_to(doubted[0])
        elif owner and owner.has_stale_job and owner not in stuck:
            world.counts["excluded: a wait for an owner's end, since a fault hit the hook of a sub-agent's end"] += 1
            world.play(owner, act.end)
        elif (
            owner
            and owner.harness == "codex"
            and (rules.news or world.has_stray_note)
            and not any(each.session is owner for each in world.jobs.values())
        ):
            world.counts["excluded: a wait for a session's next prompt, since no doorbell tells Codex of a note"] += 1
            world.has_stray_note = False
            self.speak_to(owner)
        elif untold := [each for each in stuck if each.may_have_missed_word and not each.queued_at]:
            world.counts["excluded: a served session was not told, since a fault hit the hook that was telling it"] += 1
            untold[0].expects_word = False
        elif waiting := rules.waiting():
            raise Violation(f"starved: {waiting[0]} is still queued, and the owner is {owner}")
        else:
            raise Violation(f"starved: {stuck[0]} was never told that it had the project")

    def speak_to(self, agent):
        self.world.play(agent, act.end if agent.ended else act.prompt)
        self.end_turn(agent)


def resume(world, agent):
    agent.process.resume()
    for each in world.sessions:
        if each.process is agent.process:
            each.suspended, each.resumed_at = False, world.rules.tick()


class History:
    def __init__(self, seed, trace=None, counts=None):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.world = act.Turns(
            seed,
            handover=self.pick(("idle", "idle", "idle", "ask")),
            has_registry=self.random.random() < 0.2,
            trace=trace,
            counts=Counter() if counts is None else counts,
        )
        self.fault_rate = self.pick((0, 0.01, 0.03))
        self.stall_rate, self.stalled = self.pick((0, 0.1, 0.3)), {}
        self.habit = self.pick((*["works"] * 4, "queues again", "leaves notes"))

    def run(self):
        with act.on_the_fake_machine():
            try:
                self._run()
            finally:
                self.world.abandon()

    def _run(self):
        world, events = self.world, EVENTS
        for harness in ("claude", "codex", self.pick(("claude", "codex"))):
            self.new_session(harness)
        while events > 0:
            self.stalled = {job: left - 1 for job, left in self.stalled.items() if left}
            running = [job for job in world.running() if job not in self.stalled]
            if self.random.random() < self.fault_rate:
                self.pick((*[self.kill_hook, self.fail_disk] * 3, self.kill_session, self.suspend))()
            elif not running or (len(running) < 4 and self.random.random() < 0.25):
                events -= self.pick((*[self.new_event] * 8, self.job_acts, self.job_acts, self.look, self.wait))()
            elif self.random.random() < self.stall_rate:
                self.stall(self.pick(running))
            else:
                world.advance(job := self.pick(running), self.pick(_BURSTS))
                if job.action is act.note and job.next[0] == "sleep":
                    world.rouse()
        Ending(world, HABITS[self.habit]).run()
        world.counts[f"ending: a model that {self.habit}"] += 1
        world.counts["operations"] += world.steps

    def stall(self, job):
        """For whole turns of the others, as on a machine that is swapping."""
        self.world.advance_to_point(job, self.random.randrange(12))
        if not self.world.holds_mutex(job):
            self.stalled[job] = self.pick((10, 30, 90))

    def new_session(self, harness=None):
        self.world.start(self.world.taker(harness or self.pick(("claude", "codex"))), act.start)

    def awake(self):
        return [each for each in self.world.living if not (each.ended or each.suspended)]

    def calls_of(self, agent):
        return [job for job in self.world.jobs.values() if job.session is agent and job.lane is not None]

    def new_event(self):
        world = self.world
        if len(agents := self.awake()) < 2:
            self.new_session()
            return 1
        calls = self.calls_of(agent := self.pick(agents))
        if own := [job.action for job in calls if job.lane == "" or job.action is act.write_in_background]:
            if own != [act.write]:
                return 0
            world.counts["two writes of one session at once"] += 1
            action = act.write
        elif not agent.in_turn:
            action = act.wake_up if agent.inbox and self.random.random() < 0.8 else self.pick(_AT_REST)
        elif self.random.random() < 0.15:
            action = self.pick((act.start_subagent, act.start_subagent, act.write_in_background, act.escape))
        else:
            action = self.pick(
                _AS_WAITER if agent.queued_at else _AS_OWNER if world.rules.owner is agent else _AS_READER
            )
        if (action is act.end and calls) or (action is act.write_in_background and agent.harness != "claude"):
            return 0
        job = world.start(agent, action, f"agent{world.rules.tick()}" * (action is act.start_subagent))
        world.advance(job, 0)  # what the session itself knows changes now
        return 1

    def job_acts(self):
        """A sub-agent writes or ends, or a background call or a task ends."""
        world = self.world
        free = [
            (agent, name)
            for agent in self.awake()
            for name in agent.jobs
            if all(job.lane != name for job in self.calls_of(agent))
        ]
        if world.runners and self.random.random() < 0.5:
            world.end_task(self.pick(list(world.runners)))
        elif free:
            agent, name = self.pick(free)
            ends = name.startswith("job") or self.random.random() < 0.5
            world.advance(world.start(agent, act.stop_subagent if ends else act.write, name), 0)
        return 0

    def look(self):
        for job in self.world.jobs.values():
            job.is_waiting &= job.session.suspended or self.random.random() < 0.3
        return 0

    def wait(self):
        if not self.world.running():
            self.world.machine.advance(_LONGER_THAN_ANY_PAUSE)
        return self.look()

    def kill_hook(self):
        if jobs := self.world.running():
            self.world.counts["fault: hook or command killed"] += 1
            self.world.kill_job(self.pick(jobs))

    def fail_disk(self):
        if jobs := self.world.running():
            self.pick(jobs).error = self.pick((errno.EIO, errno.ENOSPC))

    def kill_session(self):
        self.world.counts["fault: session killed"] += 1
        self.world.kill(self.pick(self.world.living)) if self.world.living else None
        self.new_session()

    def suspend(self):
        """Or resume. A server's sessions all stop with it."""
        world = self.world
        if stopped := [each for each in world.living if each.suspended]:
            resume(world, stopped[0])
        elif waiting := world.rules.waiting():
            world.counts["fault: waiter suspended"] += 1
            (process := self.pick(waiting).process).suspend()
            for each in world.sessions:
                each.suspended = each.process is process
