"""`fmlock worktree` and `fmlock land` in a sandbox, as a task, and for a session that starts in the worktree."""

import re
import shlex
import threading

import pytest

from tests.live import agents
from tests.live.agents import OWNS, READS
from tests.live.product import lock_pid, names_pid, open_owner, told
from tests.live.steps import call, shell, slow, write
from tests.live.test_each_agent import headless

COMMIT = "git add search.py && git commit -qm 'Add search'"


def worktree(lab):
    return lab.project.with_name("project.worktrees") / "search"


def run_as_asked(lab, result):
    """As the user, in another terminal and another folder."""
    asked = re.search(r"(?i)ask the user to run: (.*)", result)
    assert asked, result
    return lab.run(*shlex.split(asked[1]), cwd=lab.home)


def consent(session, question):
    session.wait_for(question)
    session.press_until("Enter", lambda: not session.shows(question), "the question to close")


def has_landed(lab):
    return (lab.project / "search.py").exists() and lab.run("git", "status", "--porcelain").stdout == ""


def test_a_sandboxed_claude_commits_and_names_the_commands_that_its_user_must_run(lab, claude):
    claude.sandbox()
    lab.fmlock("init")
    owner, session = open_owner(lab, claude), claude.open()
    owner.play()
    run_as_asked(lab, session.play(shell("fmlock worktree search")).results[0])
    enter, edit = call("EnterWorktree", path=str(worktree(lab))), write(worktree(lab) / "search.py", "x\n")
    session.send(turn := lab.script(enter, edit, shell(COMMIT), shell("fmlock land")))
    consent(session, "Do you want to proceed")
    turn.wait()
    run_as_asked(lab, turn.results[3])
    assert has_landed(lab) and lock_pid(lab) == owner.pid


def test_a_sandboxed_codex_lands_with_its_users_consent(lab, codex):
    lab.fmlock("init", "--agent=codex", "--yes")
    session, there = codex.open("--no-daemon"), {"workdir": str(worktree(lab))}
    run_as_asked(lab, session.play(shell("fmlock worktree search")).results[0])
    outside = {"sandbox_permissions": "require_escalated", "justification": "May I land this?"}
    turn = lab.script(
        shell("fmlock worktree search"),
        write(worktree(lab) / "search.py", "x\n"),
        shell(COMMIT, **there),
        shell(f"{COMMIT} && fmlock land", **there, **outside),
    )
    session.send(turn)
    session.wait_for(question := "Would you like to run")
    assert outside["sandbox_permissions"] in turn.results[0] and "Read-only" in turn.results[2] and not has_landed(lab)
    consent(session, question)
    assert "Landed search on main" in turn.wait().results[3] and has_landed(lab)


def test_a_sandboxed_codex_is_told_how_to_land_the_worktree_that_it_asked_for(lab, codex):
    agents.set_up(lab, codex)
    session = codex.open("--no-daemon")
    outside = {"sandbox_permissions": "require_escalated", "justification": "May I make a worktree?"}
    turn = lab.script(shell("fmlock worktree search", **outside), shell("fmlock land search"))
    session.send(turn)
    consent(session, "Would you like to run")
    assert "Run it outside the sandbox" in turn.wait().results[1]


def test_a_landing_that_gave_up_on_a_working_owner_goes_on_as_a_task_and_wakes_the_session(lab, claude, pi):
    agents.set_up(lab, claude, pi)
    owner, session = open_owner(lab, claude), pi.open()
    owner.send(busy := lab.script(slow(shell("true"), go_on := threading.Event())))
    busy.wait(1)
    turn = session.play(
        shell("fmlock worktree search"),
        write(worktree(lab) / "search.py", "x\n"),
        shell(f"cd {worktree(lab)} && {COMMIT} && fmlock land --wait 0"),
        lambda request: shell(re.search(r"end your turn: (.*)", told(request))[1]),
    )
    assert "working" in turn.results[2] and not has_landed(lab)
    go_on.set()
    assert "Landed search on main" in told(turn.wait_shown("Landed")) and has_landed(lab)
    owner.wait_idle()
    assert "search landed on main" in owner.play().shown


@pytest.mark.parametrize("agent", ["codex", "copilot", "gemini", "opencode", "pi"], indirect=True)
def test_a_session_that_starts_in_a_new_worktree_is_guarded_by_the_projects_hooks(lab, agent):
    agents.set_up(lab, agent)
    owner = agents.another_owner(lab)
    lab.fmlock("worktree", "search")
    if trusted := {"gemini": ("trustedFolders.json", "TRUST_FOLDER"), "pi": ("trust.json", True)}.get(agent.name):
        lab.write(agent.config / trusted[0], {str(worktree(lab)): trusted[1]})
    turn = headless(agent, shell(f"touch {lab.project}/x"), shell("touch search.py"), cwd=worktree(lab))
    assert f"{OWNS} {worktree(lab)}" in turn.requests[0].shown
    assert READS in turn.results[0] and names_pid(turn.results[0], owner.pid) and not (lab.project / "x").exists()
    assert lab.run("git", "status", "--porcelain", cwd=worktree(lab)).stdout == "?? search.py\n"
