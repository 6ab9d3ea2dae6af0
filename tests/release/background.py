"""Holding fmlock's background processes at a known point."""

import psutil

from tests.support import eventually, is_gone
from tests.support.supervision import Latch


def start_task(world, fmlock, caller, name):
    latch = Latch(world)
    fmlock.json(caller, "run", "--name", name, "--", *latch.command)
    latch.reached()
    return latch


def approve(world, fmlock, *settings):
    (world.home / ".fmlock/config.toml").write_text("\n".join(settings), encoding="utf-8")
    assert fmlock.json(world.terminal, "trust", "--yes")["approved"]


def worker(world, *words):
    """The pid of the one process with these among its arguments."""

    def the_one():  # between fork and exec, a worker's child looks like it
        found = set.intersection(*({each.pid for each in world.processes(word)} for word in words))
        return len(found) == 1 and found.pop()

    return eventually(the_one, f"one process with {words}")


def await_end(*pids):
    eventually(lambda: all(map(is_gone, pids)), f"the end of {pids}")


def await_rest(*pids):
    """A process that is upgraded while it starts loads half of each build, and nothing is promised for that."""

    def is_asleep(pid):
        try:
            threads = [psutil.Process(thread.id) for thread in psutil.Process(pid).threads()]
            return all(thread.status() == psutil.STATUS_SLEEPING for thread in threads)
        except psutil.NoSuchProcess:
            assert not is_gone(pid), f"pid {pid} ended instead of waiting"
            return False

    looks = []

    def have_stayed_asleep():
        looks.append(all(map(is_asleep, pids)))
        return looks[-3:] == [True] * 3

    eventually(have_stayed_asleep, f"{pids} waiting")
