"""The `watcher` setting."""

import json

from tests.supervision.helpers import Latch, arm, report, start_task, take_turn, undelivered, wake_of, why
from tests.support import eventually


def owner_with_watcher(world, command, **options):
    world.settings(f"watcher = {json.dumps(command)}", **options)
    owner = world.owner()
    report(world, "t", "working: on it")
    return owner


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


def test_failures_get_three_tries_and_one_notice(world):
    owner = owner_with_watcher(world, "echo try >> tries; echo broken; exit 1")
    wake = wake_of(owner.start_hook("auto-arm"))
    assert "ended 3 times without news (exit 1" in wake and "| broken" in wake
    take_turn(owner, wake)
    assert owner.hook("auto-arm", stop_hook_active=True).silent and "keeps failing" in why(world)
    assert (world.home / "tries").read_text() == "try\n" * 6


def test_until_it_is_approved_the_built_in_watcher_serves(world):
    owner = owner_with_watcher(world, "touch ran", trust=False)
    watcher = arm(owner)
    report(world, "t", "done: ok")
    assert "| done: ok" in wake_of(watcher) and not (world.home / "ran").exists()
