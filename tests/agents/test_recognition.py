"""Which processes are agents, with the shapes that the real ones have."""

from pathlib import Path

import pytest

from fmlock.agents import recognise
from fmlock.core.identity import DAEMON, POOL, SANDBOX, SERVER, SESSION
from fmlock.core.values import Process
from fmlock.fastpath.caller import may_be_agent

NODE, CLAUDE = "/usr/bin/node", "/opt/npm/@anthropic-ai/claude-code/bin/claude.exe"
VERSIONED = "/home/u/.local/share/claude/versions/2.1.358"


def process(name, executable, *argv):
    return Process(10, 1, 1, name, executable, argv)


@pytest.mark.parametrize(
    ("row", "harness", "role"),
    [
        (process("claude", CLAUDE, "claude", "-p", "daemon run"), "claude", SESSION),
        (process("2.1.358", VERSIONED, VERSIONED, "--session-id", "x"), "claude", SESSION),
        (process("Claude", "/Applications/My Apps/Claude", "/Applications/My Apps/Claude"), "claude", SESSION),
        (process("claude.exe", "C:\\Program Files\\claude.exe", "C:\\Program Files\\claude.exe"), "claude", SESSION),
        (process("node", NODE, "node", "/opt/@anthropic-ai/claude-code/cli.js"), "claude", SESSION),
        (process("claude.exe", CLAUDE, CLAUDE, "daemon", "run", "--origin", "transient"), "claude", DAEMON),
        (process("claude.exe", CLAUDE, "claude bg-pty-host", "--bg-pty-host", "/t/x.sock"), "claude", POOL),
        (process("2.1.358", VERSIONED, "claude bg-spare", "--bg-spare", "/t/x.sock"), "claude", POOL),
        (process("codex", "/p/bin/codex", "/p/bin/codex", "exec", "hello"), "codex", SESSION),
        (process("node", NODE, "node", "/p/bin/codex"), "codex", SESSION),
        (process("codex", "/p/bin/codex", "/p/bin/codex", "app-server", "--listen", "unix://"), "codex", SERVER),
        (process("codex", "/p/bin/codex", "codex-linux-sandbox", "--sandbox-policy-cwd", "/x"), "codex", SANDBOX),
        (process("opencode", "/p/bin/opencode.exe", "opencode", "run", "serve"), "opencode", SESSION),
        (process("opencode", "/p/bin/opencode.exe", "opencode", "serve"), "opencode", SERVER),
        (process("MainThread", NODE, NODE, "--max-old-space-size=9", "/p/bin/gemini"), "gemini", SESSION),
        (process("opencode", "/p/bin/opencode.exe", "opencode", "--hostname=::"), "opencode", SERVER),
        (process("pi", NODE, "pi"), "pi", SESSION),
        (process("pi-signed", "/p/pi-signed", "pi-signed"), "pi", SESSION),
        (process("omp", "/p/omp", "omp"), "omp", SESSION),
        (process("bun", "/p/bun", "bun", "run", "/p/bin/omp"), "omp", SESSION),
        (process("grok", "/p/grok", "grok"), "grok", SESSION),
        (process("grok-1.0.0-linu", "/p/grok-1.0.0-linux-x64", "/p/grok-1.0.0-linux-x64"), "grok", SESSION),
        (process("kimi-code", "/p/kimi-code", "kimi-code"), "kimi", SESSION),
        (process("python3", "/usr/bin/python3.12", "/v/bin/python3", "/v/bin/kimi"), "kimi", SESSION),
        (process("MainThread", "/s/cursor-agent/versions/2026.08.11/node", "agent"), "cursor", SESSION),
        (process("node", NODE, "node", "/p/node_modules/cline/bin/.cline"), "cline", SESSION),
        (process("MainThread", "/p/copilot", "copilot"), "copilot", SESSION),
        (process("codex-x86_64-un", "/d/codex-x86_64-unknown-linux-musl", "./codex-x86"), "codex", SESSION),
        (process("codex-aarch64-a", "", "codex-aarch64-apple-darwin", "app-server"), "codex", SERVER),
        (process("node", NODE, "node", "/p/node_modules/@openai/codex/bin/codex.js"), "codex", SESSION),
        (process("claude-code", "/p/claude-code", "claude-code"), "claude", SESSION),
        (process("claude-2.1.358", "/p/claude-2.1.358", "claude-2.1.358"), "claude", SESSION),
        (process(".claude-wrapped", "/nix/store/x/bin/.claude-wrapped", ".claude-wrapped"), "claude", SESSION),
        (process("opencode-linux-", "/p/opencode-linux-x64", "opencode-linux-x64"), "opencode", SESSION),
        (process("node", NODE, "node", "./node_modules/.bin/gemini"), "gemini", SESSION),
        (process("node", NODE, "node", "/home/u/Downloads/gemini.js"), "gemini", SESSION),
        (process("node", NODE, "node", "/nix/store/x-gemini-cli-0.9.0/lib/gemini.js"), "gemini", SESSION),
        (process("kimi", "/usr/bin/python3", "/p/.venv/bin/python3", ".venv/bin/kimi"), "kimi", SESSION),
        (process("2.1.9", "/opt/claude/2.1.9", "/opt/claude/2.1.9"), "claude", SESSION),
        (process("node", NODE, "node", "/snap/bin/gemini-cli"), "gemini", SESSION),
    ],
)
def test_an_agent_is_known_by_its_executable_or_script(row, harness, role):
    found = recognise(row)
    assert (found.name, found.role(row)) == (harness, role)
    assert may_be_agent([row.name, row.executable, *row.argv])


@pytest.mark.parametrize(
    "row",
    [
        process("python3", "/usr/bin/python3", "python3", "tool.py", "claude"),
        process("python3", "/usr/bin/python3", "python3", "-c", "claude"),
        process("python3", "/usr/bin/python3", "python3", "-m", "codex"),
        process("python3", "/usr/bin/python3", "python3", "/home/claude/claude.py"),
        process("bash", "/bin/bash", "bash", "-lc", "claude"),
        process("bash", "/bin/bash", "/bin/bash", "/home/u/.claude/hooks/claude-stop.sh"),
        process("node", NODE, "node", "--require", "claude", "server.js"),
        process("vim", "/usr/bin/vim", "vim", "claude"),
        process("tmux: server", "/usr/bin/tmux", "tmux", "new", "claude"),
        process("pip", "/usr/bin/python3", "python3", "/usr/bin/pip", "install", "pi"),
        process("agent", "/usr/bin/agent", "agent"),
        process("sshd", "", "sshd: claude@pts/0"),
        process("kthreadd", ""),
    ],
)
def test_a_name_among_the_arguments_makes_no_agent(row):
    assert recognise(row) is None


@pytest.mark.parametrize(
    "row",
    [
        process("node", NODE, "node", "scripts/gemini.js"),
        process("node", NODE, "node", "/p/scripts/gemini.js"),
        process("gemini", "/bin/dash", "/bin/sh", "/p/scripts/gemini"),
        process("gemini-2.5-eval", "/usr/bin/python3", "/usr/bin/python3", "/p/gemini-2.5-eval.py"),
        process("python3", "/usr/bin/python3", "python3", "/p/bin/claude-4-eval.py"),
        process("node", NODE, "node", "/p/db/1.2.0.js"),
        process("pi-2", "/p/build/pi-2", "./build/pi-2"),
        process("node", NODE, "node", "migrations/1.2.0.js"),
        process("node", NODE, "node", "scripts/codex-x64.js"),
        process("python3", "/usr/bin/python3", "python3", "/p/tools/pi"),
        process("sh", "/bin/dash", "sh", "bin/claude"),
        process("gemini", "/bin/dash", "/bin/sh", "./scripts/gemini"),
        process("1.2.0", "/p/releases/1.2.0", "releases/1.2.0"),
        process("python3", "/u/.pyenv/versions/3.11.7/bin/python3", "python3", "job.py"),
        process("claude-monitor", "/usr/bin/claude-monitor", "claude-monitor"),
    ],
    ids=lambda row: " ".join(row.argv),
)
def test_a_projects_own_program_is_no_agent_whatever_it_is_called(row):
    assert recognise(row) is None


@pytest.mark.real
@pytest.mark.parametrize("script", ["scripts/gemini.js", "migrations/1.2.0.js"])
def test_the_owners_script_is_still_the_owner(world, script):
    (world.home / script).parent.mkdir()
    (world.home / script).write_text("fmlock check; exit $?")
    assert world.owner().run("sh", script).status == 0


@pytest.mark.parametrize("name", ["codex-x86_64-unknown-linux-musl", "claude-code"])
def test_the_legacy_lock_of_an_agent_under_its_downloads_name_is_not_taken(world, name):
    agent = world.agent(name)
    Path(world.state.root).mkdir()
    Path(world.state.lock).write_text(f"{agent.pid}\n")
    assert world.claude().fmlock("acquire").status == 1
