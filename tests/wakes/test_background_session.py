"""launcher > daemon > pty-host > session, through the real lock, auto-arm and guard."""

import json

import pytest

from tests.support.supervision import arm, report, start_task, take_turn, undelivered, wake_of

pytestmark = pytest.mark.real


@pytest.mark.parametrize("table", ["proc", "psutil"])
def test_the_session_stays_supervised_when_its_daemon_exits(world):
    world.set_timeouts(guard=0)
    launcher = world.claude()
    daemon = launcher.child("claude", "daemon", "run")
    session = daemon.child("claude", "--bg-pty-host", "a.sock").claude("--bg-spare", "b.sock")
    assert "this session owns" in session.begin().context and world.lock_pid == session.pid
    first, second = start_task(session, "first"), start_task(session, "second")
    watcher = arm(session)
    assert session.hook("turn-end").silent

    daemon.kill()
    assert launcher.hook("auto-arm").silent and launcher.hook("turn-end").silent and not launcher.owns
    first.open()
    take_turn(session, wake_of(watcher))
    assert session.hook("turn-end", stop_hook_active=True).status == 2, "the guard still knows its owner"
    watcher = arm(session, stop_hook_active=True)
    assert session.hook("turn-end", stop_hook_active=True).silent
    second.open()
    wake = wake_of(watcher)
    assert '"second"' in wake and '"first"' not in wake
    take_turn(session, wake)
    assert session.hook("auto-arm", stop_hook_active=True).silent and not undelivered(world)
    assert world.lock_pid == session.pid


@pytest.mark.parametrize("ends_during_the_move", [False, True])
def test_a_conversation_that_moves_to_the_background_is_watched_without_a_turn(world, ends_during_the_move):
    launcher = world.owner()
    report(world, "t", "done: ok" if ends_during_the_move else "working: on it")
    (world.root / "state.json").write_text(json.dumps({"movedFromSessionId": launcher.session}))
    host = launcher.child("claude", "daemon", "run").child("claude", "--bg-pty-host", "a.sock")
    moved, start = host.claude("--bg-spare", "b.sock"), {"source": "fork", "hook_event_name": "SessionStart"}
    assert moved.hook("auto-arm", **start).silent, "a fork that was not moved is a reader"
    assert launcher.hook("auto-arm", **start).silent, "and a session in a terminal has its user"

    moved.env["CLAUDE_JOB_DIR"] = world.root
    if ends_during_the_move:
        assert "| done: ok" in moved.begin("fork").context
    watcher = moved.start_hook("auto-arm", **start)
    if not ends_during_the_move:
        moved.begin("fork")
        report(world, "t", "done: ok")
    assert "| done: ok" in wake_of(watcher)
