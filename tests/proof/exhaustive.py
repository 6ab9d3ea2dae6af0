"""Every interleaving of two commands, at every system operation, and of a kill with both.

A depth-first search replays schedules from the start, and stops at a state that it has seen. Commands are
deterministic, so a state is the machine, the oracle's events, and all that each command has observed so far.

An operation that commutes with all that the other command ever does is no choice, and is taken at once. What a
command ever does, its footprint, is learnt as the search goes, and the search starts again whenever that grows.

Waiting is not unrolled. A command about to try a mutex that is held stays paused, since a failed try changes
nothing; one that sleeps (for firstmate's claim) goes on only when the other cannot.

The sessions have no per-user index. It decides nothing unless a lock is wiped, and a command that rebuilds it while
the other writes to it multiplies the states beyond reach. The histories and the crash suite have it.
"""

import random
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

from fmlock.system.files import DRAFT_SUFFIX
from tests.proof.actors import (
    JUDGED,
    STATE,
    World,
    acquire,
    arrive,
    check,
    clear,
    complete,
    force,
    mutate,
    release,
    takeover,
    write,
)
from tests.proof.oracle import Violation

KILL = "k"
_WARM_UPS = 40
_READS = ("read", "info", "list", "read_link", "test_lock", "process", "sync", "sync_directory")


@dataclass(frozen=True)
class Scenario:
    """Commands are (session, action). A is the first owner, if `start` has one. Sessions X and Y run bash."""

    start: str
    first: tuple
    second: tuple
    kill: str = ""  # "command": the first command, at any point. A session's name: that session, at any point.
    firstmate: bool = False

    @property
    def name(self):
        commands = "+".join(f"{session}.{action.__name__}" for session, action in (self.first, self.second))
        return "/".join(
            filter(None, ("firstmate" * self.firstmate, self.start, commands, self.kill and f"kill-{self.kill}"))
        )


def _shared(*arguments):
    return Scenario(*arguments, firstmate=True)


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("free", ("A", acquire), ("B", acquire)),
        Scenario("free", ("A", acquire), ("B", acquire), "command"),
        Scenario("free", ("A", acquire), ("B", acquire), "A"),
        Scenario("free", ("A", acquire), ("A", check), "command"),
        Scenario("dead", ("B", acquire), ("C", acquire)),
        Scenario("dead", ("B", acquire), ("C", acquire), "command"),
        Scenario("dead", ("B", acquire), ("A", write)),
        Scenario("dead", ("B", acquire), ("A", mutate)),
        Scenario("owned", ("A", clear), ("A", check)),
        Scenario("owned", ("A", clear), ("B", acquire), "command"),
        Scenario("owned", ("A", clear), ("B", takeover)),
        Scenario("owned", ("A", release), ("B", acquire), "command"),
        Scenario("owned", ("A", release), ("A", write)),
        Scenario("owned", ("A", complete), ("B", acquire), "A"),
        Scenario("owned", ("B", takeover), ("A", check), "command"),
        Scenario("owned", ("B", takeover), ("A", write), "command"),
        Scenario("owned", ("B", takeover), ("A", complete)),
        Scenario("owned", ("B", takeover), ("A", mutate)),
        Scenario("owned", ("B", takeover), ("A", release)),
        Scenario("owned", ("B", takeover), ("C", takeover)),
        Scenario("owned", ("B", force), ("C", acquire), "command"),
        Scenario("contained", ("A", check), ("B", acquire), "A"),
        Scenario("contained", ("A", write), ("B", acquire), "A"),
        _shared("free", ("A", acquire), ("B", acquire)),
        _shared("free", ("A", acquire), ("X", acquire)),
        _shared("dead", ("B", acquire), ("Y", acquire)),
        _shared("dead", ("X", acquire), ("A", write)),
        _shared("dead", ("X", acquire), ("A", mutate)),
        _shared("owned", ("A", release), ("X", acquire)),
        _shared("owned", ("B", takeover), ("Y", acquire)),
        _shared("legacy", ("B", takeover), ("X", check), "command"),
        _shared("legacy", ("B", force), ("X", acquire), "command"),
        _shared("legacy", ("X", acquire), ("B", acquire), "X"),
        _shared("dead-claim", ("A", write), ("X", acquire)),
    )
}


def _summarised(judge, seen, *arguments):
    """`Lock.judge` has no effect but its result, so afterwards that stands for all that it observed."""
    length = len(seen)
    decision = judge(*arguments)
    seen[length:] = [(decision.view, decision.rule.applies.__name__)]
    return decision


class Run:
    """One schedule of a scenario. A move is "0" or "1", for one operation of that command, or the kill."""

    def __init__(self, scenario, footprints, trace=None):
        self.scenario, self.footprints = scenario, footprints
        self.world = world = World(firstmate=scenario.firstmate, trace=trace)
        self.sessions = {}
        if scenario.start == "legacy":
            world.do(self._session("X"), acquire)
        elif scenario.start != "free":
            world.do(self._session("A"), arrive if scenario.start == "contained" else acquire)
        if scenario.start == "dead-claim":
            job = world.start(self._session("A"), write)
            while world.content(STATE.firstmate_claim) is None:
                world.advance(job, 1)
            world.kill_job(job)
        commands = scenario.first, scenario.second
        self.jobs = {str(n): world.start(self._session(name), action) for n, (name, action) in enumerate(commands)}
        if scenario.start.startswith("dead"):
            world.kill(self.sessions["A"])
        self.seen = {move: [] for move in self.jobs}
        self.kill_pending = bool(scenario.kill)
        for move, job in self.jobs.items():
            job.lock.judge = partial(_summarised, job.lock.judge, self.seen[move])

    def _session(self, name):
        if name not in self.sessions:
            contained = name == "A" and self.scenario.start == "contained"
            self.sessions[name] = self.world.session(bash={"X": "old", "Y": "new"}.get(name), contained=contained)
            self.sessions[name].name = name
            del self.sessions[name].process.environ["HOME"]  # and with it the index
        return self.sessions[name]

    def moves(self, reduce):
        running = {move: job for move, job in self.jobs.items() if job.outcome is None}
        free = [move for move, job in running.items() if not self._is_blocked(job)]
        awake = [move for move in free if running[move].next[0] != "sleep"]
        if running and not free:
            raise Violation("deadlock")
        for move in awake if reduce else ():
            if self._commutes(move):
                return [move]
        return (awake or free[:1]) + [KILL] * bool(self.kill_pending and running)

    def _accesses(self, job):
        """(what, whether it is changed, whether under the mutex) for the job's next operation."""
        operation, subject = job.next
        holder = self.world.machine._held.get(self.world.disk.find(STATE.mutex))
        guarded = holder is not None and holder._locks is job.process._locks
        if subject.startswith(STATE.firstmate_claim):
            # A claimant's directory can be reached through the claim too, but only while that links to it.
            subject = subject.removesuffix("/pid")
            link = subject.partition(".owner.")[0]
            names = (subject, link) if self.world.content(link) == subject.encode() else (subject,)
            return [(name, operation not in _READS, guarded) for name in names]
        sources = (DRAFT_SUFFIX, ".XXXXXX") if operation == "rename" else ()
        accesses = [(subject + suffix, operation not in _READS, guarded) for suffix in ("", *sources)]
        # A listing does not commute with a change in its folder, but two such changes do. So it counts as the writer.
        if operation == "list":
            accesses.append((subject + "/*", True, guarded))
        elif operation not in _READS:
            accesses.append((subject.rpartition("/")[0] + "/*", False, guarded))
        return accesses

    def _commutes(self, move):
        job, other = self.jobs[move], "10"[int(move)]
        operation, subject = job.next
        kill = self.scenario.kill if self.kill_pending else ""
        dies = move == "0" if kill == "command" else kill == job.session.name and job.session.container
        if subject in (STATE.root, STATE.mutex) and operation != "lock" and self.world.disk.find(subject):
            return True  # they are never removed, and an unlock can only enable the other
        if operation in ("start", "lock") or (dies and operation not in _READS):
            return False
        if kill and operation in ("process", "test_lock"):
            return False
        if self.jobs[other].outcome is not None:
            return True
        if (operation, subject) in JUDGED:
            return False
        return not any(
            (what, also_changes, also_guarded) in self.footprints[other]
            for what, changes, guarded in self._accesses(job)
            for also_changes in ((True, False) if changes else (True,))
            for also_guarded in ((False,) if guarded else (True, False))
        )

    def _is_blocked(self, job):
        return job.next == ("lock", STATE.mutex) and self.world.disk.find(STATE.mutex) in self.world.machine._held

    def play(self, move):
        world = self.world
        if move != KILL:
            job = self.jobs[move]
            self.footprints[move].update(self._accesses(job))
            # What it met on its way to the mutex shows in its next operation, and is forgotten once it is there.
            if job.next[1] not in (STATE.root, STATE.ignore, STATE.mutex):
                self.seen[move].append((job.next, world.machine._now, self._observe(job)))
            world.advance(job, 0 if job.next[0] == "start" else 1)
            return
        self.kill_pending = False
        if self.scenario.kill != "command":
            world.kill(self.sessions[self.scenario.kill])
        elif self.jobs["0"].outcome is None:
            world.kill_job(self.jobs["0"])

    def _observe(self, job):
        """Whatever the job's next operation can learn."""
        operation, subject = job.next
        if operation == "process":
            process = job.process._namespace.members.get(int(subject))
            return process and (process.alive, process._start)
        if subject[:1] != "/":
            return [session.process.alive for session in self.sessions.values()]
        node = self.world.disk.find(subject)
        return node and (*self._describe(node), sorted(node.entries) if operation == "list" else None)

    def _describe(self, node):
        return node.kind, node.data, node.modified, node in self.world.machine._held

    def _tree(self, node):
        return self._describe(node), [(name, self._tree(child)) for name, child in sorted(node.entries.items())]

    def state(self):
        world = self.world
        commands = [job.outcome or (job.next, self.seen[move]) for move, job in self.jobs.items()]
        processes = [each._start for each in world.machine.processes]
        state = self._tree(world.disk.root), processes, world.machine._now, world.oracle.events, commands
        return blake2b(repr((state, self.kill_pending)).encode(), digest_size=16).digest()


def explore(scenario, *, reduce=True):
    """Returns the number of states with a choice or an end, and the set of the two commands' outcomes."""
    footprints = {"0": set(), "1": set()}
    for seed in range(_WARM_UPS if reduce else 0):
        _wander(Run(scenario, footprints), random.Random(seed))
    while True:
        known = sum(map(len, footprints.values()))
        found = _search(scenario, footprints, reduce, lambda known=known: sum(map(len, footprints.values())) > known)
        if found:
            return found


def _wander(run, chance):
    """One random schedule, which spares the search most of its fresh starts. The search judges it again."""
    move = None
    with suppress(Violation):
        while moves := run.moves(reduce=False):
            move = move if move in moves and chance.random() < 0.85 else chance.choice(moves)
            run.play(move)
    run.world.abandon()


def _search(scenario, footprints, reduce, has_learnt):
    """None if a footprint grew, which voids the reductions made so far."""
    visited, outcomes, unexplored = set(), set(), [""]
    while unexplored:
        schedule, run = unexplored.pop(), Run(scenario, footprints)
        try:
            for move in schedule:
                run.play(move)
            while True:
                moves = run.moves(reduce)
                if len(moves) != 1:
                    if (state := run.state()) in visited:
                        break
                    visited.add(state)
                if not moves:
                    outcomes.add(tuple(job.outcome for job in run.jobs.values()))
                    run.world.conclude()
                    break
                unexplored += [schedule + move for move in moves[1:]]
                schedule += moves[0]
                run.play(moves[0])
        except Exception as error:
            command = f"python -m tests.proof.simulation --scenario {scenario.name} --schedule {schedule}"
            raise Violation(f"{error!r}\n  replay: {command}") from error
        finally:
            run.world.abandon()
        if reduce and has_learnt():
            return None
    return len(visited), outcomes


def replay(scenario, schedule, trace):
    run = Run(scenario, {"0": set(), "1": set()}, trace)
    for move in schedule:
        run.play(move)
    run.world.conclude()
