"""The turn-end guard."""

from pathlib import Path

import pytest

from fmlock.system import timeouts
from tests.support.supervision import arm, own_mounts, report, suspend_outside_mutex, wake_of, why


def end_turn(session, *arguments):
    """Without the guard's wait for auto-arm, which one test covers."""
    return session.hook("turn-end", *arguments, stop_hook_active=True, env={timeouts.VARIABLE: "guard=0"})


@pytest.fixture
def owner(world):
    session = world.owner()
    report(world, "build", "working: on it")
    return session


@pytest.mark.real
def test_three_blocks_then_one_loud_message_until_the_work_is_watched_again(world, owner):
    for number in (1, 2, 3):
        blocked = end_turn(owner)
        assert blocked.status == 2 and "TURN WOULD END BLIND" in blocked.err
        assert "(build)" in blocked.err and f"Block {number} of" in blocked.err
        owner.use_session(f"cleared-{number}")
        owner.hook("prompt", prompt="a new turn resets nothing")
    released = end_turn(owner)
    assert released.status == 0 and "SUPERVISION IS DOWN" in released.notice
    assert end_turn(owner).silent and "let go" in why(world, "turn-end")

    watcher = arm(owner)
    assert end_turn(owner).silent
    suspend_outside_mutex(world, watcher.pid)
    assert "Block 1 of" in end_turn(owner).err


def test_a_result_that_nothing_will_deliver_blocks_until_it_is_fetched(world, owner):
    report(world, "build", "done: ok")
    assert owner.hook("turn-end").status == 2
    assert "build: done: ok" in owner.fmlock("tasks", "wait").out
    assert owner.hook("turn-end", stop_hook_active=True).silent


@pytest.mark.real
def test_auto_arm_may_come_first_or_late(world, owner):
    guard = owner.start_hook("turn-end")
    late = owner.start("sh", "-c", "sleep 1; exec fmlock hook auto-arm", stdin="{}")
    assert guard.result().silent
    report(world, "build", "blocked: help")
    wake_of(late)
    assert owner.hook("turn-end", stop_hook_active=True).silent, "a wake is on its way"


def test_a_reader_is_never_blocked_and_told_once(world, owner):
    reader = world.claude()
    first, *rest = (reader.hook("turn-end") for _ in range(20))
    assert first.status == 0 and f"pid {owner.pid}" in first.notice
    assert all(result.silent for result in rest)


@pytest.mark.real
def test_a_guard_that_is_registered_twice_blocks_once(world, owner):
    world.set_timeouts(guard=0.3)
    for number in (1, 2):
        hooks = [owner.start_hook("turn-end"), owner.start_hook("turn-end", "--user")]
        (blocked,) = (hook.result() for hook in hooks if not hook.result().silent)
        assert f"Block {number} of" in blocked.err


@pytest.mark.real
@pytest.mark.parametrize(
    "fault",
    [
        'mount --bind "$1" "$1" && mount -o remount,ro,bind "$1"',
        'cp -a "$1" "$1.copy" && mount -t tmpfs -o size=256k none "$1" && cp -a "$1.copy/." "$1"'
        ' && ! cat /dev/zero > "$1/filler"',
    ],
    ids=["read-only", "full"],
)
def test_where_blocks_cannot_be_counted_there_is_none_and_the_user_is_told(world, fault):
    owner = world.claude(through=own_mounts())
    owner.begin()
    report(world, "build", "blocked: help")
    assert owner.run("sh", "-c", fault, "sh", world.state.root).status == 0
    for _ in range(4):
        told = end_turn(owner)
        assert told.status == 0 and "SUPERVISION IS DOWN" in told.notice
    assert owner.hook("auto-arm", "--timeout", "1").status == 1


def test_a_count_that_cannot_be_written_gives_no_block(world, owner):
    Path(world.state.record).write_text("torn")
    Path(world.state.damaged).touch()  # so it cannot be set aside
    told = end_turn(owner)
    assert told.status == 0 and "SUPERVISION IS DOWN" in told.notice
