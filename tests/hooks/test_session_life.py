"""One home, from the first session's start to handing it on."""

import pytest


def test_first_session_owns_second_reads_and_then_inherits(world):
    first, second = world.claude(), world.claude()
    assert "this session owns" in first.begin().context
    told = second.begin()
    assert "read-only" in told.context and f"pid {first.pid}" in told.context
    assert f"pid {first.pid}" in told.notice
    assert first.write().silent
    denied = second.write()
    assert denied.decision == "deny" and f"pid {first.pid}" in denied.reason

    assert first.hook("session-end", reason="prompt_input_exit").silent
    assert world.lock_pid is None
    assert "this session owns" in second.hook("prompt", prompt="go").context
    assert second.write().silent
    assert f"pid {second.pid}" in first.write().reason
    assert [entry["event"] for entry in world.journal()] == ["acquired", "refused", "released", "acquired"]


@pytest.mark.real
def test_a_task_wakes_its_owner_once(world):
    owner = world.owner()
    assert owner.fmlock("run", "--name", "build", "--", "sh", "-c", "sleep 1; echo boom; exit 3").status == 0
    watcher, guard = owner.start_hook("auto-arm"), owner.start_hook("turn-end")
    assert guard.result().silent
    wake = watcher.result()
    assert wake.status == 2 and 'Task "build" failed: exit 3 after' in wake.err and "| boom" in wake.err
    assert owner.hook("prompt", prompt=wake.err).silent
    assert owner.hook("auto-arm", stop_hook_active=True).silent
    assert world.status()["wakes_waiting"] == 0
