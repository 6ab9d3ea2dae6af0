"""What Codex, Copilot CLI, Gemini CLI, OpenCode and pi all do. Each one's own file has the rest."""

import json

import pytest

from fmlock.core.registration import LAUNCHER
from tests.live import agents
from tests.live.agents import CHECK, OWNS, READS, RESULT, START_TASK
from tests.live.drivers.codex import UNREVIEWED_HOOKS
from tests.live.pins import PINS
from tests.live.product import journal, json_in, lock_pid, names_pid, remove_installation, status, tasks, told
from tests.live.steps import api_error, call, say, shell, write
from tests.live.waiting import until

REGISTRATIONS = {
    "codex": ".codex/hooks.json",
    "copilot": ".github/hooks/fmlock.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/fmlock.js",
    "pi": ".pi/extensions/fmlock.js",
}
every_agent = pytest.mark.parametrize("agent", REGISTRATIONS, indirect=True)
wakeable = pytest.mark.parametrize("agent", ["codex", "opencode", "pi"], indirect=True)


def headless(agent, *steps, **options):
    return agent.play(*steps, args=[UNREVIEWED_HOOKS, *agents.UNSANDBOXED] if agent.name == "codex" else [], **options)


def change_registration(lab, agent, old, new):
    path = lab.project / REGISTRATIONS[agent.name]
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@every_agent
def test_a_headless_run_owns_the_home_and_is_not_held_for_its_task(lab, agent):
    agents.set_up(lab, agent)
    turn = headless(agent, CHECK, write(lab.project / "a.txt", "x\n"), START_TASK)
    assert OWNS in turn.requests[0].shown
    assert "check=0." in turn.results[0]
    assert len(lab.model.requests) == 4
    assert lab.run("git", "status", "--porcelain").stdout == "?? a.txt\n"
    assert tasks(lab) == {"build": "running"}
    assert agents.versions_seen(lab) == [f"{agent.name}-{PINS[agent.name].version}"]

    agents.finish_task(lab)
    until(lambda: tasks(lab) == {"build": "failed"}, "the task to end")
    assert RESULT in headless(agent).shown
    assert status(lab)["wakes_waiting"] == 0


@every_agent
def test_a_reader_reads_cannot_write_and_inherits_the_home(lab, agent):
    agents.set_up(lab, agent)
    lab.write("notes.txt", "legible\n")
    owner, session = agents.another_owner(lab), agent.open()
    turn = session.play(write(lab.project / "a.txt", "x\n"), shell("echo x > b.txt"), shell("cat notes.txt"))
    assert READS in turn.requests[0].shown
    assert [READS in result and names_pid(result, owner.pid) for result in turn.results] == [True, True, False]
    assert "legible" in turn.results[2]
    assert sorted(path.name for path in lab.project.glob("*.txt")) == ["notes.txt"]

    owner.press("Enter")
    until(lambda: owner.exited, "the owner to end")
    turn = session.play(write(lab.project / "a.txt", "x\n"))
    assert OWNS in turn.requests[0].shown
    assert (lab.project / "a.txt").exists()


@every_agent
def test_without_the_program_a_write_is_denied_until_the_model_repairs_it(lab, agent):
    agents.set_up(lab, agent)
    remove_installation(lab)
    touches = [shell("touch b.txt")] * 2  # Gemini's first is held back, to show it the digest
    turn = headless(agent, write(lab.project / "a.txt", "x\n"), shell("fmlock init --repair"), *touches)
    assert "`fmlock init --repair`" in turn.results[0]
    assert [path.name for path in lab.project.glob("*.txt")] == ["b.txt"]
    assert len(lab.model.requests) == 5


@every_agent
def test_a_teams_hooks_let_a_colleague_without_fmlock_work_and_guard_one_with_it(lab, agent):
    lab.fmlock("init", "--team", f"--agent={agent.name}")
    agents.another_owner(lab)
    assert READS in headless(agent, write(lab.project / "a.txt", "x\n")).results[0]
    (lab.home / LAUNCHER).unlink()
    headless(agent, write(lab.project / "b.txt", "x\n"))
    assert [path.name for path in lab.project.glob("*.txt")] == ["b.txt"]


@pytest.mark.parametrize("agent", ["gemini", "opencode", "pi"], indirect=True)
def test_a_new_conversation_keeps_the_tenure_and_quitting_ends_it(lab, agent):
    agents.set_up(lab, agent)
    session = agent.open()
    session.play()
    owner = lock_pid(lab)
    session.send("/clear" if agent.name == "gemini" else "/new")
    until(lambda: not session.shows("finished-1"), "the screen to clear")
    turn = session.play(CHECK)
    assert OWNS in turn.requests[0].shown and "check=0." in turn.results[0]
    session.quit()
    until(lambda: lock_pid(lab) is None, "the home to be released")
    assert journal(lab) == [("acquired", owner), ("re-keyed", owner), ("released", owner)]


@wakeable
def test_a_task_wakes_the_idle_owner_once(lab, agent):
    agents.set_up(lab, agent)
    session = agents.open_unsandboxed(agent)
    turn = session.play(START_TASK)
    agents.wait_for_watcher(lab)
    assert len(turn.requests) == 2
    agents.finish_task(lab)
    assert told(turn.wait_shown(RESULT)).count(RESULT) == 1
    agents.wait_for_delivery(lab)
    session.wait_idle()
    assert session.play().shown.count(RESULT) == 1
    assert len(turn.requests) == 3


@wakeable
def test_a_wake_whose_turn_dies_comes_again_at_the_next_prompt(lab, agent):
    agents.set_up(lab, agent)
    session = agents.open_unsandboxed(agent)
    turn = lab.script(START_TASK, say("waiting"), api_error())
    session.send(turn)
    agents.wait_for_watcher(lab)
    agents.finish_task(lab)
    session.wait_for("scripted API error")
    session.wait_idle()
    assert session.play().shown.count(RESULT) == 2
    agents.wait_for_delivery(lab)


@wakeable
def test_the_guard_blocks_three_times_and_lets_go(lab, agent):
    agents.set_up(lab, agent)
    if agent.name == "codex":
        hooks = json.loads((lab.project / REGISTRATIONS["codex"]).read_text())
        del hooks["hooks"]["Stop"][0]["hooks"][0]
        lab.write(REGISTRATIONS["codex"], hooks)
    else:
        change_registration(lab, agent, '#run("auto-arm"', '#run("no-such-hook"')
    session, turn = agents.open_unsandboxed(agent), lab.script(START_TASK)
    session.send(turn)
    session.wait_for("SUPERVISION IS DOWN")
    session.wait_idle()
    assert ["TURN WOULD END BLIND" in told(request) for request in turn.requests] == [False] * 2 + [True] * 3


@every_agent
def test_the_registered_mcp_server_knows_its_session_for_the_owner(lab, agent):
    lab.fmlock("init", f"--agent={agent.name}", "--mcp")
    if agent.name == "codex":
        # Otherwise Codex sends its first request before a slow server has listed its tools.
        config = lab.project / ".codex/config.toml"
        config.write_text(config.read_text().replace("command =", "required = true\ncommand ="))
    assert json_in(headless(agent, call("status")).results[0])["mine"] is True
    assert lab.run("git", "status", "--porcelain").stdout == ""
