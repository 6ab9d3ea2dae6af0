"""The real firstmate under real agents. These need `--firstmate CHECKOUT`, which CI does not have."""

import time

import pytest

from tests.live.drivers.codex import UNREVIEWED_HOOKS
from tests.live.product import lock_pid, open_owner, status, told
from tests.live.steps import say, shell, write
from tests.live.waiting import until

DIGEST, REEMIT, READ_ONLY = "SESSION START - ", "CONTEXT RE-EMIT", "READ-ONLY SESSION"
WAKE, NUDGE = "firstmate watcher wake", "FIRSTMATE_OP: v1 session-start"
HANDLE = shell("bin/fm-wake-drain.sh 2>&1 | sed -n 's/^WAKE_ACK_REQUIRED:.* run //p' | sh")
# The sweep asks `gh` first, and so lasts until the test lets it go.
SLOW_GH = '#!/bin/sh\n[ "$1" != auth ] || until [ -e "$HOME/swept" ]; do sleep 0.1; done\n'


@pytest.fixture
def state(lab, request):
    if not (checkout := request.config.getoption("--firstmate")):
        pytest.skip("needs --firstmate CHECKOUT")
    lab.run("git", "-c", "safe.directory=*", "fetch", "-q", checkout, "HEAD")
    lab.run("git", "reset", "-q", "--hard", "FETCH_HEAD")
    lab.write(lab.home / "bin/gh", SLOW_GH).chmod(0o755)
    lab.env |= {"PATH": f"{lab.home}/bin:{lab.env['PATH']}", "FM_POLL": "1", "FM_SIGNAL_GRACE": "1"}
    return lab.project / "state"


def finish_sweep(lab, state):
    (lab.home / "swept").touch()
    until(lambda: "state=running" not in (state / ".startup-network.status").read_text(), "the sweep to end")


def test_one_command_sets_it_up_and_firstmate_goes_on_working(lab, claude, state):
    lab.fmlock("init", "--firstmate")
    assert lab.run("git", "status", "--porcelain").stdout == ""
    owner = open_owner(lab, claude)
    first = owner.play().shown
    assert first.count(DIGEST) == 1 and f"lock acquired: harness pid {owner.pid}" in first and READ_ONLY not in first

    reader = claude.open()
    turn = reader.play(write(lab.project / "by-reader", "x"), shell("fmlock run -- true"))
    assert READ_ONLY in turn.shown and not (lab.project / "by-reader").exists() and not status(lab)["tasks_in_flight"]
    reader.quit()

    assert (state / ".lock.acquire").is_symlink()
    owner.send("/clear")
    cleared = owner.play(write(lab.project / "data/by-owner", "x")).shown
    assert (state / ".lock.acquire").is_symlink() and (lab.project / "data/by-owner").exists()
    assert REEMIT in cleared and READ_ONLY not in cleared and lock_pid(lab) == owner.pid
    finish_sweep(lab, state)
    until((state / ".wake-queue").exists, "the sweep's report")

    lab.write(state / "crew.meta", "kind=ship\n")
    turn = lab.script(HANDLE, say("waiting."), HANDLE, say("handled."))
    owner.send(turn)
    turn.wait(2)
    until((state / ".last-watcher-beat").exists, "firstmate's watcher")
    time.sleep(3)
    assert len(turn.requests) == 2
    lab.write(state / "crew.status", "done: shipped\n")
    wake = told(turn.wait().requests[2])
    assert wake.count(WAKE) == 1 and "crew.status" in wake and "fmlock wake" not in wake
    time.sleep(20)  # There is no event to wait for: many polls must pass in silence.
    assert len(turn.requests) == 4
    lab.fmlock("doctor")


def test_it_goes_in_and_out_under_a_live_session(lab, claude, state):
    (lab.home / "swept").touch()
    state.mkdir()  # firstmate's hooks wait for it
    owner = claude.open()
    assert DIGEST in owner.play().shown
    lab.fmlock("init", "--firstmate")
    lab.fmlock("doctor")
    assert "held by this session" in owner.play(shell("bin/fm-lock.sh status")).results[0]
    reader = claude.open()
    assert READ_ONLY in reader.play(write(lab.project / "by-reader", "x")).shown
    assert not (lab.project / "by-reader").exists()
    reader.quit()
    owner.send("/clear")
    assert READ_ONLY not in owner.play().shown

    lab.fmlock("init", "--firstmate", "--uninstall")
    assert f"lock acquired: harness pid {owner.pid}" in owner.play(shell("bin/fm-lock.sh")).results[0]
    assert lab.run("git", "status", "--porcelain").stdout == "" and not (lab.project / ".fmlock").exists()


def test_fmlocks_own_task_and_a_note_wake_once_each(lab, claude, state):
    (lab.home / "swept").touch()
    lab.fmlock("init", "--firstmate")
    owner = open_owner(lab, claude)
    turn = lab.script(shell("fmlock run -- sleep 3"), say("waiting."), say("heard."), say("noted."))
    owner.send(turn)
    assert 'Task "sleep" done' in told(turn.wait(3).requests[2])
    owner.wait_for("heard.")
    time.sleep(3)
    lab.fmlock("note", "the build is yours")
    assert "| the build is yours" in told(turn.wait().requests[3])
    time.sleep(5)
    assert len(turn.requests) == 4 and WAKE not in turn.shown


def test_a_resumed_session_is_nudged_once_and_a_nested_one_is_read_only(lab, claude, state):
    (lab.home / "swept").touch()
    lab.fmlock("init", "--firstmate")
    claude.play()
    finish_sweep(lab, state)
    inner = lab.script()
    turn = claude.play(shell("bin/fm-session-start.sh"), shell(f"claude -p {inner}"), args=["--continue"])
    assert told(turn.requests[0]).count(NUDGE) == 1 and "startup has not run" not in turn.shown
    assert "lock acquired" in turn.results[0] and READ_ONLY in inner.shown


@pytest.mark.parametrize("daemon", [False, True], ids=["exec", "daemon"])
def test_codex_gets_the_helm(lab, codex, state, daemon):
    (lab.home / "swept").touch()
    lab.fmlock("init", "--firstmate", "--agent=codex", "--user")
    assert lab.run("git", "status", "--porcelain").stdout == ""
    if not daemon:
        shown = codex.play(args=[UNREVIEWED_HOOKS]).shown
        assert "lock acquired" in shown and "startup has not run" not in shown
        return
    steps = [shell("bin/fm-session-start.sh | head -20")]
    first = codex.open("-s", "danger-full-access").play(*steps)
    assert "startup has not run" in first.shown and "lock acquired" in first.results[0]
    second = codex.open("-s", "danger-full-access").play(shell("bin/fm-lock.sh status"))
    assert "held by live" in second.results[0] and "this session" not in second.results[0]


def test_its_watcher_as_an_outside_watcher_backs_off_when_the_model_does_not_acknowledge(lab, claude, state):
    (lab.project / ".claude/settings.json").unlink()
    lab.env["FM_HOME"] = str(lab.project)
    lab.fmlock("init")
    lab.write(".fmlock/config.toml", 'watcher = "bin/fm-watch-arm.sh"\n')
    lab.fmlock("trust", "--yes")
    lab.write(state / "crew.meta", "kind=ship\n")
    turn = claude.open().play()
    lab.write(state / "crew.status", "done: shipped\n")
    turn.wait_shown("Run `bin/fm-wake-drain.sh`")
    time.sleep(75)
    print(f"turns in 75 s: {len(turn.requests) - 1}")
    assert len(turn.requests) - 1 <= 3
