"""What only the fake can do. test_fake_contract.py covers what it shares with the real system."""

import errno
import re
from pathlib import Path

import pytest

import fmlock
from fmlock.agents import current_caller, every
from fmlock.core.values import DEAD, UNKNOWN
from fmlock.errors import StateError
from fmlock.testing import FakeMachine, Killed

GUIDE = Path(__file__).parents[2] / "docs" / "testing.md"
FILE = "/project/file"


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL), ids=lambda _: "")
def test_the_guides_examples_pass(example):
    names = {}
    exec(example, names)
    [test] = [value for name, value in names.items() if name.startswith("test_")]
    test()


@pytest.mark.parametrize("harness", [each.name for each in every()])
def test_a_session_of_any_harness_is_identified(harness):
    session = FakeMachine().session(harness)
    caller = current_caller(session.shell())
    assert (caller.harness, caller.anchor.pid) == (harness, session.pid)


@pytest.mark.parametrize("harness", [each.name for each in every()])
def test_a_session_has_the_id_that_it_was_given(harness):
    project = fmlock.find_project(system=FakeMachine().session(harness, "abc").shell())
    assert project.acquire().session == project.current_session().id == "abc"


def test_misuse_is_refused_in_words():
    machine = FakeMachine()
    zombie = machine.spawn()
    zombie.kill(zombie=True)
    for misuse, words in (
        (lambda: machine.session("emacs"), "unknown harness"),
        (lambda: machine.spawn(pid=zombie.pid), "not free"),
        (lambda: machine.advance(-1), "wall clock"),
        (lambda: machine.reboot(lose=True), "lose must be"),
    ):
        with pytest.raises(ValueError, match=words):
            misuse()


def test_a_reused_pid_another_namespace_and_another_boot_are_told_apart():
    machine = FakeMachine()
    container = machine.container()
    inside, outside = container.spawn(), machine.spawn()
    refs = [each.system.processes.ref(each.pid) for each in (inside, outside)]
    outside.kill()
    table = machine.spawn(pid=outside.pid).system.processes
    assert [table.liveness(ref) for ref in refs] == [UNKNOWN, DEAD]
    container.kill()
    assert not inside.alive
    machine.reboot()
    assert machine.spawn().system.processes.liveness(refs[0]) == DEAD


def test_a_killed_process_cannot_clean_up():
    machine = FakeMachine()
    process = machine.spawn()
    machine.on_step = lambda who, operation, _: operation == "rename" and who.kill()
    with pytest.raises(Killed):
        process.system.files.publish(FILE, b"new")
    with pytest.raises(Killed):
        process.system.files.remove(FILE + ".tmp")
    assert machine.spawn().system.files.read(FILE + ".tmp", 9) == b"new"


def test_a_failed_write_can_leave_a_part():
    def fail(process, operation, path):
        if operation == "write":
            error = OSError(errno.ENOSPC, "full")
            error.characters_written = 2
            raise error

    machine = FakeMachine()
    files, machine.on_step = machine.spawn().system.files, fail
    with pytest.raises(StateError):
        files.append(FILE, b"whole")
    assert files.read(FILE, 9) == b"wh"


def after_reboot(write, lose, seed=0):
    machine = FakeMachine(seed)
    files = machine.spawn().system.files
    files.publish(FILE, b"old")
    write(files)
    machine.reboot(lose=lose)
    return machine.spawn().system.files.read(FILE, 99)


def test_a_power_failure_keeps_only_what_was_synced():
    def unsynced(files):
        files.publish(FILE, b"newest", durable=False)

    assert after_reboot(unsynced, "nothing") == b"newest"
    assert after_reboot(unsynced, "all") == b"old"
    assert after_reboot(lambda files: files.remove(FILE), "all") == b"old"
    assert {after_reboot(unsynced, "some", seed) for seed in range(60)} == {b"old", b"", b"new", b"newest"}
    assert {after_reboot(lambda files: files.publish(FILE, b"new"), "some", seed) for seed in range(30)} == {b"new"}


def test_syncing_a_directory_does_not_save_the_entry_that_names_it():
    machine = FakeMachine()
    files = machine.spawn().system.files
    files.make_directory("/project/new")
    files.publish("/project/new/file", b"")
    machine.reboot(lose="all")
    assert machine.spawn().system.files.info("/project/new") is None


def test_nonces_follow_from_the_seed():
    first, again, other = (FakeMachine(seed).spawn().system.nonce() for seed in (1, 1, 2))
    assert first == again != other
