"""fmlock inside Claude Code's real Bash sandbox, where no process of the session can be seen."""

import os
import signal

import pytest

from tests.live.product import json_in, names_pid, open_owner, status, tasks, told, wait_until_at_rest
from tests.live.steps import say, shell
from tests.live.waiting import until

QUESTIONS = (shell("fmlock check; echo exit=$?"), shell("fmlock status --json"), shell("fmlock whoami --json"))


@pytest.fixture
def owner(lab, claude):
    claude.sandbox()
    lab.fmlock("init")
    return open_owner(lab, claude)


def answers(claude, session, turn):
    """What `check` and `status` said, once `whoami` has shown that they ran in this session's sandbox."""
    identity = json_in(turn.results[2])
    (listed,) = [each for each in claude.agents() if each["pid"] == session.pid]
    assert (identity["sandboxed"], identity["anchor_pid"]) == (True, None)
    assert (identity["session"], identity["declared_pid"]) == (listed["sessionId"], session.pid)
    return turn.results[0], json_in(turn.results[1])


def test_the_owner_and_a_reader_get_true_answers(lab, claude, owner):
    reader = claude.open()
    for session, exit_status in (owner, 0), (reader, 1):
        check, seen = answers(claude, session, session.play(*QUESTIONS))
        assert f"exit={exit_status}" in check
        assert names_pid(check, owner.pid)
        assert (seen["state"], seen["mine"]) == ("held", session is owner)
        assert (seen["owner"]["pid"], seen["owner"]["liveness"]) == (owner.pid, "alive")


@pytest.mark.parametrize("state", ["free", "stale"])
def test_a_lock_without_a_live_owner_is_seen_as_such(lab, claude, owner, state):
    def lose_the_owner(_request):
        """In the middle of the reader's turn, since its prompt would take a free home."""
        os.kill(owner.pid, signal.SIGTERM if state == "free" else signal.SIGKILL)
        until(lambda: status(lab)["state"] == state, f"the lock to be {state}")
        return QUESTIONS[0]

    reader = claude.open()
    check, seen = answers(claude, reader, reader.play(lose_the_owner, *QUESTIONS[1:]))
    assert "exit=3" in check  # With no owner to compare it with, a hidden session stays unidentified.
    assert "nobody owns" in check
    assert (seen["state"], seen["mine"]) == (state, False)


def test_run_says_why_it_cannot_detach_and_starts_nothing(lab, owner):
    turn = owner.play(shell("fmlock run -- touch ran; echo exit=$?"))
    assert "sandbox" in turn.results[0]
    assert "fmlock run --foreground" in turn.results[0]
    assert "exit=2" in turn.results[0]
    assert tasks(lab) == {}
    assert not (lab.project / "ran").exists()


def test_the_foreground_form_stays_in_the_sandbox_and_its_result_is_heard_once(lab, owner):
    lab.write("job.sh", 'readlink /proc/self/ns/pid >ns; touch "$HOME/escaped"; until test -e go; do sleep 0.1; done')
    job = shell("fmlock run --foreground --name job -- sh job.sh", run_in_background=True)
    running = shell("until test -s ns; do sleep 0.1; done; fmlock tasks --json")
    turn = lab.script(job, running, say("waiting."), say("heard."))
    owner.send(turn)
    owner.wait_for("waiting.")
    until(lambda: "turn-end" in status(lab)["hooks"], "the turn to end")
    # Each call has a sandbox of its own, so this was seen from a second one.
    assert json_in(turn.results[1])["state"] == tasks(lab)["job"] == "running"
    assert len(lab.model.requests) == 3

    lab.write("go", "")
    assert "exit code 0" in told(turn.wait().requests[3])
    owner.wait_for("heard.")
    wait_until_at_rest(lab)
    owner.wait_idle()
    assert "fmlock wake" not in owner.play().shown
    assert len(lab.model.requests) == 5
    assert tasks(lab) == {"job": "done"}
    assert (lab.project / "ns").read_text().strip() != os.readlink("/proc/self/ns/pid")
    assert not (lab.home / "escaped").exists()
