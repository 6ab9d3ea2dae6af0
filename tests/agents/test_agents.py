"""Codex, Gemini CLI, OpenCode and pi, played by puppets through the registrations that `init` makes."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from fmlock.agents import by_name, setup
from tests.support import eventually

SESSION_VARIABLE = "FMLOCK_AGENT_SESSION"

PATCH = "*** Begin Patch\n{}\n*** End Patch\n"
EDITS = {
    "codex": lambda path: ("apply_patch", {"command": PATCH.format(f"*** Add File: {path}\n+x")}),
    "gemini": lambda path: ("replace", {"file_path": path}),
    "opencode": lambda path: ("edit", {"filePath": path}),
    "pi": lambda path: ("write", {"path": path}),
}
SHELLS = {"codex": "Bash", "gemini": "run_shell_command", "opencode": "bash", "pi": "bash"}


class Session:
    """One session of a puppet, which may host several."""

    def __init__(self, name, puppet, id="s1"):
        self.name, self.puppet, self.id = name, puppet, id

    def start_hook(self, hook, **payload):
        return self.puppet.start_hook(hook, "--agent", self.name, session_id=self.id, **payload)

    def hook(self, hook, **payload):
        return self.puppet.hook(hook, "--agent", self.name, session_id=self.id, **payload)

    def refusal(self, tool_name, tool_input):
        answer = self.hook("pre-tool", tool_name=tool_name, tool_input=tool_input)
        assert answer.status == 0 and answer.decision != "ask"
        return answer.json.get("reason", answer.reason) if answer.out else ""

    def edit(self, path="a.txt"):
        return self.refusal(*EDITS[self.name](path))

    def fmlock(self, *arguments):
        variables = {"codex": {"CODEX_SESSION_ID": self.id}, "gemini": {}}
        env = variables.get(self.name, {SESSION_VARIABLE: f"{self.puppet.pid}:{self.id}"})
        return self.puppet.fmlock(*arguments, env=env)

    def start_task(self):
        wait = "until [ -e finish ]; do sleep 0.05; done"
        assert self.fmlock("run", "--name", "build", "--", "sh", "-c", wait).status == 0


def owning(world, name, *arguments):
    session = Session(name, world.agent(name, *arguments))
    assert "this session owns" in session.hook("session-start", source="startup").context
    return session


@pytest.mark.parametrize("name", EDITS)
def test_it_and_claude_exclude_each_other(world, name):
    first, claude = owning(world, name), world.claude()
    assert first.edit() == "" and first.fmlock("check").status == 0
    assert f"pid {first.puppet.pid}" in claude.write().reason

    first.hook("session-end", reason="exit")
    claude.begin()
    assert f"pid {claude.pid}" in first.edit()
    assert first.edit(str(world.user / "outside.txt")) == ""
    assert "read-only" in first.refusal(SHELLS[name], {"command": "rm a.txt"})
    assert "read-only" in first.refusal(SHELLS[name], {"command": "./unknown-program"})
    assert first.refusal(SHELLS[name], {"command": "ls"}) == ""


@pytest.mark.parametrize("name", EDITS)
def test_one_started_by_the_owner_is_not_the_owner(world, name):
    outer = owning(world, name)
    inner = outer.puppet.child("sh").child(name)
    inherited = {"CODEX_SESSION_ID": "s1", "GEMINI_SESSION_ID": "s1", SESSION_VARIABLE: f"{outer.puppet.pid}:s1"}
    assert inner.fmlock("check", env=inherited).status == 1


@pytest.mark.parametrize(
    ("body", "denied"),
    [
        ("*** Update File: {out}/a\n*** Move to: b\n@@\n+x", True),
        ("*** Add File: {out}/a\n+x\n  *** Delete File: b \r", True),
        ("*** Rename File: a", True),
        ("*** Add File: {out}/a\n+*** Delete File: b", False),
    ],
)
@pytest.mark.parametrize(("name", "field"), [("codex", "command"), ("opencode", "patchText")])
def test_every_file_of_a_patch_counts(world, name, field, body, denied):
    world.owner()
    reader = Session(name, world.agent(name))
    assert bool(reader.refusal("apply_patch", {field: PATCH.format(body.format(out=world.user))})) == denied


@pytest.mark.parametrize(("name", "field"), [("gemini", "dir_path"), ("opencode", "workdir")])
def test_a_shell_command_is_judged_where_it_runs(world, name, field):
    world.owner()
    reader = Session(name, world.agent(name))
    assert reader.refusal(SHELLS[name], {"command": "rm a", field: str(world.user)}) == ""
    assert reader.refusal(SHELLS[name], {"command": "rm project/a", field: ".."})


def test_pis_own_spellings_of_a_path_are_understood(world):
    world.owner()
    reader = Session("pi", world.agent("pi"))
    assert reader.edit("~/a.txt") == reader.edit(f"@{world.user}/a.txt") == ""
    assert reader.edit("~/../project/a.txt")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("codex", ["app-server", "--listen", "unix://"]),
        ("opencode", ["--log-level", "INFO", "serve"]),
        ("opencode", ["--port=4096"]),
        ("gemini", ["--acp"]),
    ],
)
def test_sessions_of_one_server_exclude_each_other_hand_on_and_survive_its_restart(world, name, arguments):
    first = owning(world, name, *arguments)
    second = Session(name, first.puppet, "s2")
    assert "read-only" in second.hook("session-start", source="startup").context
    assert "session s1" in second.edit() and first.edit() == ""
    second.hook("turn-end")
    second.hook("session-end", reason="other")
    assert world.lock_pid == first.puppet.pid
    assert first.puppet.fmlock("check").status == 3

    first.hook("session-end" if name == "codex" else "turn-end", reason="other")
    assert world.lock_pid is None
    assert "this session owns" in second.hook("prompt", prompt="go").context
    assert "session s2" in first.edit()

    first.puppet.kill()
    again = Session(name, world.agent(name, *arguments), "s2")
    assert "this session owns" in again.hook("prompt", prompt="go").context


def test_a_session_id_counts_only_where_the_agent_overwrites_it(world):
    codex = owning(world, "codex", "app-server")
    assert codex.puppet.fmlock("check", env={"CODEX_SESSION_ID": "s1"}).status == 0
    planted = Session("codex", codex.puppet, "").hook("prompt", env={"CODEX_SESSION_ID": "s1"})
    assert "cannot establish" in planted.context
    codex.puppet.kill()

    server = owning(world, "opencode", "serve").puppet
    assert server.fmlock("check", env={SESSION_VARIABLE: f"{server.pid}:s1"}).status == 0
    assert server.fmlock("check", env={SESSION_VARIABLE: f"{codex.puppet.pid}:s1"}).status == 3


def test_the_end_of_a_sub_agent_or_of_an_earlier_thread_releases_nothing(world):
    old = owning(world, "codex")
    old.hook("session-end", reason="other", agent_id="child")
    assert world.lock_pid == old.puppet.pid
    Session("codex", old.puppet, "s2").hook("session-start", source="startup")
    old.hook("session-end", reason="other")
    assert [entry["event"] for entry in world.journal()] == ["acquired", "re-keyed"]


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "arguments"), [("codex", ["-m", "x", "exec"]), ("gemini", []), ("opencode", ["run", "hi"]), ("pi", [])]
)
def test_where_nothing_can_wake_the_guard_asks_nothing_and_the_next_prompt_delivers(world, name, arguments):
    owner = owning(world, name, *arguments)
    owner.start_task()
    assert owner.hook("auto-arm").silent
    ending = owner.hook("turn-end")
    assert (ending.status, list(ending.json)) == (0, ["systemMessage"])
    (world.home / "finish").touch()
    assert world.terminal.fmlock("tasks", "wait").status == 0
    assert 'Task "build"' in owner.hook("prompt", prompt="go").context


@pytest.mark.real
def test_gemini_is_told_at_the_prompt_what_it_would_drop_after_clear(world):
    owner = owning(world, "gemini")
    owner.start_task()
    (world.home / "finish").touch()
    assert world.terminal.fmlock("tasks", "wait").status == 0
    cleared = Session("gemini", owner.puppet, "s2")
    assert cleared.hook("session-start", source="clear").silent
    told = cleared.hook("prompt", prompt="go")
    assert told.context.count('Task "build"') == 1
    assert "this session owns" in told.context and told.notice == ""


@pytest.mark.real
def test_codex_is_blocked_in_json_and_woken_through_its_queue(world):
    # A puppet's executable is Python, for which `queue` names a script.
    (world.home / "queue").write_text("import os, sys; open('q', 'w').write(repr(sys.argv[1:])); os.rename('q', 'got')")
    owner = owning(world, "codex", "-p", "exec")
    owner.start_task()
    blocked = owner.hook("turn-end")
    assert (blocked.status, blocked.json["decision"]) == (0, "block")
    assert owner.hook("auto-arm").silent and owner.hook("turn-end").silent
    (world.home / "finish").touch()
    eventually((world.home / "got").exists)
    assert (world.home / "got").read_text().startswith("['--thread=s1', '--message=fmlock")


@pytest.mark.real
def test_a_servers_session_holds_the_home_until_its_wake_has_had_a_turn(world):
    owner = owning(world, "opencode", "serve")
    owner.start_task()
    watcher = owner.start_hook("auto-arm")
    eventually(lambda: world.status()["watched"])
    assert owner.hook("turn-end").silent and world.lock_pid == owner.puppet.pid
    (world.home / "finish").touch()
    owner.hook("prompt", prompt=watcher.result().err)

    # The turn dies unread: the home goes, and the wake stays.
    assert owner.hook("auto-arm", cut_short=True).silent and owner.hook("turn-end", cut_short=True).silent
    assert world.lock_pid is None
    assert 'Task "build"' in owner.hook("prompt", prompt="again").context


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("gemini", {"tool_name": "mcp_fmlock_note", "mcp_context": {"server_name": "fmlock", "tool_name": "note"}}),
        ("opencode", {"tool_name": "fmlock_note"}),
    ],
)
def test_an_mcp_write_is_denied_to_a_session_that_its_process_has_no_record_of(world, name, tool):
    recorded = owning(world, name)
    assert recorded.hook("pre-tool", **tool).silent
    assert "was not called" in Session(name, recorded.puppet, "s2").hook("pre-tool", **tool).out


@pytest.mark.parametrize("name", EDITS)
def test_a_malformed_edit_is_denied(world, name):
    tool, _ = EDITS[name]("")
    answer = owning(world, name).hook("pre-tool", tool_name=tool, tool_input=[])
    assert answer.json["decision"] == "deny" if name == "gemini" else answer.status == 2


@pytest.mark.parametrize("program", ["/gone/python", "/bin/ls"], ids=["missing", "exits 2"])
@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_a_shell_registration_without_its_program_denies_tools_and_blocks_nothing_else(tmp_path, name, program):
    hooks, _ = by_name(name).entries(setup.Site(str(tmp_path), False, {}))
    for (group,) in hooks.events.values():
        for hook in group["hooks"]:
            command = hook["command"].replace(sys.executable, program)
            done = subprocess.run(["sh", "-c", command], capture_output=True, env={"PATH": os.defpath})
            assert (done.returncode, bool(done.stderr)) == (2 if "pre-tool" in command else 1, True)


def test_an_odd_installation_path_stays_text(monkeypatch):
    odd = "/a b/$HOME/${X}/it's/`x`/python"
    monkeypatch.setattr(sys, "executable", odd)
    site = setup.Site("/project", False, {})
    command = site.shell_hook("prompt", by_name("gemini"))
    assert shlex.split(command)[0] == odd and "$HOME" not in command and "${" not in command
    assert json.dumps(odd) in by_name("pi").entries(site)[0].text


@pytest.mark.real
def test_a_server_session_whose_task_is_cancelled_does_not_keep_the_home(world):
    first = owning(world, "opencode", "serve")
    first.start_task()
    watcher = first.start_hook("auto-arm")
    first.hook("turn-end")
    eventually(lambda: world.status()["watched"])
    assert world.lock_pid == first.puppet.pid
    world.terminal.fmlock("tasks", "cancel", "build")
    assert watcher.result().status == 0 and world.lock_pid is None


def test_a_forced_release_puts_out_one_session_of_a_server_and_not_the_others(world):
    first = owning(world, "opencode", "serve")
    world.terminal.fmlock("release", "--force", "--yes")
    assert "released by force" in first.edit()
    assert Session("opencode", first.puppet, "s2").edit() == ""
    assert "released by force" in first.edit() and "owned it" not in Session("opencode", first.puppet, "s3").edit()
