"""`fmlock mcp` under the real agents: each note is signed by the session that wrote it."""

import json
import shlex

import psutil
import pytest

from tests.live.product import change_claude_hook, json_in, lock_pid, state_dir, wait_until_watched
from tests.live.steps import call, shell
from tests.live.waiting import until
from tests.support.supervision import stored_wakes

WHO = shell("echo id=$CLAUDE_CODE_SESSION_ID")


@pytest.fixture
def claude(claude, lab):
    lab.fmlock("init", "--agent", "claude", "--mcp")
    claude.allow("mcp__fmlock")
    return claude


def servers():
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if (each.info["cmdline"] or [""])[-1] == "mcp"]


def when_offered(session, tool="note"):
    """An interactive session does not wait for its MCP servers."""
    until(lambda: any(name.endswith(tool) for name in session.play().requests[-1].tools), "the server's tools")
    return session


def connect(request):
    """A step for print mode, which waits for its servers only briefly."""
    return call("WaitForMcpServers") if "WaitForMcpServers" in request.tools else shell("true")


CONNECT = [connect] * 6  # each wait is short, and a busy machine loads the SDK slowly


def note_from(session, text):
    """The session's id as its shell sees it, and the server's answer to its note."""
    said, answer = session.play(WHO, call("note", text=text)).results
    return said.partition("id=")[2].split()[0], answer


def stored(lab):
    """Each waiting note's author, by its text."""
    return {note["detail"]: note["subject"] for note in stored_wakes(state_dir(lab))}


def test_two_sessions_sign_their_own_notes_and_one_again_after_clear(lab, claude):
    first = when_offered(claude.open())
    second = when_offered(claude.open())
    started = {each.pid for each in servers()}
    lab.fmlock("away", "on")  # so that the notes stay stored, and do not wake the owner
    first_id, by_first = note_from(first, "one")
    second_id, by_second = note_from(second, "two")
    second.send("/clear")
    cleared_id, _ = note_from(second, "three")

    assert len({first_id, second_id, cleared_id}) == 3
    assert stored(lab) == {
        "one": f"claude session {first_id} (pid {first.pid})",
        "two": f"claude session {second_id} (pid {second.pid})",
        "three": f"claude session {cleared_id} (pid {second.pid})",
    }
    assert (json_in(by_first)["delivery"], json_in(by_second)["delivery"]) == ("handoff", "next-prompt")
    assert len(started) == 2 and {each.pid for each in servers()} == started
    shown = first.play().shown
    assert f"Note from claude session {cleared_id}" in shown and "| three" in shown


def test_a_nested_sessions_server_is_not_the_outer_session(lab, claude):
    inner = lab.script(WHO, *CONNECT, call("whoami"), call("note", text="nested"), call("watch", file="x"))
    # With `exec` no shell stands between the two, so the inherited pid is even in the server's run.
    outer = claude.play(WHO, shell(f"exec claude -p {shlex.quote(inner)} </dev/null"), *CONNECT, call("whoami"))
    outer_id, inner_id = (turn.results[0].partition("id=")[2].split()[0] for turn in (outer, inner))

    assert outer_id != inner_id
    by_outer, by_inner = json_in(outer.results[-1]), json_in(inner.results[-3])
    assert (by_outer["session"], by_outer["owner"]) == (outer_id, True)
    assert (by_inner["session"], by_inner["owner"]) == (inner_id, False)
    assert json_in(inner.results[-2])["author"] == f"claude session {inner_id} (pid {by_inner['pid']})"
    assert f"is owned by claude session {outer_id[:8]}" in inner.results[-1]


def test_a_session_whose_start_hook_failed_after_clear_is_still_known(lab, claude):
    def only_at_startup(hook):
        script = 'p=$(cat); case "$p" in *\\"clear\\"*) exit 1;; esac; printf %s "$p" | "$@"'
        return [hook | {"command": "/bin/sh", "args": ["-c", script, "sh", "sh", "-c", hook["command"]]}]

    change_claude_hook(lab, "session-start", only_at_startup)
    claude.open().play()
    reader = when_offered(claude.open())
    reader.send("/clear")
    session, _ = note_from(reader, "after")

    record = json.loads((state_dir(lab) / "host-sessions" / f"{reader.pid}.json").read_text())
    assert record["ended"] and record["session"] != session
    assert stored(lab) == {"after": f"claude session {session} (pid {reader.pid})"}


def test_a_watch_set_through_mcp_and_a_readers_note_each_wake_the_owner(lab, claude):
    owner = when_offered(claude.open())
    turn = owner.play(call("watch", file="built"))
    wait_until_watched(lab)
    assert lock_pid(lab) == owner.pid

    answer = claude.play(*CONNECT, call("note", text="look at io.py")).results[-1]
    assert json_in(answer)["delivery"] == "woken"
    turn.wait_shown("| look at io.py")
    lab.write("built", "")
    turn.wait_shown('Task "built"')


def test_two_codex_terminals_on_one_daemon_are_told_apart(lab, codex):
    lab.fmlock("init", "--agent", "codex", "--mcp")
    seen = []
    for session in codex.open(), codex.open():
        said, answer = when_offered(session, "whoami").play(shell("echo id=$CODEX_SESSION_ID"), call("whoami")).results
        seen.append(json_in(answer))
        assert f"id={seen[-1]['session']}" in said
    assert seen[0]["session"] != seen[1]["session"]
    assert seen[0]["pid"] == seen[1]["pid"]


@pytest.mark.parametrize("agent", ["gemini", "opencode"], indirect=True)
def test_other_agents_sign_with_the_id_that_their_hooks_gave(lab, agent):
    lab.fmlock("init", "--agent", agent.name, "--mcp")
    when_offered(agent.open()).play(call("note", text="hello"))
    (session,) = json.loads(lab.fmlock("sessions", "--json").stdout)
    assert session["session"] and session["owner"]
    assert stored(lab) == {"hello": f"{agent.name} session {session['session']} (pid {session['pid']})"}
