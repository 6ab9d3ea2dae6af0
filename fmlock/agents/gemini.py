"""The adapter for Gemini CLI."""

from __future__ import annotations

import os
from collections.abc import Sequence

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Harness, Payload, object_in, text_in
from fmlock.agents.hooks import MCP, PRE_TOOL, PROMPT, SESSION_END, SESSION_START, TURN_END, Output, Reply, ToolCall
from fmlock.agents.versions import numbers
from fmlock.core.codec import dumps
from fmlock.core.findings import Finding
from fmlock.core.identity import SERVER, SESSION, Caller, Program, Role
from fmlock.core.values import Process
from fmlock.errors import StateError
from fmlock.system.files import real_path
from fmlock.system.machine import System

_EVENTS = {
    SESSION_START: "SessionStart",
    PROMPT: "BeforeAgent",
    PRE_TOOL: "BeforeTool",
    TURN_END: "AfterAgent",
    SESSION_END: "SessionEnd",
}
# Gemini's reference omits `"decision": "ask"`, and a version that does not know it would let the call through.
_ASKS_SINCE = (0, 72, 0)
_SERVER_FLAGS = ("--acp", "--experimental-acp")
_RETRY_NOTE = "fmlock held this one call back to tell you the above. Make it again."


def _shows_ui(system: System, process: Process) -> bool:
    """Does the process show Gemini's terminal UI?

    This follows Gemini's own test. False where the process's streams cannot be seen, which is everywhere but on Linux.
    """
    options = [word.partition("=")[0] for word in Program(process).arguments if word.startswith("-")]
    if any(word in ("--prompt", *_SERVER_FLAGS) or (word[1:2] != "-" and "p" in word) for word in options):
        return False
    if "true" in (system.environ.get("CI"), system.environ.get("GITHUB_ACTIONS")):
        return False
    try:
        streams = [system.files.link_target(f"/proc/{process.pid}/fd/{number}") or "" for number in (0, 1)]
    except StateError:
        return False
    return all(stream.startswith(("/dev/pts/", "/dev/tty")) for stream in streams)


class Gemini(Harness):
    """Gemini CLI. Its shell commands get no session id of their own: an inherited GEMINI_SESSION_ID passes through."""

    title, tested_version = "Gemini CLI", "0.72.0"
    edit_tools, edit_field = ("write_file", "replace"), "file_path"
    shell_tools = ("run_shell_command",)
    shell_directory = "dir_path"
    shell_mark = "GEMINI_CLI_IN_SHELL"
    has_launcher = True
    misses_start_after_clear = True
    server_reports_no_end = True

    def dialect(self) -> Dialect:
        return evolve(super().dialect(), unusual_fields={"mcp_context": ()})

    def role(self, process: Process) -> Role:
        # An editor opens many sessions in one such process.
        return SERVER if set(_SERVER_FLAGS) & set(Program(process).arguments) else SESSION

    def tool_call(self, payload: Payload) -> ToolCall:
        if not payload.get("mcp_context"):
            return super().tool_call(payload)
        origin = object_in(payload, "mcp_context")
        return ToolCall(MCP, f"mcp__{text_in(origin, 'server_name')}__{text_in(origin, 'tool_name')}")

    def asks_about(self, system: System, caller: Caller, payload: Payload) -> bool:
        """Can Gemini ask the user about this call? Only in its terminal UI: a headless run would wait for ever."""
        call, process = self.tool_call(payload), caller.process
        # It skips the question for an MCP server that it trusts, and for a command that starts its own UI.
        if process is None or call.kind == MCP or self.name in call.command.lower():
            return False
        return _shows_ui(system, process) and numbers(self.version_of(system, process, payload)) >= _ASKS_SINCE

    def render(self, hook: str, reply: Reply) -> Output:
        """Render a reply, always as JSON with status 0: Gemini reads other output, with most statuses, as a refusal."""
        refusal = reply.block or reply.deny
        if hook == PRE_TOOL:
            # Before a tool, a refusal is the only text that reaches the model.
            refusal = refusal or reply.failure or (reply.context and f"{reply.context}\n\n{_RETRY_NOTE}")
        answer: dict[str, object] = {"decision": "deny", "reason": refusal} if refusal else {}
        if reply.context and hook in (SESSION_START, PROMPT):
            answer["hookSpecificOutput"] = {"hookEventName": _EVENTS[hook], "additionalContext": reply.context}
        if reply.ask and not refusal:
            answer |= {"decision": "ask", "reason": reply.ask}
        if told := "\n".join(filter(None, (reply.notice or reply.failure, "" if refusal else reply.ask))):
            answer["systemMessage"] = told  # which is also what the question shows
        return Output(0, dumps(answer) + "\n" if answer else "")

    def _user_file(self, site: setup.Site, name: str) -> str:
        return os.path.join(site.user_folder("GEMINI_CLI_HOME"), ".gemini", name)

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        events: dict[str, list[setup.Json]] = {}
        for hook, event in _EVENTS.items():
            handler = {"type": "command", "name": f"fmlock {hook}", "command": site.shell_hook(hook, self)}
            matcher = {"matcher": self.tool_pattern("mcp_.*")} if hook == PRE_TOOL else {}
            events[event] = [{**matcher, "hooks": [{**handler, "timeout": 60_000}]}]
        file = self._user_file(site, "settings.json") if site.user else site.in_project(".gemini", "settings.json")
        return [
            setup.Hooks(file, events, comments=True),
            setup.Server(file, ("mcpServers",), site.server, comments=True),
        ]

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        if not folders:
            return []
        file, keys = site.in_project(".gemini", "settings.json"), ("context", "includeDirectories")
        says = "work in the worktrees' folder"
        otherwise = f"Start it with `--include-directories {folders[0]}`."
        trusting = [
            setup.Grant(
                f"trust {each}", self._trust_file(site), (each,), ("TRUST_FOLDER",), comments=True, is_member=True
            )
            for each in folders
        ]
        return [setup.Grant(says, file, keys, tuple(folders), comments=True, otherwise=otherwise), *trusting]

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        findings, user = [], self._user_file(site, "settings.json")
        for path in (user, site.in_project(".gemini", "settings.json")):
            switches = probe.settings(path).get("hooksConfig")
            if setup.lookup(switches, "enabled") is False or "fmlock " in str(setup.lookup(switches, "disabled")):
                message = f"`hooksConfig` in {path} turns fmlock's hooks off"
                findings.append(Finding("problem", self.title, message, "Run `/hooks enable-all`, or remove it."))
        unchecked = setup.lookup(probe.settings(user), "security", "folderTrust", "enabled") is False
        if not (unchecked or site.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or self._trusts(site, probe)):
            message = "it runs no hooks in a folder that you have not trusted, not even with `--skip-trust`"
            fix = f"Start `gemini` in {site.project} and choose to trust the folder."
            findings.append(Finding("warning", self.title, message, fix))
        return findings

    def _trust_file(self, site: setup.Site) -> str:
        return site.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self._user_file(site, "trustedFolders.json")

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> setup.Json:
        return probe.settings(self._trust_file(site))

    def _trusts(self, site: setup.Site, probe: setup.Probe) -> bool:
        """Does Gemini trust the project? The rule with the longest path that covers the project decides."""
        for path, rule in sorted(self.known_folders(site, probe).items(), key=lambda item: -len(item[0])):
            covered = os.path.dirname(path) if rule == "TRUST_PARENT" else path
            if os.path.join(site.project, "").startswith(os.path.join(real_path(covered), "")):
                return rule in ("TRUST_FOLDER", "TRUST_PARENT")
        return False


GEMINI = Gemini("gemini", ("gemini",), ("/@google/gemini-cli/",))
