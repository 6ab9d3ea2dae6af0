"""The suite's own fake world leaves the test's process as it was, and fails a test that it cannot serve."""

import os
import signal
import sys
from contextlib import closing

import pytest

from tests.support import is_gone
from tests.support.fake_world import FakeWorld


@pytest.fixture
def world(tmp_path):
    """Also under --cold."""
    (tmp_path / ".git").touch()
    with closing(FakeWorld(tmp_path)) as world:
        yield world


def test_a_command_leaves_nothing_behind_but_its_keepers_lock(world):
    def surroundings():
        return dict(os.environ), os.getcwd(), sys.stdout, os.fstat(0).st_ino

    before, owner = surroundings(), world.owner()
    assert owner.run("sh", "-c", "fmlock check").status == 0 and surroundings() == before
    locks = world.open_home().system.locks
    assert (locks.is_held(world.state.mutex), locks.is_held(world.state.keeper)) == (False, True)
    world.end_keeper()
    assert locks.is_held(world.state.keeper) is False


def test_a_shell_gets_the_input_output_and_status_of_the_fmlock_that_it_starts(world):
    world.owner()
    script = 'echo n | fmlock takeover 2>&1; echo status $?; fmlock status --json | grep -c \'"state": "held"\''
    said = world.claude().run("sh", "-c", script).out
    assert "nothing was changed" in said and said.endswith("status 1\n1\n")


def with_startup(world, command):
    world.settings(f'[[startup]]\ncommand = "{command}"')
    world.claude().begin()


BEYOND_IT = {
    "a hook beside the test": lambda world: world.claude().start_hook("auto-arm"),
    "a task": lambda world: world.owner().fmlock("run", "--", "true"),
    "exec": lambda world: world.terminal.fmlock("exec", "--", "true"),
    "a wait without end": lambda world: world.owner() and world.claude().fmlock("acquire", "--wait", "9999"),
    "the library": lambda world: world.claude().python("import fmlock"),
    "fmlock in a step": lambda world: with_startup(world, "fmlock check"),
    "a look at a pid": lambda world: is_gone(world.claude().pid),
}


@pytest.mark.parametrize("what", BEYOND_IT)
def test_what_needs_real_processes_fails_and_says_so(world, monkeypatch, what):
    monkeypatch.setattr("tests.support.fake_world.LONGEST_WAIT", 1)
    with pytest.raises((pytest.fail.Exception, AssertionError), match="mark the test `real`"):
        BEYOND_IT[what](world)


def test_a_hook_that_hangs_is_ended(world, monkeypatch):
    monkeypatch.setattr("tests.support.fake_world.PATIENCE", 0.01)
    monkeypatch.setattr("fmlock.fastpath.payload._read", signal.pause)
    with pytest.raises(pytest.fail.Exception, match="does not end"):
        world.claude().begin()


def test_a_hook_does_not_swallow_the_runs_ctrl_c(world, monkeypatch):
    monkeypatch.setattr("fmlock.fastpath.payload._read", lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        world.claude().begin()
