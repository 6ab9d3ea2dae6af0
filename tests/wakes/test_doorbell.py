"""Reaching an owner that has no watcher."""

from pathlib import Path

import pytest

from tests.support import eventually

RUNG = {"hook_event_name": "FileChanged"}


def bell(world):
    path = Path(world.state.doorbell)
    return path.read_text() if path.exists() else ""


@pytest.mark.real
@pytest.mark.parametrize("news", ["note", "task", "takeover", "away off"])
def test_news_for_an_unwatched_owner_rings_and_the_ring_wakes_it(world, news):
    owner = world.owner()
    if news in ("takeover", "away off"):
        Path(world.state.task_meta("job")).touch()
        Path(world.state.task_status("job")).write_text("done: hello\n")
    if news == "takeover":
        owner = world.claude()
    commands = {"note": ("note", "hello"), "task": ("run", "--", "echo", "hello"), "takeover": ("takeover", "--yes")}
    assert bell(world) == ""
    (world.terminal if news == "note" else owner).fmlock(*commands.get(news, ("away", "off")))
    eventually(lambda: bell(world))
    wake = owner.hook("auto-arm", **RUNG)
    assert wake.status == 2 and "hello" in wake.err


def test_a_ring_confirms_no_wake(world):
    owner = world.owner()
    world.terminal.fmlock("note", "hello")
    assert "hello" in owner.hook("prompt", prompt="a turn that dies").context
    assert owner.hook("auto-arm", **RUNG).silent
    assert world.status()["wakes_waiting"] == 1


def test_a_ring_gives_no_reader_a_dead_owners_home_and_holds_no_print_session(world):
    owner, reader = world.claude("-p"), world.claude()
    owner.begin()
    world.terminal.fmlock("note", "hello")
    assert owner.hook("auto-arm", **RUNG).silent
    owner.kill()
    assert reader.hook("auto-arm", **RUNG).silent
    assert world.lock_pid == owner.pid
