"""`fmlock exec --name`: one holder at a time across a repository's worktrees, in order of arrival."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from fmlock.home.state_dir import StateDir
from tests.support import FMLOCK, QUOTED_FMLOCK, eventually, is_gone
from tests.support.commands import Lingering, git, make_repository, own_namespace

pytestmark = pytest.mark.real

BUILD = ("--name", "build")


def try_build(world, **options):
    return world.terminal.fmlock("exec", *BUILD, "--wait", "0", "--", "echo", "ran", **options)


def holder(world, **options):
    return Lingering(world.terminal, *BUILD, **options).running()


def waiter(world, place, **options):
    return Lingering(world.terminal, *BUILD, **options).says(f"number {place} in the queue")


def tickets(world):
    return sorted(Path(world.state.queue("build")).iterdir())


def test_a_named_lock_is_apart_from_the_home_and_from_other_names(world):
    owner, first = world.owner(), holder(world)
    refused = try_build(world)
    assert (refused.status, refused.out) == (1, "") and f"pid {first.pid}" in refused.err and "`sh -c" in refused.err
    assert world.claude().fmlock("exec", "--name", "db", "--", "fmlock", "check").status == 1
    assert world.terminal.fmlock("exec", "--name", "db", "true").silent
    assert first.finish().silent and owner.owns
    assert tickets(world) == [] and not world.processes("exec")


def test_all_worktrees_share_it_and_need_no_home(world):
    main, linked, other = world.root / "main", world.root / "linked tree", world.root / "other"
    make_repository(world, main)
    make_repository(world, other)
    git(world, "worktree", "add", "-q", "--detach", linked, cwd=main)
    (linked / "deep").mkdir()
    holder(world, cwd=linked / "deep")
    assert try_build(world, cwd=main).status == 1
    assert try_build(world, cwd=main, env={"FM_HOME": world.home}).status == 1
    assert try_build(world, cwd=other).out == "ran\n"
    assert os.listdir(StateDir(main / ".git/fmlock").queue("build"))
    shared = ("--state-dir", world.root / "locks")
    Lingering(world.terminal, *BUILD, *shared, cwd=main).running()
    assert world.terminal.fmlock("exec", *BUILD, *shared, "--wait", "0", "true", cwd=other).status == 1
    assert git(world, "status", "--porcelain", cwd=main).silent and not (main / ".fmlock").exists()


def test_with_neither_git_nor_a_home_it_asks_for_a_directory(world):
    lost = try_build(world, cwd=world.user)
    assert lost.status == 2 and "--state-dir" in lost.err
    assert world.terminal.fmlock("exec", *BUILD, "--state-dir", world.root / "locks", "true", cwd=world.user).silent


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", "a b", "x" * 65, "a\n", "é"])
def test_a_bad_name_is_misuse(world, name):
    result = world.terminal.fmlock("exec", "--name", name, "--", "echo", "ran")
    assert (result.status, result.out) == (2, "") and "is no lock name" in result.err


def test_first_come_first_served_and_each_sees_its_place(world):
    current = holder(world)
    waiting = [waiter(world, place) for place in range(1, 5)]
    while waiting:
        assert f"pid {current.pid}" in waiting[-1].says(f"pid {current.pid}").fmlock.output
        assert not any(each.started for each in waiting)
        assert current.finish().status == 0
        current = waiting.pop(0).running()
        for place, each in enumerate(waiting, 1):
            each.says(f"number {place} in the queue")


def test_a_newcomer_cannot_pass_a_waiter_that_is_slow_to_wake(world):
    first, second = holder(world), waiter(world, 1)
    os.kill(second.fmlock.pid, signal.SIGSTOP)
    first.finish()
    assert try_build(world).status == 1
    os.kill(second.fmlock.pid, signal.SIGCONT)
    assert second.running().finish().status == 0


def test_commands_that_come_at_once_never_overlap(world):
    script = "mkdir inside && sleep 0.05 && rmdir inside"
    runs = [world.terminal.start(FMLOCK, "exec", *BUILD, "sh", "-c", script) for _ in range(8)]
    assert [run.result().status for run in runs] == [0] * 8


@pytest.mark.parametrize("table", ["proc", "psutil"])
def test_it_is_freed_when_the_holder_dies_and_not_when_fmlock_does(world):
    first, second = holder(world), waiter(world, 1)
    os.kill(first.fmlock.pid, signal.SIGKILL)
    first.fmlock.result()
    assert f"pid {first.pid}" in try_build(world).err and not second.started
    os.kill(first.pid, signal.SIGKILL)
    assert second.running().finish().status == 0
    assert try_build(world).status == 0 and tickets(world) == []
    eventually(lambda: not world.processes("exec"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_dead_waiter_drops_out(world, number):
    first, second, third = holder(world), waiter(world, 1), waiter(world, 2)
    os.kill(second.fmlock.pid, number)
    third.says("number 1 in the queue")
    first.finish()
    assert third.running().finish().status == 0 and not second.started


@pytest.mark.parametrize("fmlock_is_killed", [False, True])
def test_a_daemon_left_behind_keeps_nothing_even_from_another_namespace(world, fmlock_is_killed):
    container = world.terminal.child("container", through=own_namespace(world))
    first = Lingering(container, *BUILD, before="sleep 600 &").running()
    if fmlock_is_killed:
        assert container.run("sh", "-c", f"kill -KILL {first.fmlock.pid}").silent
        first.fmlock.result()
    second = waiter(world, 1)
    assert try_build(world).status == 1 and not second.started
    first.finish()
    assert second.running().finish().status == 0 and world.processes("600")


def test_a_killed_container_frees_it(world):
    first, second = holder(world, through=own_namespace(world)), waiter(world, 1)
    os.kill(first.fmlock.pid, signal.SIGKILL)
    assert second.running().finish().status == 0


def test_nested_use_does_not_deadlock_or_release(world):
    nested = f"fmlock exec --name other -- env -i {QUOTED_FMLOCK} exec --name build --wait 0 -- true || exit 9"
    first = holder(world, before=nested)
    assert try_build(world).status == 1 and first.finish().silent


def test_nested_use_is_recognised_from_inside_a_sandbox(world):
    inner = [*own_namespace(world), FMLOCK, "exec", *BUILD, "--wait", "0", "echo", "ran"]
    assert world.terminal.fmlock("exec", *BUILD, "--", *inner).out == "ran\n"


def test_an_earlier_holder_s_variable_admits_nobody(world):
    stale = world.terminal.fmlock("exec", *BUILD, "printenv", "FMLOCK_TICKETS").out.strip()
    holder(world)
    assert stale and try_build(world, env={"FMLOCK_TICKETS": stale}).status == 1


def test_every_wait_is_bounded_and_leaves_the_queue(world):
    first = holder(world)
    waiter(world, 1).says("for up to 1h 0m")
    os.kill(first.pid, signal.SIGSTOP)
    result = world.terminal.fmlock("exec", *BUILD, "--wait", "0.3", "echo", "ran")
    assert (result.status, result.out) == (1, "") and "suspended" in result.err and "`fg`" in result.err
    assert len(tickets(world)) == 2


def test_a_holder_on_another_host_is_never_passed_and_the_way_out_is_named(world):
    first = holder(world)
    (ticket,) = tickets(world)
    place = world.open_home().system.processes.place
    foreign = ticket.read_text().replace(place.host, "elsewhere").replace(place.boot, "another-boot")
    first.finish()
    ticket.write_text(foreign)
    refused = try_build(world)
    assert refused.status == 1 and f"remove {ticket}" in refused.err
    ticket.unlink()
    assert try_build(world).status == 0


def test_torn_tickets_and_litter_hold_nobody_up(world):
    assert try_build(world).status == 0
    for name in "1.ab", "2.cd.tmp", "notes.txt":
        Path(world.state.ticket("build", name)).write_text("{")
    assert try_build(world).out == "ran\n"
    assert [path.name for path in tickets(world)] == ["notes.txt"]


def test_a_waiter_whose_ticket_is_deleted_does_not_run(world):
    first, second = holder(world), waiter(world, 1)
    os.kill(second.fmlock.pid, signal.SIGSTOP)
    shutil.rmtree(world.state.queues)
    os.kill(second.fmlock.pid, signal.SIGCONT)
    assert second.fmlock.result().status == 4 and not second.started and not is_gone(first.pid)


def test_the_wait_covers_a_mutex_that_is_held_for_long(world):
    world.set_timeouts(mutex=0.2)
    with world.open_home().mutex():
        waiting = world.terminal.start(FMLOCK, "exec", "--name", "x", "--wait", "600", "--", "true")
        assert world.terminal.fmlock("exec", "--name", "x", "--wait", "0.5", "--", "true").status == 4
        assert world.terminal.run("sleep", "1").status == 0 and not waiting.done
    assert waiting.result().status == 0
