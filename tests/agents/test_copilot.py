"""Copilot CLI, played by a puppet that sends its payloads."""

import json
import os
import signal
from pathlib import Path

import pytest

from fmlock.core.registration import LAUNCHER
from fmlock.system.own_command import own_command
from tests.support import eventually

PATCH = "*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\n"
IN_A_HOOK = {"COPILOT_CLI": "1", "COPILOT_PROJECT_DIR": "/project"}


class Session:
    def __init__(self, puppet, id="s1"):
        self.puppet, self.id = puppet, id

    def hook(self, hook, **fields):
        """Its lines of output as one object. What the user is told is under "message"."""
        payload = {"sessionId": self.id, "timestamp": 1, "cwd": str(self.puppet.folder), **fields}
        done = self.puppet.hook(hook, "--agent", "copilot", stdin=json.dumps(payload), env=IN_A_HOOK)
        assert (done.status, done.err) == (0, "")
        return {key: value for line in done.out.splitlines() for key, value in json.loads(line).items()}

    def decision(self, tool, arguments, **fields):
        return self.hook("pre-tool", toolName=tool, toolArgs=arguments, **fields).get("permissionDecision", "")

    def edit(self, **fields):
        return self.decision("create", {"path": "a.txt", "file_text": "x"}, **fields)


def owning(world, *arguments):
    session = Session(world.agent("copilot", *arguments))
    # Copilot fires these two at once, so only one may act.
    assert session.hook("session-start", source="new") == {}
    assert "this session owns" in session.hook("prompt", prompt="go")["additionalContext"]
    return session


def advice(world, *command, **options):
    findings = world.terminal.fmlock(*command, "--json", **options).json["findings"]
    return [each for each in findings if each["subject"] == "Copilot CLI" and each["level"] != "ok"]


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def test_each_tool_that_writes_is_gated_for_a_reader_and_free_for_the_owner(world):
    owner, reader, outside = owning(world), Session(world.agent("copilot")), str(world.user / "a")
    calls = [
        ("create", {"path": "a"}, "deny"),
        ("create", {"path": outside}, ""),
        ("edit", json.dumps({"path": "a"}), "deny"),  # as earlier versions send it
        ("str_replace_editor", {"command": "insert", "path": "a"}, "deny"),
        ("str_replace_editor", {"command": "view", "path": "a"}, ""),
        ("apply_patch", PATCH.format("a"), "deny"),
        ("apply_patch", {"input": PATCH.format("a")}, "deny"),
        ("apply_patch", PATCH.format(outside), ""),
        ("lsp", {"operation": "rename", "file": "a.py", "newName": "b"}, "deny"),
        ("lsp", {"operation": "hover", "file": "a.py"}, ""),
        ("bash", {"command": "rm a"}, "deny"),
        ("bash", {"command": "ls"}, ""),
        ("bash", {"command": "./unknown-program"}, "ask"),
        ("powershell", {"command": "Get-ChildItem src\\a"}, ""),
        ("powershell", {"command": "echo x > a"}, "deny"),
        ("my-files-write_file", {"path": str(world.home / "a")}, "deny"),
        ("my-files-read_file", {"path": str(world.home / "a")}, ""),
    ]
    assert [(tool, given, reader.decision(tool, given)) for tool, given, _ in calls] == calls
    assert {owner.decision(tool, given) for tool, given, _ in calls} == {""}


@pytest.mark.parametrize("given", [[], "{", {"path": 1}, None])
def test_a_malformed_edit_is_denied_with_the_reason(world, given):
    answer = owning(world).hook("pre-tool", toolName="edit", toolArgs=given)
    assert answer["permissionDecision"] == "deny" and "the pre-tool hook failed" in answer["permissionDecisionReason"]


def test_the_hooks_in_claudes_settings_do_nothing_when_copilot_fires_them(world):
    copilot = world.agent("copilot")
    write = {"tool_name": "Write", "tool_input": {"path": "a"}}
    for hook in ("session-start", "prompt", "pre-tool", "turn-end", "auto-arm", "session-end"):
        assert copilot.hook(hook, session_id="s1", env=IN_A_HOOK, **write).silent
    assert not Path(world.state.root).exists()
    # A Claude below it has inherited the variables.
    assert "this session owns" in copilot.claude().begin(env=IN_A_HOOK).context


def test_its_own_hooks_do_nothing_when_vs_code_fires_them(world):
    world.owner()
    call = {"tool_name": "create_file", "tool_input": {}, "timestamp": "2026-01-01T00:00:00Z"}
    for hook in ("session-start", "pre-tool"):
        assert world.terminal.hook(hook, "--agent", "copilot", **call).silent


def test_a_server_tells_its_sessions_apart_and_a_sub_agent_acts_for_its_parent(world):
    first = owning(world, "--acp")
    second, helper = Session(first.puppet, "s2"), Session(first.puppet, "a1")
    assert (first.edit(), second.edit()) == ("", "deny")
    assert helper.edit(agentId="a1", parentAgentId="s1") == ""
    assert helper.edit(agentId="a1", parentAgentId="s2") == "deny"
    checks = [first.puppet.fmlock("check", env={"COPILOT_AGENT_SESSION_ID": each}).status for each in ("s1", "s2")]
    assert checks == [0, 1]
    first.hook("turn-end")
    assert second.edit() == ""


def test_a_sub_agents_command_does_not_give_the_owner_its_id(world):
    owner = owning(world)
    assert owner.puppet.fmlock("acquire", env={"COPILOT_AGENT_SESSION_ID": "other"}).status == 0
    assert [entry["event"] for entry in world.journal()] == ["acquired"]


def test_the_late_end_of_a_cleared_session_releases_nothing(world):
    old = owning(world)
    assert "this session owns" in Session(old.puppet, "s2").hook("prompt", prompt="go")["additionalContext"]
    old.hook("session-end", reason="user_exit")
    assert world.lock_pid == old.puppet.pid


@pytest.mark.real
def test_it_is_working_while_a_sub_agent_or_a_command_runs_but_not_for_an_mcp_server(world):
    world.settings('handover = "idle"')
    owner, other = owning(world), world.claude()
    helper, its_ids = Session(owner.puppet, "a1"), {"agentId": "a1", "parentAgentId": "s1"}
    owner.puppet.start("sleep", "600", env={"COPILOT_AGENT_SESSION_ID": "s1"})
    helper.hook("prompt", prompt="go", **its_ids)
    owner.hook("turn-end")
    assert other.write().decision == "deny"
    wait = "until [ -e finish ]; do sleep 0.05; done"
    command = owner.puppet.start("sh", "-c", wait, env={"COPILOT_AGENT_SESSION_ID": "x", "COPILOT_CLI": "1"})
    helper.hook("turn-end", **its_ids)
    assert other.write().decision == "deny"
    (world.home / "finish").touch()
    eventually(lambda: command.done)
    assert other.write().decision == "" and world.lock_pid == other.pid


@pytest.mark.real
def test_a_task_comes_with_the_way_to_be_woken_and_the_user_is_told_if_that_was_not_taken(world):
    owner = owning(world)
    started = owner.puppet.fmlock(
        "run", "--name", "build", "--", "sh", "-c", "until [ -e finish ]; do sleep 0.05; done"
    )
    variables = {"COPILOT_AGENT_SESSION_ID": "s1", "COPILOT_CLI": "1"}
    waiting = owner.puppet.start(*started.out.split("`")[1].split(), env=variables)
    assert owner.hook("turn-end") == {}
    os.kill(waiting.pid, signal.SIGKILL)
    eventually(lambda: waiting.done)
    assert "nothing can wake" in owner.hook("turn-end")["message"]
    (world.home / "finish").touch()
    assert world.terminal.fmlock("tasks", "wait").status == 0
    assert 'Task "build"' in owner.hook("prompt", prompt="go")["additionalContext"]


def test_a_takeover_counts_only_if_the_model_did_not_schedule_it(world):
    first, reader = world.owner(), Session(world.agent("copilot"))
    record = world.user / ".copilot/session-state/s1/events.jsonl"
    record.parent.mkdir(parents=True)
    event = '{{"type":"{}","data":{{"arguments":{{"prompt":"fmlock takeover"}}}}}}\n'
    record.write_text(event.format("tool.execution_start"))
    assert "moved nothing" in reader.hook("prompt", prompt="fmlock takeover")["message"]
    assert world.lock_pid == first.pid
    record.write_text(event.format("hook.start"))
    reader.hook("prompt", prompt="fmlock takeover")
    assert world.lock_pid == reader.puppet.pid


def test_init_asks_for_trust_unless_a_folder_above_has_it_or_the_hooks_are_the_users(world):
    config = world.user / ".copilot/config.json"
    for listed in (None, "odd", [1, "\0"], [str(world.home) + "2"]):
        put(config, {"trustedFolders": listed})
        (finding,) = advice(world, "init", "--agent=copilot")
        assert "remember this folder" in finding["fix"]
    assert advice(world, "doctor", env={"COPILOT_ALLOW_ALL": "true"}) == []
    config.write_text("// It manages this file.\n" + json.dumps({"trustedFolders": [str(world.root)]}))
    assert advice(world, "doctor") == []
    config.unlink()
    assert advice(world, "init", "--agent=copilot", "--user") == advice(world, "doctor") == []


def test_doctor_names_the_settings_that_hide_its_hooks_or_its_server(world):
    put(world.user / ".copilot/config.json", {"trustedFolders": [str(world.home)]})
    assert advice(world, "init", "--agent=copilot", "--mcp") == []
    put(world.home / ".claude/settings.json", {"disableAllHooks": True})
    put(world.home / ".mcp.json", {"mcpServers": {}})
    hooks, server = advice(world, "doctor")
    assert hooks["level"] == "problem" and ".claude/settings.json" in hooks["message"]
    assert world.terminal.run(*server["fix"].split("`")[1].split()).status == 0
    assert advice(world, "doctor") == [hooks]
    put(world.user / ".copilot/settings.json", {"sandbox": {"enabled": True}})
    assert "/sandbox disable" in advice(world, "doctor")[1]["fix"]


@pytest.mark.real
def test_where_its_hooks_cannot_see_the_launcher_the_user_is_told_in_its_own_format(world):
    world.terminal.fmlock("init", "--agent=copilot")
    (world.user / LAUNCHER).unlink()
    (group,) = json.loads((world.home / ".github/hooks/fmlock.json").read_text())["hooks"]["userPromptSubmitted"]
    said = world.terminal.run("bash", "-c", group["hooks"][0]["command"]).json
    assert said["type"] == "progress" and "not guarded" in said["message"] and "/sandbox disable" in said["message"]


def test_doctor_has_init_rewrite_the_first_releases_hooks_for_claude_whose_arguments_it_drops(world):
    def hooks_finding():
        findings = world.terminal.fmlock("doctor", "--json").json["findings"]
        return next(each for each in findings if each["subject"] == "Claude Code hooks")

    world.terminal.fmlock("init")
    settings = json.loads((path := world.home / ".claude/settings.local.json").read_text())
    program, *arguments = own_command("hook", "pre-tool")
    settings["hooks"]["PreToolUse"][0]["hooks"][0] |= {"command": program, "args": arguments}
    put(path, settings)
    finding = hooks_finding()
    assert finding["level"] == "warning"
    assert world.terminal.run("sh", "-c", finding["fix"].split("`")[1]).status == 0
    assert hooks_finding()["level"] == "ok" and '"args"' not in path.read_text()
