"""Each driver, in each of its modes, gets the real CLI to do what the script says."""

import os
import socket
import sys
import threading
from pathlib import Path

import psutil
import pytest

from tests.live.drivers.codex import REVIEW_DIALOG, TRUST_DIALOG
from tests.live.pins import PINS
from tests.live.steps import api_error, call, say, shell, slow, write
from tests.live.waiting import until

# The product's own tests use every mode of the Claude and Copilot drivers.
other_agents = pytest.mark.parametrize("agent", sorted(PINS.keys() - {"claude", "copilot"}), indirect=True)
SUM = shell("echo sum=$((40 + 2))")
LOOK_AROUND = shell(f"readlink /proc/self/ns/pid; command -v fmlock; {sys.executable} -c 'import fmlock; print(6 * 7)'")
MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("lab")
@server.tool(annotations={"readOnlyHint": True})
def double(number: int) -> str:
    return f"doubled={2 * number}"
server.run()
"""


def assert_sandboxed_with_fmlock(result):
    assert "pid:[" in result
    assert os.readlink("/proc/self/ns/pid") not in result
    assert str(Path(sys.executable).with_name("fmlock")) in result
    assert "42" in result.split()


@other_agents
def test_a_headless_run_uses_the_shell_and_the_edit_tool(lab, agent):
    turn = agent.play(SUM, write(lab.project / "new.txt", "written\n"))
    assert "sum=42" in turn.results[0]
    assert (lab.project / "new.txt").read_text() == "written\n"
    assert len(turn.requests) == len(lab.model.requests) == 3


@other_agents
def test_a_terminal_session_takes_two_prompts_and_quits(lab, agent):
    session = agent.open()
    first, second = session.play(SUM), session.play(say("second answer"))
    assert "sum=42" in first.results[0]
    assert "sum=42" in second.shown
    assert (len(first.requests), len(second.requests), second.results) == (2, 1, [])
    session.quit()


@other_agents
def test_a_session_is_busy_during_a_slow_reply_and_shows_an_api_error(lab, agent):
    session, release = agent.open(), threading.Event()
    turn = lab.script(slow(SUM, until=release), api_error())
    session.send(turn)
    turn.wait(1)
    session.wait_for(agent.busy)
    assert len(turn.requests) == 1
    release.set()
    session.wait_for("scripted API error")
    session.wait_idle()


def test_codexs_sandbox_works_in_the_lab(codex):
    assert_sandboxed_with_fmlock(codex.play(LOOK_AROUND).results[0])


def test_two_codex_terminals_share_the_daemon_after_the_dialogs(lab, codex):
    hook = {"type": "command", "command": "echo engine=$PPID."}
    lab.write(".codex/hooks.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    codex.distrust()
    first, second, alone = codex.open(), codex.open(), codex.open("--no-daemon")
    assert (first.dialogs, second.dialogs) == ([TRUST_DIALOG, REVIEW_DIALOG], [])
    (daemon,) = [p for p in psutil.process_iter(["cmdline"]) if "--managed-daemon" in (p.info["cmdline"] or ())]
    assert f"engine={daemon.pid}." in first.play().shown
    assert f"engine={daemon.pid}." in second.play().shown
    shown = alone.play().shown
    assert "engine=" in shown
    assert f"engine={daemon.pid}." not in shown


def test_opencode_clients_attach_to_one_server(opencode):
    server, step = opencode.serve(), shell("echo engine=$OPENCODE_PID.")
    assert f"engine={server.pid}." in opencode.play(step, args=["--attach", server.url]).results[0]
    assert f"engine={server.pid}." in opencode.open("attach", server.url).play(step).results[0]


def test_claude_and_codex_share_a_project_and_call_an_mcp_tool(lab, claude, codex):
    server = [sys.executable, lab.write(lab.home / "server.py", MCP_SERVER)]
    claude.cli("mcp", "add", "lab", "--", *server)
    claude.allow("mcp__lab")
    # Without `required`, Codex sends its first request before a slow server has listed its tools.
    codex.configure_more(f'[mcp_servers.lab]\ncommand = "{server[0]}"\nargs = ["{server[1]}"]\nrequired = true')
    by_claude = claude.play(call("double", number=4), write(lab.project / "note", "from claude"))
    by_codex = codex.play(shell("cat note"), call("double", number=5))
    assert "doubled=8" in by_claude.results[0]
    assert "from claude" in by_codex.results[0]
    assert "doubled=10" in by_codex.results[1]


def test_the_lab_is_cut_off_from_the_machine(lab, claude):
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    assert psutil.pids() == [1, os.getpid()]
    assert dict(line.split("=", 1) for line in lab.run("env").stdout.splitlines()) == lab.env
    assert lab.run("git", "status", "--porcelain").stdout == ""
    orphan = int(claude.play(shell("sh -c 'sleep 0.1 & echo $!'")).results[0])
    until(lambda: not psutil.pid_exists(orphan), "pid 1 to reap the orphan")
