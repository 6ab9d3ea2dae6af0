"""Real processes contend for one home under SIGKILL and SIGSTOP: python -m tests.proof.stress --help

Each session appends what it is about to do, and what it did, to a history that the lock knows nothing of.
The verdict comes from that history and from a counter that only fenced writes change.
"""

import argparse
import collections
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from fmlock.agents import caller_at
from fmlock.errors import Busy, Fenced, NotOwner
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.lock import changes  # noqa: F401  (loaded once, before the forks)
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.system.machine import System

STALL_SECONDS = 60


class Arena:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = Home(str(folder), StateDir(self.folder / "state"), System({}))
        self.lock = Lock(self.home)
        self.counter, self.history = self.folder / "counter", self.folder / "history"
        self.counter.write_text("0")
        self._log = os.open(self.history, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def log(self, event, pid, generation=0, value=0):
        os.write(self._log, f"{event} {pid} {generation} {value}\n".encode())

    def caller(self, pid):
        return caller_at(self.home.system, pid, f"session-{pid}")


def live_a_session(arena, chance):
    pid = os.getpid()
    Path("/proc/self/comm").write_text("claude")
    caller = arena.caller(pid)
    while True:
        try:
            snapshot = arena.lock.acquire(caller, wait=5).snapshot
            generation = snapshot.tenure.generation
            arena.log("enter", pid, generation)
            if chance.random() < 0.02 and arena.lock.check(caller).is_owner:
                arena.log("pause", pid, generation)
                os.kill(pid, signal.SIGSTOP)
            with arena.lock.fenced(snapshot):
                value = int(arena.counter.read_text()) + 1
                arena.log("writing", pid, generation, value)
                draft = arena.folder / f"counter.{pid}"
                draft.write_text(str(value))
                draft.replace(arena.counter)
                arena.log("wrote", pid, generation, value)
            arena.log("leave", pid, generation)
            arena.lock.end_tenure(snapshot, "")
        except Fenced:
            arena.log("fenced", pid, generation)
        except (NotOwner, Busy):
            continue
        time.sleep(chance.uniform(0.02, 0.1))


class Tormentor:
    def __init__(self, arena, sessions, seed):
        self.arena, self.chance = arena, random.Random(seed)
        self.sessions, self.stopped = set(), {}
        self.hand_overs, self.last_owner = 0, None
        self.reader, self.partial = arena.history.open(), ""
        for _ in range(sessions):
            self.spawn()

    def spawn(self):
        chance = random.Random(self.chance.random())
        if pid := os.fork():
            self.sessions.add(pid)
            return
        try:
            live_a_session(self.arena, chance)
        except BaseException:
            traceback.print_exc()
            self.arena.log("crash", os.getpid())
        os._exit(1)

    def kill(self, pid):
        self.arena.log("kill", pid)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        self.sessions.remove(pid)
        self.stopped.pop(pid, None)

    def resume(self, everyone=False):
        for pid, until in list(self.stopped.items()):
            if everyone or time.monotonic() > until:
                os.kill(pid, signal.SIGCONT)
                del self.stopped[pid]

    def take_over_from(self, paused):
        """The paused owner has passed its check, and writes as soon as it resumes."""
        while paused in self.sessions and self.arena.home.system.processes.probe(paused)[0] != "suspended":
            if read_lock(self.arena.home).pid != paused:
                return  # a random SIGCONT got there first
            self.resume()  # or that owner would wait for ever for a mutex whose holder we have stopped
            time.sleep(0.001)
        self.resume(everyone=True)  # one of them may hold the mutex
        view, successor = (
            read_lock(self.arena.home),
            self.arena.caller(self.chance.choice(list(self.sessions - {paused}))),
        )
        if view.pid == paused and paused in self.sessions and successor.anchor:
            self.arena.log("takeover", paused, view.binding.tenure.generation)
            try:
                self.arena.lock.take_over(successor, view, "stress")
            except Busy:
                pass
        if paused in self.sessions:
            os.kill(paused, signal.SIGCONT)

    def step(self):
        *lines, self.partial = (self.partial + self.reader.read()).split("\n")
        for event, pid, _, _ in map(str.split, lines):
            assert event != "crash", "a session raised an exception"
            if event == "enter":
                self.hand_overs += pid != self.last_owner
                self.last_owner = pid
            elif event == "pause":
                self.take_over_from(int(pid))
        self.resume()
        if self.chance.random() < 0.2:
            # Half of the signals go to whoever is at work, the owner or the one inside the mutex.
            busy = self.arena.home.system.locks.holder(self.arena.home.state.mutex) or read_lock(self.arena.home).pid
            aimed = busy in self.sessions and self.chance.random() < 0.5
            victim = busy if aimed else self.chance.choice(sorted(self.sessions))
            if self.chance.random() < 0.5:
                self.kill(victim)
                self.spawn()
            else:
                self.arena.log("stop", victim)
                os.kill(victim, signal.SIGSTOP)
                self.stopped[victim] = time.monotonic() + self.chance.uniform(0.001, 0.05)
        time.sleep(0.005)

    def run(self, hand_overs):
        try:
            progress = (0, time.monotonic())
            while self.hand_overs < hand_overs:
                self.step()
                if self.hand_overs > progress[0]:
                    progress = (self.hand_overs, time.monotonic())
                assert time.monotonic() < progress[1] + STALL_SECONDS, "the home is wedged"
        finally:
            for pid in list(self.sessions):
                self.kill(pid)


def violations(lines, counter):
    """Everything in the history that a correct lock would have made impossible."""
    found, owners, over, dead = [], {}, set(), set()
    newest, attempted, written = 0, set(), set()
    for event, pid, generation, value in ((e, int(p), int(g), int(v)) for e, p, g, v in map(str.split, lines)):
        if event == "kill":
            dead.add(pid)
            over.update(tenure for tenure, owner in owners.items() if owner == pid)
        elif event in ("leave", "takeover"):
            over.add(generation)
        elif event == "enter":
            if owners.setdefault(generation, pid) != pid:
                found.append(f"tenure {generation} has two owners")
            if pid in dead:  # it logged between the notice of its death and the signal
                over.add(generation)
            if generation > newest and newest and newest not in over:
                found.append(f"tenure {generation} began during tenure {newest}")
            newest = max(newest, generation)
        elif event == "writing":
            attempted.add(value)
            if generation < newest:
                found.append(f"tenure {generation} wrote during tenure {newest}")
        elif event == "wrote":
            if value in written:
                found.append(f"an update was lost at {value}")
            written.add(value)
    # A session that was killed in its write may or may not have finished it.
    if not (max(written, default=0) <= counter <= max(attempted, default=0) and len(attempted) >= counter):
        found.append(f"the counter is {counter} after {len(written)} writes")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=64)
    parser.add_argument("--hand-overs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1, help="for the signals; the kernel's scheduling still varies")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arena = Arena(folder)
        tormentor = Tormentor(arena, options.sessions, options.seed)
        tormentor.run(options.hand_overs)
        lines, counter = arena.history.read_text().splitlines(), int(arena.counter.read_text())
    events, found = collections.Counter(line.split()[0] for line in lines), violations(lines, counter)
    print(
        f"{options.sessions} sessions, {tormentor.hand_overs} hand-overs, {events['kill'] - options.sessions} SIGKILL, "
        f"{events['stop']} SIGSTOP, {events['takeover']} takeovers from a paused owner, {events['fenced']} fenced on "
        f"resuming; {events['wrote']} confirmed writes, counter {counter}; {len(found)} violations",
        *found[:20],
        sep="\n",
    )
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
