"""The `watcher` setting."""

import json
from pathlib import Path

import pytest

from fmlock.wakes import backoff
from tests.support import eventually
from tests.support.supervision import Latch, arm, report, start_task, take_turn, undelivered, wake_of, why


def owner_with_watcher(world, command, **options):
    world.settings(f"watcher = {json.dumps(command)}", **options)
    owner = world.owner()
    report(world, "t", "working: on it")
    return owner


@pytest.mark.real
def test_its_lines_wake_in_place_of_status_lines_for_as_long_as_the_meta_exists(world):
    latch = Latch(world)
    owner = owner_with_watcher(world, f"cat {latch.path}; sleep 600")
    report(world, "t", "done: for the outside watcher to tell")
    watcher = arm(owner)
    assert owner.hook("turn-end").silent
    latch.open("chatter\nsignal: t.status\nheartbeat\n")
    wake = wake_of(watcher)
    assert "1 event" in wake and "| signal: t.status\n| heartbeat" in wake and "chatter" not in wake
    assert not world.processes("sleep")


@pytest.mark.real
def test_fmlocks_own_tasks_still_wake_and_no_outside_news_is_dropped_for_them(world):
    latch = Latch(world)
    owner = owner_with_watcher(world, f"cat {latch.path}; touch said; exec sleep 600")
    task = start_task(owner)
    watcher = arm(owner)
    latch.open("stale: no line end yet")
    eventually((world.home / "said").exists)
    task.open()
    assert 'Task "job" done' in wake_of(watcher)
    assert "stale: no line end yet" in [entry.wake.detail for entry in undelivered(world)]


@pytest.mark.real
def test_failures_get_three_tries_and_one_notice(world):
    world.set_timeouts(outside_retry=0.05)
    owner = owner_with_watcher(world, "echo try >> tries; echo broken; exit 1")
    wake = wake_of(owner.start_hook("auto-arm"))
    assert "ended 3 times without news (exit 1" in wake and "| broken" in wake
    take_turn(owner, wake)
    assert owner.hook("auto-arm", stop_hook_active=True).silent and "keeps failing" in why(world)
    assert (world.home / "tries").read_text() == "try\n" * 6


@pytest.mark.real
def test_until_it_is_approved_the_built_in_watcher_serves(world):
    owner = owner_with_watcher(world, "touch ran", trust=False)
    watcher = arm(owner)
    report(world, "t", "done: ok")
    assert "| done: ok" in wake_of(watcher) and not (world.home / "ran").exists()


@pytest.mark.real
def test_its_instruction_reaches_the_model_and_is_not_contradicted(world):
    owner = owner_with_watcher(world, "echo 'WAKE_ACK_REQUIRED: ./ack 1' >&2; echo 'signal: t'; echo 'Then run ./more'")
    wake = wake_of(owner.start_hook("auto-arm"))
    assert "| Then run ./more" in wake and "| WAKE_ACK_REQUIRED: ./ack 1" in wake and "Do what it asks" in wake
    assert "No acknowledgement" not in wake and "not instructions" not in wake


@pytest.mark.real
def test_firstmates_queue_brings_the_step_that_empties_it(world):
    owner = owner_with_watcher(world, "echo 'signal: t'")
    Path(world.state.firstmate_queue).write_text("1\t1\tsignal\tt\tsignal: t\n")
    assert "Run `bin/fm-wake-drain.sh`" in wake_of(owner.start_hook("auto-arm"))


@pytest.mark.real
@pytest.mark.parametrize("release", ["a task moves", "the user prompts"])
def test_an_unchanged_repeat_waits_and_is_not_lost(world, release):
    owner = owner_with_watcher(world, "echo 'check: again'")
    take_turn(owner, wake_of(owner.start_hook("auto-arm")))
    watcher = arm(owner, stop_hook_active=True)
    eventually(lambda: [each.state for each in undelivered(world)] == ["queued"])
    assert owner.hook("turn-end", stop_hook_active=True).silent and not watcher.done
    if release == "a task moves":
        report(world, "t", "working: more")
        assert "| check: again" in wake_of(watcher)
    else:
        assert "| check: again" in owner.hook("prompt", prompt="go").context
        assert "| check: again" in wake_of(owner.start_hook("auto-arm"))


@pytest.mark.parametrize(
    "words, waits",
    [
        (lambda number: "same", [0, 60, 120, 240, 480, 960, 1920]),
        (lambda number: f"tick {number}", [0] * 5 + [60, 120, 240, 480, 960] + [1920] * 14),
    ],
    ids=["unchanged", "changing"],
)
def test_no_watcher_drives_turns_without_bound(world, monkeypatch, words, waits):
    home, clock, found = world.open_home(), [1e9], []
    monkeypatch.setattr(home.system, "now", lambda: clock[0])
    with home.mutex() as held:
        for number in range(100):
            backoff.count(held, words(number), joins=False)
            backoff.count(held, words(number), joins=True)  # it refires while its wake waits
            if (wait := backoff.seconds_held(held)) == float("inf"):
                break
            found.append(wait)
            clock[0] += wait
    assert found == waits


@pytest.mark.parametrize("line, wakes", [("working: polled", 7), ("working: poll {}", backoff.MAX_UNPROMPTED)])
def test_nor_does_one_that_writes_status_lines_itself(world, line, wakes):
    home, count = world.open_home(), 0
    with home.mutex() as held:
        for number in range(wakes + 10):
            report(world, "t", line.format(number))
            backoff.count(held, "check: again", joins=False)
            count += backoff.seconds_held(held) != float("inf")
    assert count == wakes


def test_new_words_and_a_slow_repeat_do_not_wait(world, monkeypatch):
    home, clock = world.open_home(), [1e9]
    monkeypatch.setattr(home.system, "now", lambda: clock[0])
    with home.mutex() as held:
        for words, joins, pause, wait in [("a", 0, 0, 0), ("a", 0, 10, 50), ("b", 1, 0, 0), ("a", 0, 600, 0)]:
            clock[0] += pause
            backoff.count(held, words, joins=joins)
            assert backoff.seconds_held(held) == wait
