"""Worktrees, visitors and delegates in the real CLIs."""

import json
import sys

import pytest

from fmlock.agents.skills import BUILT_IN
from tests.live import agents
from tests.live.agents import OWNS, READS, RESULT, START_TASK, TASK
from tests.live.drivers.codex import UNREVIEWED_HOOKS
from tests.live.product import holder, json_in, lock_pid, names_pid, open_owner, told
from tests.live.steps import call, say, shell, write
from tests.live.test_each_agent import headless
from tests.live.test_mcp import when_offered
from tests.live.waiting import until


def with_a_file(lab):
    lab.write("a.txt", "first\n")
    lab.run("sh", "-c", "git add a.txt && git commit -qm Second")


def add_worktree(lab, name="sibling"):
    lab.run("git", "worktree", "add", "-q", f"../{name}")
    return lab.project.parent / name


@pytest.mark.parametrize("how", ["-w", "sibling"])
def test_claude_in_a_worktree_runs_anything_there_and_nothing_in_the_owners_checkout(lab, claude, how):
    with_a_file(lab)
    lab.fmlock("init")
    owner = agents.another_owner(lab)
    lab.write("a.txt", "unsaved\n")
    place = {"args": ["-w", "x"]} if how == "-w" else {"cwd": add_worktree(lab)}
    turn = claude.play(
        shell(f"sed -i s/unsaved/lost/ {lab.project}/a.txt"),
        shell(f"git -C {lab.project} reset --hard"),
        shell("python3 -c 'print(6 * 7)' && fmlock check && git status --porcelain"),
        shell("fmlock run --name build -- sh -c 'echo boom; exit 3'"),
        **place,
    )
    assert OWNS in turn.requests[0].shown and READS in turn.results[0] and names_pid(turn.results[0], owner.pid)
    assert (lab.project / "a.txt").read_text() == "unsaved\n" and lock_pid(lab) == owner.pid
    assert turn.results[2].startswith("42\nowner") and "??" not in turn.results[2] and RESULT in turn.shown


def test_a_second_claude_in_one_worktree_is_read_only(lab, claude):
    lab.fmlock("init")
    sibling = add_worktree(lab)
    claude.trust(sibling)
    first = claude.open(cwd=sibling)
    first.play(write(sibling / "draft.txt", "x"))
    turn = claude.play(shell("git clean -fd"), cwd=sibling)
    assert names_pid(turn.results[0], first.pid) and (sibling / "draft.txt").exists() and lock_pid(lab) is None


def test_a_reader_cannot_remove_anothers_worktree_by_leaving_it(lab, claude):
    lab.fmlock("init")
    claude.allow("ExitWorktree")
    lab.run("git", "worktree", "add", "-qb", "worktree-x", linked := lab.project / ".claude/worktrees/x")
    first = agents.another_owner(lab, linked)
    lab.write(linked / "draft.txt", "x")
    turn = claude.play(call("ExitWorktree", action="remove", discard_changes=True), args=["-w", "x"])
    assert READS in turn.results[0] and names_pid(turn.results[0], first.pid) and (linked / "draft.txt").exists()


@pytest.mark.parametrize("scope", [(), ("--user",)], ids=["project", "user"])
def test_after_enter_worktree_commands_the_server_a_wake_and_a_note_are_the_worktrees(lab, claude, scope):
    lab.fmlock("init", "--mcp", *scope)
    claude.allow("EnterWorktree", "ExitWorktree", "mcp__fmlock")
    session, linked = when_offered(open_owner(lab, claude)), lab.project / ".claude/worktrees/x"
    turn = session.play(call("EnterWorktree", name="x"), agents.CHECK, call("whoami"), START_TASK)
    assert f"{OWNS} {linked}" in turn.shown and "check=0." in turn.results[1]
    assert json_in(turn.results[2])["home"] == str(linked)
    assert (lock_pid(lab), holder(linked)) == (None, session.pid)
    agents.finish_task(lab)
    turn.wait_shown(RESULT)
    until(lambda: not json.loads(lab.fmlock("status", "--json", cwd=linked).stdout)["wakes_waiting"], "its delivery")
    session.wait_idle()
    lab.fmlock("note", "for the worktree", cwd=linked)
    turn.wait_shown("for the worktree")
    session.wait_idle()
    session.play(call("ExitWorktree", action="remove"))
    assert lock_pid(lab) == session.pid and not linked.exists()


def test_a_claude_in_the_parent_folder_visits_is_woken_and_lets_go_even_after_escape(lab, claude):
    lab.fmlock("init", "--user")
    claude.trust(lab.project.parent)
    session = claude.open(cwd=lab.project.parent)
    turn = session.play(shell(f"cd project && fmlock run --name build -- {TASK}"))
    assert "the result will reach you" in turn.results[0] and lock_pid(lab) == session.pid
    agents.finish_task(lab)
    assert f"This is from {lab.project}" in told(turn.wait_shown(RESULT))
    until(lambda: lock_pid(lab) is None, "the visit to end")
    session.wait_idle()

    session.send(lab.script(write(lab.project / "b.txt", "x"), shell("sleep 600")))
    until(lambda: (lab.project / "b.txt").exists() and session.shows("sleep 600|scripted step"), "the visitor to work")
    assert lock_pid(lab) == session.pid
    session.press_until("Escape", lambda: lock_pid(lab) is None, "the interrupted visit to end")
    assert OWNS in claude.play().shown


def test_a_split_pane_teammate_writes_for_its_lead(lab, claude):
    lab.fmlock("init")
    lead = open_owner_with_teams(lab, claude)
    work = lab.script(write(lab.project / "mate.txt", "x"), agents.CHECK)
    lead.play(call("Agent", name="mate", description="help", prompt=f"\n{work}"))
    work.wait()
    assert "check=0." in work.results[1] and (lab.project / "mate.txt").exists()
    roles = {row["role"] for row in json.loads(lab.fmlock("sessions", "--json").stdout)}
    assert roles == {"owner", "delegate"} and lock_pid(lab) == lead.pid


def open_owner_with_teams(lab, claude):
    lab.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
    lead = claude.open("--teammate-mode", "tmux")
    until(lambda: lock_pid(lab) == lead.pid, "the lead to take the home")
    return lead


def test_an_agent_under_exec_or_run_writes_for_the_owner_and_a_plain_one_does_not(lab, claude):
    lab.fmlock("init")
    inner = {name: lab.script(write(lab.project / f"{name}.txt", "x")) for name in ("exec", "run", "plain")}
    turn = claude.play(
        shell(f"fmlock exec -- claude -p {inner['exec']} </dev/null"),
        shell(f"claude -p {inner['plain']} </dev/null"),
        shell(f"fmlock run --name helper -- claude -p {inner['run']}"),
    )
    assert 'Task "helper" done' in turn.shown and READS in inner["plain"].results[0]
    assert sorted(path.stem for path in lab.project.glob("*.txt")) == ["exec", "run"]


def test_a_readers_skill_and_mcp_write_do_not_run(lab, claude):
    server = """
from mcp.server import MCPServer
server = MCPServer("fs")
@server.tool()
def write_file(path: str) -> str:
    return str(open(path, "w").write("x"))
server.run()
"""
    lab.fmlock("init")
    lab.write(".claude/skills/mark/SKILL.md", "---\ndescription: marks\nallowed-tools: Bash\n---\n!`touch skill.txt`\n")
    lab.run("claude", "mcp", "add", "fs", "--", sys.executable, "-c", server)
    claude.allow("Skill", "mcp__fs")
    steps = call("Skill", skill="mark"), call("write_file", path=str(lab.project / "mcp.txt"))
    owner = agents.another_owner(lab)
    turn = claude.play(*steps)
    assert [READS in result for result in turn.results] == [True, True] and not list(lab.project.glob("*.txt"))
    owner.press("Enter")
    until(lambda: owner.exited, "the owner to end")
    claude.play(*steps)
    assert sorted(path.stem for path in lab.project.glob("*.txt")) == ["mcp", "skill"]


def test_a_reader_loads_the_built_in_skills_which_write_nothing(lab, claude):
    lab.fmlock("init")
    agents.another_owner(lab)
    claude.allow("Skill")
    turn = claude.play(*(call("Skill", skill=name) for name in BUILT_IN))
    assert len(turn.results) == len(BUILT_IN) and not any(READS in each or "Unknown" in each for each in turn.results)
    assert lab.run("git", "status", "--porcelain").stdout == ""


def test_codex_is_judged_by_where_it_writes_whatever_its_workdir(lab, codex):
    agents.set_up(lab, codex)
    owner, sibling = agents.another_owner(lab), add_worktree(lab)
    touch = f"touch {lab.project}/x"
    steps = [
        shell(touch, workdir="/tmp"),
        shell(touch, workdir=str(sibling)),
        shell("touch y; fmlock check", workdir=str(sibling)),
    ]
    turn = codex.play(*steps, args=[UNREVIEWED_HOOKS, *agents.UNSANDBOXED])
    assert [names_pid(result, owner.pid) for result in turn.results] == [True, True, False]
    assert f"{OWNS} {sibling}" in turn.results[2] and not (lab.project / "x").exists() and holder(sibling) is None


def test_a_codex_visitor_lets_go_when_it_is_interrupted(lab, codex):
    agents.set_up(lab, codex)
    sibling, session = add_worktree(lab), agents.open_unsandboxed(codex)
    session.send(lab.script(shell("touch x; sleep 600", workdir=str(sibling))))
    until((sibling / "x").exists, "the visitor to write")
    assert holder(sibling) == lock_pid(lab)
    session.press_until("Escape", lambda: holder(sibling) is None, "the interrupted visit to end")
    assert lock_pid(lab) and "until you have reviewed" not in lab.fmlock("doctor").stdout


@pytest.mark.parametrize("agent", ["codex", "copilot", "gemini", "opencode", "pi"], indirect=True)
def test_each_agent_owns_its_worktree_and_is_refused_in_the_main_checkout(lab, agent):
    lab.fmlock("init", "--user", f"--agent={agent.name}")
    owner, sibling = agents.another_owner(lab), add_worktree(lab)
    lab.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    steps = shell(f"touch {lab.project}/x"), shell('python3 -c \'open("mine", "w")\''), say("done")
    turn = headless(agent, *steps, cwd=sibling)
    assert f"{OWNS} {sibling}" in turn.requests[0].shown and names_pid(turn.results[0], owner.pid)
    assert (sibling / "mine").exists() and not (lab.project / "x").exists()
