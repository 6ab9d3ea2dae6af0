"""A command's processes, where they change during a look."""

import os
import signal
import subprocess

import pytest

from fmlock.system.machine import System
from fmlock.system.trees import ProcessTree


@pytest.fixture
def orphan():
    """Its pid, and that of the ended leader of its session."""
    command = ["sh", "-c", "sleep 600 >/dev/null & echo $!"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as leader:
        pid = int(leader.stdout.read())
    yield pid, leader.pid
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("misses", [1, 2])
def test_a_session_is_forgotten_only_when_two_looks_find_it_empty(orphan, monkeypatch, misses):
    (pid, leader), system = orphan, System()
    listings = iter([[]] * misses)
    monkeypatch.setattr(system.processes, "pids", lambda: next(listings, [pid]))
    monkeypatch.setattr(system.processes, "descendants", lambda _: [])
    tree = ProcessTree(system.processes, leader=leader)
    assert tree.follow() == tree.follow() == ([pid] if misses == 1 else [])
