"""Codex: its shared daemon, its review of hooks, its sandbox, and against Claude Code."""

import json
import tomllib

import psutil
import pytest

from tests.live import agents
from tests.live.agents import CHECK, OWNS, READS, RESULT, START_TASK
from tests.live.drivers.codex import REVIEW_DIALOG, UNREVIEWED_HOOKS
from tests.live.product import journal, json_in, lock_pid, names_pid, open_owner, tasks
from tests.live.steps import shell, write
from tests.live.waiting import until

LOOK = (CHECK, shell("fmlock status --json"), shell("fmlock whoami"))


def daemon_pid():
    (daemon,) = [
        each for each in psutil.process_iter(["cmdline"]) if "--managed-daemon" in (each.info["cmdline"] or ())
    ]
    return daemon.pid


def advice(lab, *options):
    return [
        each["message"]
        for each in json.loads(lab.fmlock("init", "--agent=codex", "--json", *options).stdout)["findings"]
        if "is not guarded" not in each["message"]
    ]


@pytest.mark.parametrize("options", [(), ("--user",)], ids=["project", "user"])
def test_init_asks_for_the_review_until_it_is_done(lab, codex, options):
    assert "reviewed" in advice(lab, *options)[0]
    assert OWNS not in codex.play().shown
    assert codex.open("--no-daemon").dialogs == [REVIEW_DIALOG]
    assert advice(lab, *options) == []
    assert OWNS in codex.play().shown


@pytest.mark.parametrize("marked", [False, True], ids=["plain", "first release"])
def test_what_codex_adds_to_its_config_outlives_init_and_uninstall(lab, codex, marked):
    before = codex.config.read_text()
    advice(lab, "--user", "--mcp")
    if marked:
        ours = codex.config.read_text().removeprefix(before)
        codex.config.write_text(f"{before}# >>> fmlock: MCP server\n{ours}# <<< fmlock: MCP server\n")
    session = codex.open("--no-daemon")
    assert session.dialogs == [REVIEW_DIALOG]
    session.quit()
    codex.cli("mcp", "add", "mine", "--", "true")
    written = codex.config.read_text()
    expected = tomllib.loads(written)
    assert expected["hooks"]["state"] and set(expected["mcp_servers"]) == {"fmlock", "mine"}

    assert advice(lab, "--user", "--mcp") == []
    assert codex.config.read_text().splitlines() == [x for x in written.splitlines() if "fmlock: MCP server" not in x]
    assert OWNS in codex.play().shown  # the hooks are still trusted
    codex.config.write_text(written)
    lab.fmlock("init", "--user", "--uninstall")
    del expected["mcp_servers"]["fmlock"]
    assert tomllib.loads(codex.config.read_text()) == expected
    assert [each["name"] for each in json.loads(codex.cli("mcp", "list", "--json").stdout)] == ["mine"]


def test_two_terminals_on_the_daemon_exclude_each_other_and_hand_on(lab, codex):
    agents.set_up(lab, codex)
    first, second = codex.open(), codex.open()
    mine = first.play(write(lab.project / "first.txt", "x\n"), *LOOK)
    other = second.play(write(lab.project / "second.txt", "x\n"), *LOOK)
    daemon = daemon_pid()
    assert lock_pid(lab) == daemon
    assert [path.name for path in lab.project.glob("*.txt")] == ["first.txt"]
    assert READS in other.results[0]
    assert "check=0." in mine.results[1] and "check=1." in other.results[1]
    assert (json_in(mine.results[2])["mine"], json_in(other.results[2])["mine"]) == (True, False)
    owner = json_in(mine.results[2])["owner"]["session"]
    assert "sandbox" in mine.results[3] and owner in mine.results[3]
    assert "sandbox" in other.results[3] and f"session {owner}," not in other.results[3]

    first.quit()
    until(lambda: lock_pid(lab) is None, "Codex to end the closed session", timeout=180)
    assert OWNS in second.play(write(lab.project / "second.txt", "x\n")).shown
    assert (lab.project / "second.txt").exists()
    assert daemon_pid() == daemon


def test_a_new_conversation_on_the_daemon_gets_the_home_when_the_old_one_ends(lab, codex):
    agents.set_up(lab, codex)
    session = codex.open()
    session.play()
    session.send("/new")
    question = "Where should the new conversation run"
    session.wait_for(question)
    session.press_until("Enter", lambda: not session.shows(question), "the question to close")
    until(lambda: lock_pid(lab) is None, "Codex to end the old session", timeout=150)
    assert "check=0." in session.play(CHECK).results[0]


def test_a_linked_worktree_needs_the_main_ones_hooks_and_is_then_a_home_of_its_own(lab, codex):
    linked = lab.home / "linked"
    lab.run("git", "worktree", "add", "-q", linked)
    assert "linked worktree" in advice(lab, linked)[0]
    assert OWNS not in codex.play(args=[UNREVIEWED_HOOKS], cwd=linked).shown
    agents.set_up(lab, codex)
    assert "linked worktree" not in advice(lab, linked)[0]
    assert f"{OWNS} {linked}" in codex.play(args=[UNREVIEWED_HOOKS], cwd=linked).shown


def test_a_restarted_daemon_does_not_lock_its_session_out(lab, codex):
    agents.set_up(lab, codex)
    session = codex.open()
    session.play()
    before = lock_pid(lab)
    codex.cli("app-server", "daemon", "restart")
    daemon = psutil.Process(daemon_pid())
    until(lambda: any("thread-writer-locks" in each.path for each in daemon.open_files()), "the terminal to rejoin")
    turn = session.play(CHECK, write(lab.project / "a.txt", "x\n"))
    assert "check=0." in turn.results[0] and (lab.project / "a.txt").exists()
    assert lock_pid(lab) == daemon_pid() != before


def test_without_the_daemon_a_task_wakes_and_quitting_releases(lab, codex):
    agents.set_up(lab, codex)
    session = agents.open_unsandboxed(codex, "--no-daemon")
    turn, owner = session.play(START_TASK), lock_pid(lab)
    agents.wait_for_watcher(lab)
    agents.finish_task(lab)
    turn.wait_shown(RESULT)
    agents.wait_for_delivery(lab)
    session.quit()
    assert journal(lab) == [("acquired", owner), ("released", owner)]


def test_in_the_sandbox_run_refuses_and_the_foreground_form_wakes(lab, codex):
    agents.set_up(lab, codex)
    foreground = shell(f"fmlock run --foreground --name build -- {agents.TASK}", yield_time_ms=1000)
    started = shell("until fmlock tasks | grep running; do sleep 0.2; done")
    turn = codex.open().play(START_TASK, foreground, started)
    assert "sandbox" in turn.results[0] and "--foreground" in turn.results[0]
    assert tasks(lab) == {"build": "running"}
    agents.wait_for_watcher(lab)
    agents.finish_task(lab)
    turn.wait_shown(RESULT)


def test_codex_cannot_write_where_claude_owns(lab, claude, codex):
    agents.set_up(lab, claude, codex)
    owner = open_owner(lab, claude)
    owner.play()
    turn = codex.play(write("a.txt", "x\n"), CHECK, args=[UNREVIEWED_HOOKS])
    assert READS in turn.results[0] and names_pid(turn.results[0], owner.pid)
    assert "check=1." in turn.results[1]
    assert not (lab.project / "a.txt").exists()


def test_claude_cannot_write_where_codex_owns(lab, claude, codex):
    agents.set_up(lab, claude, codex)
    codex.open("--no-daemon").play()
    turn = claude.play(write(lab.project / "a.txt", "x\n"))
    assert "Owner: codex" in turn.results[0] and names_pid(turn.results[0], lock_pid(lab))
    assert not (lab.project / "a.txt").exists()
