"""Two commands of sessions that take turns, under every schedule in which neither is paused more than once.

One runs up to an operation on what the sessions share, the other up to one of its own, and then each to its end.
"""

from collections import Counter
from itertools import count
from typing import NamedTuple

from tests.proof import turn_actors as act
from tests.proof.oracle import Violation
from tests.proof.turns import Ending

HELPER = "agent1"
# Each step is a session, an action and perhaps a sub-agent. A and B run Claude Code, and X and Y share a Codex server.
_A_WORKS = (("A", act.prompt), ("A", act.write))
_A_IDLE = (*_A_WORKS, ("A", act.stop), ("B", act.prompt))
_X_IDLE = (("X", act.prompt), ("X", act.write), ("X", act.stop), ("B", act.prompt))


class Race(NamedTuple):
    before: tuple
    first: tuple  # without an action, the session's waiting process looks
    second: tuple
    after: tuple = ()  # without any, the history ends as a random one does
    pauses: int = 2  # in the long run
    is_fast: bool = False  # the hooks try the fast path first


def _served(name):
    """The queue has given it the project, and its waiting process has yet to look."""
    queues = ((name, act.start), (name, act.prompt), (name, act.join), (name, act.stop))
    return Race(
        (*_A_WORKS, *queues, ("A", act.release), ("A", act.stop)), (name, None), ("A", act.type_takeover), pauses=1
    )


_BOTH_WRITE = (("A", act.write), ("B", act.write))
RACES = {
    "a prompt and a taker": Race(_A_IDLE, ("A", act.prompt), ("B", act.write), _BOTH_WRITE),
    "a write and a taker": Race(_A_IDLE, ("A", act.write), ("B", act.write), _BOTH_WRITE),
    "a sub-agent and a taker": Race(_X_IDLE, ("X", act.write, HELPER), ("B", act.write), (("B", act.write),)),
    "a plain acquire and a taker": Race(_A_IDLE, ("A", act.acquire), ("B", act.write), (("B", act.write),)),
    "a release and a join": Race((*_A_WORKS, ("B", act.prompt)), ("A", act.release), ("B", act.join)),
    "Claude Code's waiter and a takeover": _served("B"),
    "Codex's waiter and a takeover": _served("X"),
}
RACES |= {
    f"{name}, on the fast path": RACES[name]._replace(is_fast=True)
    for name in ("a prompt and a taker", "a write and a taker")
}


class Script:
    """A world whose sessions have names."""

    def __init__(self, steps=(), trace=None):
        self.world, self.named = act.Turns(trace=trace), {}
        self.play(*steps)

    def start(self, name, action, lane=""):
        if name not in self.named:
            self.named[name] = self.world.taker("codex" if name in "XY" else "claude")
            self.named[name].name = name
        if action:
            return self.world.start(self.named[name], action, lane)
        self.world.rouse()
        return next(job for job in self.world.jobs.values() if job.session is self.named[name])

    def play(self, *steps):
        """Returns the last one's outcome. A job that is paused stays so."""
        job = None
        for step in steps:
            paused = self.world.running()
            job = self.start(*step)
            self.world.drain(but=paused)
        return job and job.outcome


def run(race, order, points, trace=None):
    """Returns the outcomes, and whether each command, in `order`, got as far as its point."""
    script = Script(race.before, trace)
    script.world.uses_fast_path = race.is_fast
    world, jobs, reached = script.world, [script.start(*race.first), script.start(*race.second)], []
    try:
        for index, point in zip(order, points, strict=True):
            world.advance_to_point(job := jobs[index], point)
            reached.append(not job.outcome and job.next[0] != "sleep")
        if reached[0]:
            world.advance(jobs[order[0]], 10**9)
        world.drain()
        outcomes = "/".join(job.outcome or "waits" for job in jobs)
        script.play(*race.after) if race.after else Ending(world).run()
    finally:
        world.abandon()
    return outcomes, reached


def explore(name, *, pauses):
    """With one pause, the second command runs through. Returns how many schedules had each pair of outcomes."""
    found = Counter()
    with act.on_the_fake_machine():
        for order in (0, 1), (1, 0):
            for point in count():
                for other in count() if pauses == 2 else [-1]:
                    try:
                        outcomes, reached = run(RACES[name], order, (point, other))
                    except Violation as error:
                        raise Violation(f"{name}, order {order}, points {point, other}: {error}") from error
                    found[outcomes] += 1
                    if not all(reached):
                        break
                if not reached[0]:
                    break
    return found
