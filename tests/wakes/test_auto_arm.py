"""The Stop hook that watches and wakes."""

import json
import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from fmlock.state.record import BRIEFED, QUEUED, SENT, SHOWN
from tests.support import eventually
from tests.support.supervision import (
    arm,
    changing_record,
    has_ended,
    report,
    start_task,
    suspend_outside_mutex,
    take_turn,
    undelivered,
    wake_of,
    watcher_pid,
    why,
)

pytestmark = pytest.mark.real


@pytest.fixture
def owner(world):
    """It has another program's task in flight."""
    session = world.owner()
    report(world, "t", "working: on it")
    return session


def states(world):
    return [entry.wake.state for entry in undelivered(world)]


def test_it_is_inert_for_a_reader_and_with_no_lock(world, owner):
    report(world, "t", "done: ok")
    assert world.claude().hook("auto-arm").silent and f"pid {owner.pid}" in why(world)
    owner.fmlock("release")
    assert owner.hook("auto-arm").silent and why(world) == "there is no lock, or it is damaged"
    assert world.lock_pid is None and watcher_pid(world) is None


def test_a_dead_owners_lock_is_reclaimed_only_after_the_away_and_need_checks(world):
    first, second = world.owner(), world.claude()
    first.kill()
    assert second.hook("auto-arm").silent and world.lock_pid == first.pid
    report(world, "t", "working: on it")
    Path(world.state.away).touch()
    assert second.hook("auto-arm").silent and world.lock_pid == first.pid
    os.remove(world.state.away)
    guard, watcher = second.start_hook("turn-end"), arm(second)
    assert world.lock_pid == second.pid and guard.result().silent
    report(world, "t", "done: ok")
    assert "this session owns" in second.hook("prompt", prompt=wake_of(watcher)).context


def test_away_mode_before_and_during_keeps_the_wake_for_later(world, owner):
    watcher = arm(owner)
    assert world.claude().fmlock("away", "on").status == 1
    assert owner.fmlock("away", "on", "--json").json == {"away": True}
    report(world, "t", "blocked: help")
    assert watcher.result().silent and why(world) == "away mode is on"
    assert owner.hook("auto-arm").silent and owner.hook("turn-end").silent
    world.terminal.fmlock("away", "off")
    assert "blocked: help" in wake_of(owner.start_hook("auto-arm"))


def test_of_many_fired_at_once_one_watches_and_one_wakes(world, owner):
    hooks = [owner.start_hook("auto-arm", *(["--user"] if number % 2 else [])) for number in range(6)]
    eventually(lambda: sum(not hook.done for hook in hooks) == 1)
    report(world, "t", "done: ok")
    assert sorted(hook.result().status for hook in hooks) == [0, 0, 0, 0, 0, 2]


def test_hooks_that_fire_together_do_not_confirm_or_repeat_each_others_wake(world, owner):
    report(world, "t", "blocked: help")
    hooks = [owner.start_hook(name, stop_hook_active=True) for name in ("auto-arm", "auto-arm", "turn-end")]
    assert hooks[2].result().silent
    wake = wake_of(eventually(lambda: next((hook for hook in hooks if hook.done and hook.result().status), None)))
    assert states(world) == [SENT]
    take_turn(owner, wake)
    owner.fmlock("tasks", "cancel", "t")
    assert sorted(hook.result().status for hook in hooks) == [0, 0, 2]


def test_events_that_arrive_together_are_one_wake(world, owner):
    watcher = arm(owner)
    with world.open_home().mutex():
        report(world, "t", "blocked: first", "working: quiet", "needs-decision: second")
        report(world, "u", "failed: third")
    wake = wake_of(watcher)
    assert "2 events" in wake and all(word in wake for word in ("first", "second", "third")) and "quiet" not in wake


def test_rearming_with_nothing_new_gives_no_wake(world, owner):
    report(world, "t", "blocked: help")
    take_turn(owner, wake_of(owner.start_hook("auto-arm")))
    hooks = [arm(owner, stop_hook_active=True) for _ in range(10)]
    report(world, "t", "working: again", "cancelled: enough")
    assert all(hook.result().silent for hook in hooks)


def test_a_stopped_watcher_is_superseded_and_stays_quiet(world, owner):
    stopped = arm(owner)
    suspend_outside_mutex(world, stopped.pid)
    newer = arm(owner)
    report(world, "t", "blocked: help")
    wake_of(newer)
    report(world, "t", "done: ok")
    psutil.Process(stopped.pid).resume()
    assert stopped.result().silent


def test_it_ends_with_its_session_and_with_its_tenure(world, owner):
    orphan = arm(owner)
    owner.kill()
    eventually(lambda: why(world) == "its session ended")
    second = world.owner()
    watcher = arm(second)
    assert watcher.pid != orphan.pid
    second.fmlock("release")
    assert watcher.result().silent and why(world) == "the session no longer owns the project"


def test_a_wake_outlasts_its_task(world, owner):
    report(world, "t", "done: ok")
    owner.fmlock("run", "--foreground", "true")  # which collects
    for path in (world.state.task_meta("t"), world.state.task_status("t")):
        os.remove(path)
    assert "done: ok" in wake_of(owner.start_hook("auto-arm"))


def test_a_watcher_and_its_wake_survive_clear(world, owner):
    watcher = arm(owner)
    owner.hook("session-end", reason="clear")
    owner.use_session("second")
    owner.begin("clear")
    report(world, "t", "done: ok")
    wake_of(watcher)
    owner.use_session("third")
    assert "| done: ok" in owner.begin("clear").context
    assert owner.hook("prompt", prompt="go").silent and owner.hook("turn-end").silent
    assert not undelivered(world)


def test_a_wake_is_kept_until_a_hook_shows_that_its_turn_ran(world, owner):
    report(world, "t", "done: ok")
    take_turn(owner, wake_of(owner.start_hook("auto-arm")))
    # That turn died of an API error, so no Stop followed.
    assert "| done: ok" in owner.hook("prompt", prompt="try again").context
    owner.kill()
    second = world.claude()
    assert "| done: ok" in second.begin().context
    assert second.hook("prompt", prompt="go").silent
    assert second.write(agent_id="sub").silent and undelivered(world)
    assert second.write().silent and not undelivered(world)


@pytest.mark.parametrize("hook", ["prompt", "session-start"])
def test_a_hook_that_dies_before_it_has_told_a_wake_does_not_lose_it(world, owner, hook):
    dying = "import os, fmlock.launch as l, fmlock.state.receipts as r\n"
    dying += "r.give = lambda *_: os._exit(9); l.main()"
    report(world, "t", "done: ok")
    assert owner.python(dying, "hook", hook, stdin="{}").status == 9
    assert states(world) in ([SHOWN], [BRIEFED])
    assert "| done: ok" in wake_of(owner.start_hook("auto-arm"))


def test_the_last_turns_stop_does_not_confirm_the_next_turns_wake(world, owner):
    report(world, "t", "done: ok")
    wake = wake_of(owner.start_hook("auto-arm"))
    with world.open_home().mutex():
        late = owner.start_hook("auto-arm")
        eventually(lambda: _is_arming(late.pid))
        psutil.Process(late.pid).suspend()
    take_turn(owner, wake)
    psutil.Process(late.pid).resume()
    assert late.result().silent and states(world) == [SHOWN]


def _is_arming(pid):
    """Has it begun, and slept again and again between its tries for the mutex?"""
    return psutil.Process(pid).num_ctx_switches().voluntary > 30


def test_a_wake_that_never_showed_is_sent_once_more_and_then_waits_for_a_prompt(world, owner):
    world.set_timeouts(resend=0)
    report(world, "t", "done: ok")
    results = [owner.hook("auto-arm") for _ in range(3)]
    assert [result.status for result in results] == [2, 2, 0]
    assert "| done: ok" in owner.hook("prompt", prompt="go").context


def test_it_renews_before_its_timeout_but_never_past_the_ceiling(world, owner):
    world.settings("wakes_per_hour = 2")
    for _ in range(2):
        assert "Still waiting" in wake_of(owner.start_hook("auto-arm", "--timeout", "1", stop_hook_active=True))
    assert owner.hook("auto-arm", "--timeout", "1").silent and "ceiling" in why(world)
    assert owner.hook("prompt", prompt="go").silent and not undelivered(world)


def test_past_the_ceiling_wakes_queue_and_the_user_is_told_once(world, owner):
    world.settings("wakes_per_hour = 1")
    report(world, "t", "blocked: one")
    take_turn(owner, wake_of(owner.start_hook("auto-arm")))
    watcher = arm(owner, stop_hook_active=True)
    assert "ceiling of 1 wake an hour" in owner.hook("turn-end", stop_hook_active=True).notice
    report(world, "t", "done: two")
    eventually(lambda: states(world) == [QUEUED])
    assert owner.hook("turn-end").silent and not watcher.done
    with changing_record(world) as record:
        record.sent_at = [time.time() - 3600]
    assert "done: two" in wake_of(watcher)


def test_a_run_of_quick_wakes_is_paced(world, owner):
    world.set_timeouts(pace=600)
    with changing_record(world) as record:
        record.sent_at = [time.time()] * 6
    report(world, "t", "done: ok")
    paced = owner.start_hook("auto-arm", stop_hook_active=True)
    eventually(lambda: watcher_pid(world) == paced.pid and states(world) == [QUEUED])
    assert owner.hook("auto-arm").status == 2, "not after a user's own turn"
    assert paced.result().silent


def test_plain_print_mode_is_held_open_only_for_its_own_tasks(world):
    first = world.owner()
    start_task(first, "inherited")
    first.kill()
    printing = world.claude("-p", "a prompt")
    printing.begin()
    report(world, "theirs", "blocked: not for this session")
    assert printing.hook("auto-arm").silent and printing.hook("turn-end").silent

    one, two = start_task(printing, "one"), start_task(printing, "two")
    one.open()
    eventually(lambda: has_ended(world, "one"))
    twins = [printing.start_hook("auto-arm"), printing.start_hook("auto-arm", "--user")]
    assert sorted(hook.result().status for hook in twins) == [0, 2]
    watcher = arm(printing, stop_hook_active=True)
    two.open()
    assert "1 event" in wake_of(watcher)
    assert printing.hook("auto-arm", stop_hook_active=True).silent
    assert [entry.wake.subject for entry in undelivered(world)] == ["theirs"]


def test_another_agent_that_loads_claudes_hooks_is_not_kept_waiting(world):
    cursor = world.agent("cursor-agent")
    assert "this session owns" in cursor.begin(session_id="c1").context
    report(world, "t", "working: on it")
    assert cursor.hook("auto-arm", session_id="c1").silent
    told = cursor.hook("turn-end", session_id="c1")
    assert told.status == 0 and "nothing can wake this agent" in told.notice


def test_a_wake_command_that_fails_loses_neither_the_wake_nor_the_watcher(world):
    codex = world.agent("codex")  # whose executable is Python, which knows no such command
    for hook in ("session-start", "auto-arm"):
        assert codex.hook(hook, "--agent", "codex", session_id="c1").status == 0
        report(world, "t", "working: on it")
    report(world, "t", "blocked: one")
    eventually(lambda: "wake command failed" in why(world))
    report(world, "t", "done: two")
    eventually(lambda: len(states(world)) == 2 and QUEUED not in states(world))
    told = codex.hook("prompt", "--agent", "codex", session_id="c1", prompt="go").context
    assert "blocked: one" in told and "done: two" in told


def test_a_turn_that_was_cut_short_confirms_nothing_and_is_not_blocked(world):
    pi, payload = world.agent("pi"), {"session_id": "p1", "interactive": True}
    pi.hook("session-start", "--agent", "pi", **payload)
    report(world, "t", "blocked: help")
    assert "blocked: help" in pi.hook("prompt", "--agent", "pi", prompt="go", **payload).context
    assert pi.hook("turn-end", "--agent", "pi", cut_short=True, **payload).status == 0
    assert why(world, "turn-end") == "the turn was cut short"
    arm(pi, "--agent", "pi", cut_short=True, **payload)
    assert states(world) == [SHOWN]


CANNOT_SEND = """
import os, fmlock.launch, fmlock.errors, fmlock.wakes.delivery as delivery
def send(home, *arguments, send=delivery.send):
    if os.path.exists("../fault"):
        raise fmlock.errors.StateError("write", "somewhere", "a passing fault")
    return send(home, *arguments)
delivery.send = send
fmlock.launch.main()
"""


def test_a_passing_fault_does_not_end_supervision(world, owner):
    world.set_timeouts(guard=0)
    payload = json.dumps({"session_id": owner.session})
    watcher = owner.start(sys.executable, "-c", CANNOT_SEND, "hook", "auto-arm", stdin=payload)
    eventually(lambda: watcher_pid(world) == watcher.pid)
    Path(os.fsdecode(os.fsencode(world.state.root) + b"/\xff.txt")).touch()
    (world.root / "fault").touch()
    report(world, "t", "done: ok")
    eventually(lambda: why(world).startswith("failing"))
    # A reader's Stop has the last word in the hooks' log, which says nothing of the watcher's health.
    reader = world.claude()  # it races the watcher, whose every retry writes that log too
    eventually(lambda: reader.hook("auto-arm").silent and "not the owner" in why(world))
    assert world.status()["watched"] is False
    blocked = owner.hook("turn-end")
    assert blocked.status == 2 and "a passing fault" in blocked.err
    (world.root / "fault").unlink()
    assert "done: ok" in wake_of(watcher)
    assert not list(Path(world.state.root).glob("*.failing"))


@pytest.mark.parametrize("hook", ["auto-arm", "turn-end"])
def test_misuse_never_wakes_or_blocks(world, owner, hook):
    report(world, "t", "blocked: help")
    results = [owner.hook(hook, *flags) for flags in (["--bogus"], ["--timeout", "-1"], ["--agent"], ["--home"])]
    payloads = ["", "[]", '{"session_id": 5}', '{"session_id": "a', b"\xff\xfe\x00", "{" * 100_000]
    results += [owner.hook(hook, stdin=payload) for payload in payloads]
    for result in results:
        assert result.status in (0, 1) and "hook failed" in result.err, result
