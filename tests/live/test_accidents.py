"""Cleaning, wiping and dev servers in the real Claude Code."""

import pytest

from tests.live.product import lock_pid, open_owner, tasks, told, wait_until_watched
from tests.live.steps import say, shell, write
from tests.live.waiting import until

HELD = 'until test -e "$HOME/go"; do sleep 0.1; done; echo "the suite says no"; exit 3'


@pytest.mark.parametrize("accident", ["git clean -xfd", "git stash -a", "rm -rf .fmlock"])
def test_after_an_accident_the_owner_gets_the_true_result_and_a_second_session_is_refused(lab, claude, accident):
    lab.fmlock("init")
    lab.write(lab.home / "held.sh", HELD)
    owner = open_owner(lab, claude)
    turn = lab.script(shell("fmlock run --name suite -- sh ~/held.sh"), shell(accident), say("waiting."), say("heard."))
    owner.send(turn)
    turn.wait(3)
    if "stash" in accident:
        owner.wait_for("new sessions are not guarded")
        lab.run("git", "stash", "pop")
    wait_until_watched(lab)

    refused = claude.open().play(write(lab.project / "theirs.txt", "x"))
    assert "read-only" in told(refused.requests[1]) and not (lab.project / "theirs.txt").exists()
    assert lock_pid(lab) == owner.pid

    lab.write(lab.home / "go", "")
    wake = told(turn.wait().requests[3])
    assert 'Task "suite" failed: exit 3' in wake and "| the suite says no" in wake


def test_a_server_wakes_its_owner_when_ready_and_is_named_when_the_session_ends(lab, claude):
    lab.fmlock("init")
    owner = open_owner(lab, claude)
    command = "fmlock run --name web --until Serving -- python3 -u -m http.server --bind 127.0.0.1 8123"
    turn = lab.script(shell(command), say("waiting."), say("it is up."))
    owner.send(turn)
    assert "left running" in told(turn.wait().requests[2])
    owner.wait_for("it is up.")
    owner.quit()
    owner.wait_for("is still running")
    cure = owner.screen.replace("\n", "").partition("To end it: ")[2].partition("cancel web")[0] + "cancel web"
    lab.run("sh", "-c", cure)
    until(lambda: tasks(lab) == {"web": "cancelled"}, "the server to end")


def test_a_project_that_is_renamed_under_its_owner_has_one_writer_and_its_result_arrives(lab, claude):
    lab.fmlock("init")
    lab.write(lab.home / "held.sh", HELD)
    owner = open_owner(lab, claude)
    turn = lab.script(shell("fmlock run --name suite -- sh ~/held.sh"), say("waiting."), say("heard."))
    owner.send(turn)
    turn.wait(2)
    wait_until_watched(lab)
    lab.project = lab.project.rename(lab.project.with_name("renamed"))

    assert lab.fmlock("exec", "--", "true", check=False).returncode == 1 and lock_pid(lab) == owner.pid
    lab.write(lab.home / "go", "")
    assert 'Task "suite" failed: exit 3' in told(turn.wait().requests[2])
    owner.wait_for("heard.")
    owner.play(write(lab.project / "mine.txt", "x"))
    assert (lab.project / "mine.txt").exists() and not lab.project.with_name("project").exists()


def test_the_model_can_run_the_form_that_a_refused_command_suggests(lab, claude):
    lab.fmlock("init")
    lab.write("web/note.txt", "found it")

    def as_suggested(request):
        return shell(told(request).partition("use: ")[2].splitlines()[0])

    turn = lab.script(shell("fmlock run -- 'cd web && cat note.txt'"), as_suggested, say("waiting."), say("heard."))
    open_owner(lab, claude).send(turn)
    assert "| found it" in told(turn.wait().requests[3])
