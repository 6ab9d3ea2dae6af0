"""Random histories of the real hooks over several homes, with visitors and delegates: one writer in each checkout.

A session whose write was let through has a claim on that home. It lasts until the session ends or moves if the home
is its own, and otherwise until its turn and its tasks there have ended. No two claims may meet.
"""

import errno
import json
import random
from collections import Counter
from contextlib import contextmanager
from unittest import mock

from fmlock.agents import current_caller
from fmlock.agents.hooks import Reply
from fmlock.core.values import Snapshot
from fmlock.git.repository import Git
from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.hooks.entry import Options, answer
from fmlock.keeper import visits
from fmlock.saves.commits import Saves, UncommittedWork
from fmlock.tasks import launching, runner
from tests.fastpath import agreement
from tests.proof.actors import Session, World
from tests.proof.oracle import Violation

HOMES = MAIN, LINKED, OTHER = "/project", "/project/trees/w", "/other"
INDEX = "/home/user/.local/state/fmlock/homes"
LAYOUT = {
    f"{MAIN}/.git/worktrees/w/gitdir": f"{LINKED}/.git",
    f"{MAIN}/.git/worktrees/w/commondir": "../..",
    f"{LINKED}/.git": f"gitdir: {MAIN}/.git/worktrees/w",
    f"{OTHER}/.fmlock/config.toml": "",
}
EVENTS = 16
_BURSTS = (1, 2, 5, 13, 34, 89, 500, 500)


class Agent(Session):
    def __init__(self, name, process, harness, folder, parent):
        super().__init__(name, process, None, None)
        self.harness, self.folder, self.own, self.parent = harness, folder, folder, parent
        self.serves = None  # the home and tenure that it was made a delegate for
        self.lead = self  # of its team
        self.in_turn, self.ended, self.changes = False, False, 0
        self.tasks = []  # (home, name, runner)


class Checkouts(World):
    def __init__(self, seed=0, **options):
        super().__init__(seed, **options)
        self.files = self.machine.spawn().system.files
        self.index_hit = False
        self.uses_fast_path = seed % 3 > 0  # the ordinary code alone serves Windows, and homes beside firstmate
        self.claims = {home: set() for home in HOMES}
        for path, text in LAYOUT.items():
            self.put(path, text)

    def _on_step(self, process, operation, subject):
        super()._on_step(process, operation, subject)
        if operation == "rename" and subject.endswith(".lock.binding") and (job := self.jobs.get(process)):
            # An agent that a visitor launched takes the home from it, whether or not it goes on to write.
            visitor, home = getattr(job.session, "parent", None), subject.partition("/.fmlock/")[0]
            if (
                visitor
                and visitor.own != home
                and (self.holder(home) or {}).get("anchor", {}).get("pid") == visitor.pid
            ):
                taker = (json.loads(self.content(subject + ".tmp"))["current"] or {}).get("anchor", {}).get("pid")
                if taker == job.session.pid:
                    self.claims[home].discard(visitor)
                    self.counts["taken by an agent that a visitor launched"] += 1

    def compare_paths(self, system, arguments, payload):
        """Holds the fast path to its property, with no other process running meanwhile."""
        on_step, self.machine.on_step = self.machine.on_step, None
        try:
            if agreement.check(system, arguments, payload):
                self.counts[f"the fast path agrees: {arguments[0]}"] += 1
        except agreement.Disagreement as error:
            raise Violation(str(error)) from None
        finally:
            self.machine.on_step = on_step

    def put(self, path, text):
        self.files.make_directory(path.rpartition("/")[0])
        self.files.overwrite(path, text.encode())

    def holder(self, home):
        return json.loads(self.content(own_state(home).binding) or "{}").get("current")

    def tenure(self, home):
        return home, (self.holder(home) or {}).get("tenure")

    def agent(self, folder, harness="claude", *, under=None, parent=None, arguments=()):
        process = self.machine.session(harness, parent=under)
        process.argv += arguments
        process.environ["CLAUDE_PROJECT_DIR"] = folder
        self.sessions.append(Agent(chr(ord("A") + len(self.sessions)), process, harness, folder, parent))
        self.sessions[-1].world = self
        self.say("new session", self.sessions[-1], harness, "in", folder, "of", parent)
        return self.sessions[-1]

    def admit(self, agent, home):
        pid = (self.holder(home) or {}).get("anchor", {}).get("pid")
        holder = next((each for each in self.sessions if each.pid == pid), None)

        def party(each):
            if holder and each.lead is holder.lead:
                return holder
            return each.parent if each.serves == self.tenure(home) else each

        if party(agent) is not agent:
            self.counts["write: by a delegate"] += 1
        for other in [each for each in self.claims[home] if each.process.alive and party(each) is not party(agent)]:
            visitor = other if agent.parent is other else agent if other.parent is agent else None
            if visitor is None or visitor.own == home:
                raise Violation(f"two writers in {home}: {other} and {agent}")
            self.counts["write: by an agent that a visitor launched"] += 1
            self.claims[home].discard(visitor)
            if visitor is agent:
                return
        if party(agent) is agent:
            self.claims[home].add(agent)

    def waive(self, agent, *, keeping=()):
        """From here on its claims may end, and so may what its delegates are let do."""
        agent.changes += 1
        for home in set(HOMES) - {*keeping}:
            self.claims[home].discard(agent)

    def rest(self, agent):
        agent.in_turn = False
        self.waive(agent, keeping=[agent.own if agent.lead is agent else None, *(home for home, _, _ in agent.tasks)])

    def record_status(self, agent, status):
        entry = {"procStart": str(agent.process._start), "status": status}
        self.put(f"/home/user/.claude/sessions/{agent.pid}.json", json.dumps(entry))

    def finish_task(self, agent):
        home, name, process = agent.tasks.pop()
        self.put(own_state(home).task_status(name), "done: ok\n")
        process.kill()
        if not agent.in_turn:
            self.rest(agent)

    def keepers(self):
        return [each for each in self.machine.processes if each.argv[1:2] == ("_keeper",)]

    def conclude(self):
        """The faults have stopped. Once all turns are over no visitor is left, and once all sessions are, no owner."""
        for job in self.jobs.values():
            job.error = 0
        while self.jobs:
            for job in list(self.jobs.values()):
                self.advance(job, 10**9)
        living = [each for each in self.living if not each.ended]
        for agent in living:
            while agent.tasks:
                self.finish_task(agent)
        # A launch that was cut short may have left a task, which holds a visit as any other does.
        for runner_left in [each for each in self.machine.processes if "_task" in each.argv]:
            runner_left.kill()
        for agent in living:
            self.do(agent, prompt)
            while self.do(agent, stop) == "blocked":  # no watcher runs here, so the guard has its three turns
                pass
        self._require_none("a visitor", living, only_visitors=True)
        for agent in self.living:
            self.do(agent, end)
        self._require_none("an ended session", self.living, only_visitors=False)

    def _require_none(self, what, agents, *, only_visitors):
        pids = {each.pid for each in agents}
        for home in HOMES:
            if (
                (holder := self.holder(home))
                and holder["anchor"]["pid"] in pids
                and (holder["visitor"] or not only_visitors)
            ):
                if any(holder["tenure"]["nonce"] in each.argv[5] for each in self.keepers()) or not self.index_hit:
                    raise Violation(f"{what} is left in {home}: pid {holder['anchor']['pid']}")
                self.counts["excluded: the index was lost while the holder had no keeper"] += 1


def _hook(job, name, **payload):
    agent, system = job.session, job.process.system
    payload = {"session_id": f"session-{agent.process._start}", "cwd": agent.own, **payload}
    job.world.machine.advance(0.01)  # hooks tell their order by the clock
    arguments = [name, "--agent", agent.harness]
    job.world.compare_paths(system, arguments, payload)
    if job.world.uses_fast_path and agreement.says_yes(system, arguments, payload):
        reply = Reply("the fast path")
    else:
        reply = answer(Options(arguments), {}, lambda: system, lambda: payload)
    system.files.info("/")  # raises if it was killed
    # A hook that outlives its session must refuse to take a home for it.
    excuses = ["has held", "is over"] + ["the calling session has ended"] * (not agent.process.alive)
    if reply.failure and not job.faulted and not any(words in reply.failure for words in excuses):
        raise Violation(f"{job} failed on a healthy disk: {reply.failure}")
    return reply


def start(job):
    _hook(job, "session-start", source="startup")


def prompt(job):
    world, agent = job.world, job.session
    world.rest(agent)
    world.record_status(agent, "busy")
    agent.in_turn = True
    _hook(job, "prompt", prompt="go")


def _let_through(job, homes, **call):
    world, agent = job.world, job.session
    family = [each for each in world.sessions if each is not agent and each.lead is agent.lead]
    family += [agent.parent] if agent.serves else []
    before = [(each.changes, each.process.alive) for each in family]
    reply = _hook(job, "pre-tool", **call)
    passed = not (reply.deny or reply.ask or reply.failure)
    # A call that is under way when its lead lets go is a known limit.
    if passed and agent.process.alive and before == [(each.changes, each.process.alive) for each in family]:
        for home in homes:
            world.admit(agent, home)
            world.counts["write: at home" if home == agent.own else "write: from outside"] += 1
    return passed


def _shell(job, command, homes):
    name = "Bash" if job.session.harness == "claude" else "run_shell_command"
    return _let_through(job, homes, tool_name=name, tool_input={"command": command})


def write(job):
    name, home = "Write" if job.session.harness == "claude" else "write_file", job.homes[0]
    return "passed" if _let_through(job, [home], tool_name=name, tool_input={"file_path": f"{home}/a"}) else "denied"


def write_in_two(job):
    return "passed" if _shell(job, "touch {}/a; git -C {} commit".format(*job.homes), job.homes) else "denied"


def run(job):
    """A task, with the write that its hook judges."""
    world, agent, path, system = job.world, job.session, job.homes[0], job.process.system
    if not _shell(job, f"cd {path} && touch a", [path]):
        return "denied"
    home, name = Home(path, own_state(path), system), f"task{world.steps}"
    launching.start(home, current_caller(system), runner.Job(runner.COMMAND, ("make",)), name=name)
    agent.tasks.append((path, name, next(each for each in world.machine.processes if name in each.argv)))
    agent.tasks[-1][2]._parent = None
    agent.tenure = world.tenure(path)
    return None


def enter(job):
    world, agent, to = job.world, job.session, LINKED if job.session.own == MAIN else MAIN
    if agent.harness != "claude" or agent.folder not in (MAIN, LINKED):
        return "not possible"
    world.waive(agent, keeping={*HOMES} - {agent.own} | {home for home, _, _ in agent.tasks})
    try:
        _hook(job, "post-tool", cwd=to, tool_name="EnterWorktree")
    finally:
        moves = json.loads(world.content(own_state(agent.folder).record) or "{}").get("moves", ())
        life = (agent.pid, agent.process._start)
        gone = [each["to"] for each in moves if (each["process"]["pid"], each["process"]["start"]) == life]
        agent.own = gone[0] if gone else agent.folder
        # It was a visitor's claim, and is one still unless the hook got as far as taking the home.
        world.waive(agent, keeping={*HOMES} - {to})
    return None


def stop(job):
    job.world.rest(job.session)
    if _hook(job, "turn-end", background_tasks=[]).block:
        return "blocked"
    job.world.record_status(job.session, "idle")
    return None


def escape(job):
    job.world.rest(job.session)
    job.world.record_status(job.session, "idle")


def end(job):
    job.session.ended = True
    job.world.waive(job.session)
    _hook(job, "session-end", reason="other")


def look(job):
    """One look of a visitor's keeper, which has already waited for a wake to start a turn."""
    home = Home.from_arguments(list(job.keeper.argv[2:]), job.process.system)
    watchman = visits.VisitExpiry(home, Snapshot.from_json(job.keeper.argv[5]))
    watchman._busy_at -= visits.WAKE_SECONDS
    watchman.look(home)


_IN_TURN = (*[write] * 5, write_in_two, run, enter, stop, stop, stop, escape, escape, end)


@contextmanager
def without_git():
    """The fake machine has none, so every checkout is clean."""
    with (
        mock.patch.object(Git, "changes", lambda *_, **__: []),
        mock.patch.object(Saves, "gather", lambda _: UncommittedWork("head", "head")),
    ):
        yield


class History:
    """`chooser` draws each choice: by default at random, from the seed."""

    def __init__(self, seed, trace=None, counts=None, chooser=None):
        self.random = chooser or random.Random(seed)
        self.world = Checkouts(seed, trace=trace, counts=Counter() if counts is None else counts)
        self.pick = self.random.choice
        self.fault_rate = self.pick((0, 0.02, 0.06))
        self.keepers = Session("keeper", self.world.machine.spawn(), None, None)

    def run(self):
        with without_git():
            self._run()

    def _run(self):
        world, events = self.world, EVENTS
        for _ in range(3):
            self.new_session()
        while events or world.jobs:
            if self.random.random() < self.fault_rate:
                self.pick((self.kill_hook, self.kill_session, self.fail_disk, self.lose_index))()
            elif events and (not world.jobs or (len(world.jobs) < 4 and self.random.random() < 0.35)):
                events -= self.pick(
                    (*[self.new_event] * 6, self.keeper_looks, self.keeper_looks, self.launch, self.end_task)
                )()
            elif world.jobs:
                world.advance(self.pick(list(world.jobs.values())), self.pick(_BURSTS))
        world.conclude()
        world.counts["operations"] += world.steps

    def new_session(self):
        agent = self.world.agent(self.pick((*HOMES, "/", "/")), self.pick(("claude", "claude", "gemini")))
        self.world.start(agent, start)

    def idle(self):
        busy = {job.session for job in self.world.jobs.values()}
        return [each for each in self.world.living if each not in busy and not each.ended]

    def new_event(self):
        if not (idle := self.idle()):
            if not self.world.jobs:
                self.new_session()
            return 0
        agent = self.pick(idle)
        job = self.world.start(agent, self.pick(_IN_TURN) if agent.in_turn else prompt)
        job.homes = self.random.sample(HOMES, 2)
        return agent.in_turn

    def launch(self):
        """A teammate, an agent under a task, or a plain nested one."""
        world, leads = self.world, [each for each in self.idle() if each.in_turn and not each.parent]
        if not leads:
            return 0
        lead, kind = self.pick(leads), self.pick(("team", "task", "nested"))
        held = [home for home in HOMES if lead in world.claims[home]] or [self.pick(HOMES)]
        if kind == "task" and lead.tasks:
            agent = world.agent(lead.tasks[-1][0], under=lead.tasks[-1][2], parent=lead)
            agent.serves = lead.tenure
        elif kind == "team" and lead.harness == "claude":
            arguments = "--parent-session-id", f"session-{lead.process._start}"
            agent = world.agent(self.pick(held), parent=lead, arguments=arguments)
            agent.lead = lead
        else:
            agent = world.agent(self.pick(held), under=lead.process.spawn(), parent=lead)
        world.start(agent, start)
        return 1

    def keeper_looks(self):
        if visitors := [each for each in self.world.keepers() if '"visitor": true' in each.argv[5]]:
            self.world.start(self.keepers, look).keeper = self.pick(visitors[-3:])
        return 0

    def end_task(self):
        for agent in [each for each in self.world.living if each.tasks][:1]:
            self.world.finish_task(agent)
        return 0

    def count(self, fault):
        self.world.counts[f"fault: {fault}"] += 1

    def kill_hook(self):
        if self.world.jobs:
            self.count("hook killed")
            self.world.kill_job(self.pick(list(self.world.jobs.values())))

    def kill_session(self):
        self.count("session killed")
        self.world.kill(self.pick(self.world.living))
        self.new_session()

    def fail_disk(self):
        if self.world.jobs:
            self.pick(list(self.world.jobs.values())).error = self.pick((errno.EIO, errno.ENOSPC))
            self.world.index_hit = True

    def lose_index(self):
        self.count("index deleted or corrupt")
        files, deleted = self.world.files, self.pick((True, False))
        self.world.index_hit = True
        for path in (f"{INDEX}/{name}" for name in files.names(INDEX)):
            files.remove(path) if deleted else files.overwrite(path, b"\0")
