"""The lock, the gate and takeover in the real Claude Code, set up by `fmlock init`."""

import os
import re
import signal

import psutil
import pytest

from tests.live.product import (
    MOVES,
    change_claude_hook,
    journal,
    json_in,
    lock_pid,
    move_to_background,
    names_pid,
    open_owner,
    status,
    told,
)
from tests.live.steps import call, shell, write
from tests.live.waiting import until

OWNS, READ_ONLY = "fmlock: this session owns", "fmlock: this session is read-only"
WHOAMI = shell("fmlock whoami --json")


@pytest.fixture
def owner(lab, claude):
    lab.fmlock("init")
    return open_owner(lab, claude)


def assert_writes(lab, session, name):
    turn = session.play(write(lab.project / name, "written"))
    assert (lab.project / name).exists(), turn.results
    return turn


def assert_denied(lab, turn, name, owner_pid):
    assert not (lab.project / name).exists()
    assert READ_ONLY in turn.results[0]
    assert names_pid(turn.results[0], owner_pid)


def assert_cannot_write(lab, session, name, owner_pid):
    turn = session.play(write(lab.project / name, "written"))
    assert_denied(lab, turn, name, owner_pid)
    return turn


def listed(claude, wanted):
    """Claude's own record of the one live session that `wanted` picks."""
    (session,) = until(lambda: [each for each in claude.agents() if wanted(each)], "Claude to list the session")
    return session


def test_the_first_session_owns_and_the_second_is_told_and_cannot_edit(lab, claude, owner):
    reader = claude.open()
    assert OWNS in assert_writes(lab, owner, "by-owner").shown

    reader.wait_for(READ_ONLY)
    assert names_pid(reader.screen, owner.pid)
    briefing = told(assert_cannot_write(lab, reader, "by-reader", owner.pid).requests[0])
    assert briefing.count(READ_ONLY) == 1
    assert names_pid(briefing, owner.pid)
    assert OWNS not in briefing

    path, outside = str(lab.project / "by-owner"), lab.home / "outside"
    edit = call("Edit", file_path=path, old_string="written", new_string="edited")
    turn = reader.play(call("Read", file_path=path), edit, write(outside, "free"))
    assert "written" in turn.results[0]
    assert READ_ONLY in turn.results[1]
    assert (lab.project / "by-owner").read_text() == "written"
    assert outside.read_text() == "free"

    assert READ_ONLY not in owner.screen
    assert journal(lab) == [("acquired", owner.pid)]
    assert lab.run("git", "status", "--porcelain").stdout == "?? by-owner\n"


def test_clear_keeps_the_tenure_under_the_new_id(lab, claude, owner):
    reader = claude.open()
    assert_writes(lab, owner, "before")
    before = status(lab)["owner"]
    owner.send("/clear")
    until(lambda: status(lab)["owner"]["session"] != before["session"], "the lock to take the new id")

    assert_cannot_write(lab, reader, "by-reader", owner.pid)
    turn = assert_writes(lab, owner, "after")
    assert len(turn.requests[0].prompts()) == 1, "the conversation was not cleared"
    assert turn.shown.count(OWNS) == 1
    after = status(lab)["owner"]
    assert after["session"] == listed(claude, lambda each: each["pid"] == owner.pid)["sessionId"]
    assert after["generation"] == before["generation"]
    assert journal(lab) == [("acquired", owner.pid), ("re-keyed", owner.pid)]


def test_a_second_resume_of_the_owners_id_is_a_reader_and_its_exit_releases_nothing(lab, claude, owner):
    assert_writes(lab, owner, "before")
    session = status(lab)["owner"]["session"]

    copy = claude.play(write(lab.project / "by-copy", "x"), WHOAMI, args=["--resume", session])
    identity = json_in(copy.results[1])
    assert identity["session"] == session
    assert identity["anchor_pid"] != owner.pid
    assert_denied(lab, copy, "by-copy", owner.pid)

    assert status(lab)["hooks"]["session-end"] == "not the owner's process"
    assert lock_pid(lab) == owner.pid
    assert_writes(lab, owner, "after")
    assert journal(lab) == [("acquired", owner.pid)]


def test_the_home_passes_on_when_its_owner_exits_and_when_it_is_killed(lab, claude, owner):
    second = claude.open()
    assert_cannot_write(lab, second, "by-second", owner.pid)
    owner.quit()
    assert lock_pid(lab) is None
    assert OWNS in told(assert_writes(lab, second, "by-second").requests[0])
    second.wait_for("fmlock: this session now owns")

    third = claude.open()
    assert_cannot_write(lab, third, "by-third", second.pid)
    os.kill(second.pid, signal.SIGKILL)
    until(lambda: status(lab)["state"] == "stale", "the killed owner's lock to go stale")
    assert_writes(lab, third, "by-third")
    acquired = [("acquired", session.pid) for session in (owner, second, third)]
    assert journal(lab) == [acquired[0], ("released", owner.pid), *acquired[1:]]


@pytest.mark.parametrize("move", MOVES)
def test_a_conversation_moved_to_the_background_keeps_the_home(lab, claude, owner, move):
    reader = claude.open()
    assert_writes(lab, owner, "before")
    move_to_background(lab, owner, move)
    moved = listed(claude, lambda each: each.get("pid") == lock_pid(lab))
    assert moved["kind"] != "interactive"
    assert owner.exited == (move == "/background")

    assert_cannot_write(lab, reader, "by-reader", moved["pid"])
    turn = assert_writes(lab, claude.open("attach", moved["sessionId"][:8]), "after")
    assert len(turn.requests[0].prompts()) == 2, "this is not the conversation that was moved"
    assert [pid for event, pid in journal(lab) if event == "acquired"] == [owner.pid, moved["pid"]]


def test_agent_views_spare_session_does_not_take_the_home(lab, claude):
    lab.fmlock("init")
    claude.launch("agents")
    until(lambda: "session-start" in status(lab)["hooks"], "the spare session to start")
    assert "spare" in status(lab)["hooks"]["session-start"]
    assert lock_pid(lab) is None

    session = claude.open()
    assert_writes(lab, session, "by-session")
    assert journal(lab) == [("acquired", session.pid)]


def test_a_claude_nested_in_the_owners_shell_is_a_reader(lab, owner):
    nested = lab.script(write(lab.project / "by-nested", "x"), WHOAMI)
    owner.play(shell(f"claude -p {nested} </dev/null"), write(lab.project / "by-owner", "x"))

    identity = json_in(nested.results[1])
    assert identity["anchor_pid"] != owner.pid
    assert owner.pid in [each["pid"] for each in identity["ancestry"]]
    assert_denied(lab, nested, "by-nested", owner.pid)
    assert (lab.project / "by-owner").exists()
    assert journal(lab) == [("acquired", owner.pid)]


def report_pids(mode, planted, identity):
    chain = [each["pid"] for each in identity["ancestry"] if each["harness"]]
    print(f"{mode}: planted {planted}, recorded {identity['anchor_pid']}, ", end="")
    print(f"the outermost walk gives {identity['outermost_pid']}, chain {chain}")


def test_a_planted_pid_is_replaced_in_print_mode(lab, claude):
    lab.fmlock("init")
    planted = os.getpid()  # alive, and an ancestor
    look = shell(r"echo $PPID; tr '\0' '\n' </proc/$PPID/environ | grep ^CLAUDE_PID=; cat .fmlock/state/.lock")
    turn = claude.play(look, WHOAMI, env={"CLAUDE_PID": str(planted)})

    session, inherited, locked = turn.results[0].split()
    identity = json_in(turn.results[1])
    report_pids("print", planted, identity)
    assert inherited == f"CLAUDE_PID={planted}"
    assert identity["declared_pid"] == identity["anchor_pid"] == int(locked) == int(session) != planted
    assert journal(lab) == [("acquired", int(session)), ("released", int(session))]


def test_a_planted_pid_is_replaced_in_the_background_where_the_outermost_walk_finds_the_shared_daemon(lab, claude):
    lab.fmlock("init")
    planted = os.getpid()

    def start(name):
        turn = lab.script(shell(f"touch {name}"), WHOAMI)
        short_id = claude.background(turn, env={"CLAUDE_PID": str(planted)})
        turn.wait()
        return turn, listed(claude, lambda each: each["sessionId"].startswith(short_id))["pid"]

    turn, session = start("by-first")
    identity = json_in(turn.results[1])
    report_pids("background", planted, identity)
    assert identity["outermost_pid"] != session, "the chain was a single hop, which proves nothing"
    assert psutil.Process(identity["outermost_pid"]).cmdline()[1:3] == ["daemon", "run"]
    assert identity["declared_pid"] == identity["anchor_pid"] == lock_pid(lab) == session != planted
    assert (lab.project / "by-first").exists()

    # The outermost walk would have made this one an owner too.
    turn, sibling = start("by-sibling")
    assert sibling != session
    assert json_in(turn.results[1])["outermost_pid"] == identity["outermost_pid"]
    assert_denied(lab, turn, "by-sibling", session)


@pytest.mark.parametrize("program", ["/bin/false", "/nowhere/python"], ids=["exits 1", "is missing"])
def test_a_crashing_pre_tool_hook_blocks_the_write(lab, claude, program):
    lab.fmlock("init")
    change_claude_hook(lab, "pre-tool", lambda hook: [hook | {"command": f"{program} hook pre-tool"}])
    turn = claude.play(write(lab.project / "new", "x"))
    assert OWNS in turn.shown
    assert "PreToolUse" in turn.results[0]
    assert not (lab.project / "new").exists()

    # The control: it is `onFailure` that blocks.
    change_claude_hook(lab, "pre-tool", lambda hook: [{key: hook[key] for key in hook.keys() - {"onFailure"}}])
    claude.play(write(lab.project / "new", "x"))
    assert (lab.project / "new").exists()


def test_user_hooks_cover_a_session_in_a_subfolder(lab, claude):
    folder = lab.write("sub/kept", "").parent
    lab.fmlock("init", "--user")
    assert not (lab.project / ".claude").exists()

    owner = open_owner(lab, claude, cwd=folder)
    assert_writes(lab, owner, "by-owner")
    for place in (folder, lab.project):
        assert_denied(lab, claude.play(write(lab.project / "by-reader", "x"), cwd=place), "by-reader", owner.pid)

    elsewhere = lab.write(lab.home / "elsewhere" / "kept", "").parent
    assert "fmlock:" not in claude.play(write(elsewhere / "new", "x"), cwd=elsewhere).shown
    assert sorted(path.name for path in elsewhere.iterdir()) == ["kept", "new"]


def test_user_and_project_hooks_together_act_once(lab, claude):
    lab.fmlock("init")
    lab.fmlock("init", "--user")
    lab.write(".fmlock/config.toml", '[[startup]]\nname = "count"\ncommand = ["sh", "-c", "echo ran >> ~/runs"]\n')
    lab.fmlock("trust", "--yes")
    owner = open_owner(lab, claude)

    turn = owner.play(shell("fmlock run -- sh -c 'until test -e ~/go; do sleep 0.1; done'"))
    lab.write(lab.home / "go", "")
    turn.wait_shown("fmlock wake")
    denied = claude.play(write(lab.project / "by-reader", "x"))
    assert_denied(lab, denied, "by-reader", owner.pid)
    assert told(denied.requests[0]).count(READ_ONLY) == denied.results[0].count(READ_ONLY) == 1

    owner.wait_idle()
    shown = owner.play().shown
    assert (shown.count(OWNS), shown.count("fmlock wake"), len(turn.requests)) == (1, 1, 3)
    assert (lab.home / "runs").read_text() == "ran\n"


def test_a_readers_git_checkout_is_denied_and_its_git_log_runs(lab, claude, owner):
    def branch():
        return lab.run("git", "branch", "--show-current").stdout.strip()

    lab.run("git", "branch", "other")
    turn = claude.open().play(shell("git checkout other"), shell("git log --format=subject=%s"))
    assert READ_ONLY in turn.results[0]
    assert names_pid(turn.results[0], owner.pid)
    assert "subject=Start" in turn.results[1]
    assert branch() == "main"

    owner.play(shell("git checkout other"))
    assert branch() == "other"


def test_after_a_takeover_the_old_owner_is_denied_and_the_new_one_writes(lab, claude, owner):
    reader = claude.open()
    assert_writes(lab, owner, "before")
    assert_cannot_write(lab, reader, "by-new", owner.pid)

    lab.fmlock("takeover", "--for", reader.pid, "--reason", "it looked stuck", "--yes")
    assert lock_pid(lab) == reader.pid
    assert "it looked stuck" in assert_cannot_write(lab, owner, "by-old", reader.pid).results[0]
    assert OWNS in told(assert_writes(lab, reader, "by-new").requests[0])

    owner.quit()
    assert journal(lab) == [("acquired", owner.pid), ("taken over", reader.pid)]


def test_a_reader_cannot_take_over_without_its_users_consent(lab, claude, owner):
    reader, turn = claude.open(), lab.script(shell("fmlock takeover --yes"), write(lab.project / "by-new", "x"))
    reader.send(turn)
    reader.wait_for("Do you want to proceed")
    assert names_pid(reader.screen, owner.pid)
    assert lock_pid(lab) == owner.pid

    reader.press_until("Enter", lambda: not reader.shows("Do you want to proceed"), "the consent to be taken")
    turn.wait()
    assert lock_pid(lab) == reader.pid
    assert (lab.project / "by-new").exists()


def test_each_way_forward_in_a_refusal_leads_somewhere(lab, claude, owner):
    reader = claude.open()
    refusal = assert_cannot_write(lab, reader, "CHANGELOG.md", owner.pid).results[0]
    print(reader.screen)
    # The ways that depend on whether the owner is idle are followed in test_turns.py.
    worktree, takeover = re.findall(r"(?m)^(?:Work apart|The user can type here): (.*)$", refusal)

    apart = lab.project / re.search(r"(?m)^/\S+$", reader.play(shell(worktree)).results[0])[0] / "CHANGELOG.md"
    reader.play(write(apart, "written"))
    assert apart.exists() and apart.parent != lab.project and lock_pid(lab) == owner.pid
    reader.send(takeover)
    reader.wait_for("now owns the project")
    reader.wait_idle()
    assert_writes(lab, reader, "CHANGELOG.md")
    assert "typed by the user" in assert_cannot_write(lab, owner, "late", reader.pid).results[0]
    print(owner.screen)
