"""The adapter for GitHub Copilot CLI."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Harness, Payload, object_in, text_in
from fmlock.agents.hooks import (
    EDIT,
    MCP,
    OTHER,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    SESSION_START,
    TURN_END,
    Output,
    Reply,
    SessionStart,
    ToolCall,
)
from fmlock.core.codec import dumps, parse_object
from fmlock.core.findings import Finding
from fmlock.core.identity import SERVER, SESSION, Caller, Program, Role
from fmlock.core.values import Process
from fmlock.system.files import lineage, real_path
from fmlock.system.machine import System
from fmlock.system.user_folders import profile_folder

# Copilot's own event names. Under Claude's it would send Claude's tool names too, the same for `bash` and `powershell`.
_EVENTS = {
    SESSION_START: "sessionStart",
    PROMPT: "userPromptSubmitted",
    PRE_TOOL: "preToolUse",
    TURN_END: "agentStop",
    SESSION_END: "sessionEnd",
}
_SERVER_FLAGS = (
    "--acp",
    "--server",
    "--headless",
    "--managed-server",
    "--ui-server",
    "--ahp-host",
    "--environment-host",
)
_CLAUDES_SETTINGS = (".claude/settings.local.json", ".claude/settings.json")
# In order of precedence: the first file that has a key decides.
_PROJECT_SETTINGS = (".github/copilot/settings.local.json", ".github/copilot/settings.json", *_CLAUDES_SETTINGS)
_LANGUAGE_TOOL = "lsp"
_TRANSCRIPT_BYTES = 256 << 20


class Copilot(Harness):
    """Copilot CLI, whose payloads and replies have field names of their own."""

    title, tested_version = "Copilot CLI", "1.0.102"
    edit_tools, edit_field = ("create", "edit", "str_replace_editor"), "path"
    patch_tools, patch_field = ("apply_patch",), "input"
    shell_tools, powershell_tools = ("bash", "powershell"), ("powershell",)
    session_variable = shell_mark = "COPILOT_AGENT_SESSION_ID"
    no_launcher_note = "If the sandbox is on, that hides fmlock from its hooks: type /sandbox disable."
    has_launcher = can_ask = True
    misses_start_after_clear = keeps_old_sessions = True
    server_reports_no_end = True
    reports_background_jobs = True

    def dialect(self) -> Dialect:
        return evolve(
            super().dialect(),
            edits=dict.fromkeys(("create", "edit"), self.edit_field),
            mcp_sign="-",
            other_hosts_field="timestamp",
            session_fields=("parentAgentId", "sessionId", "session_id"),
            subagent_fields=("agentId", "agent_id"),
            tool_fields=("toolName",),
            input_field="toolArgs",
            input_may_be_text=True,
        )

    def role(self, process: Process) -> Role:
        return (
            SERVER if any(word.partition("=")[0] in _SERVER_FLAGS for word in Program(process).arguments) else SESSION
        )

    def shell_session(self, environ: Mapping[str, str], process: Process | None) -> str:
        # A sub-agent's commands get an id that no hook is told, so it counts only where the process is not enough.
        return "" if process and self.role(process) == SESSION else environ.get(self.session_variable, "")

    def is_command(self, environ: Mapping[str, str], session: str) -> bool:
        # Copilot's MCP servers have only the first variable, and its hooks only the second.
        return self.shell_mark in environ and "COPILOT_CLI" in environ

    def program_file(self, system: System, process: Process, payload: Payload) -> str:
        # Once it has updated itself, the same executable runs the code in a folder named after a later version.
        return system.environ.get("COPILOT_CLI_RESOLVED_DIST_DIR") or process.executable

    def other_host(self, environ: Mapping[str, str], payload: Payload) -> str:
        """Detect VS Code, which loads the same files. Its payloads are Claude's in form, with the time as text."""
        return "VS Code" if isinstance(payload.get("timestamp"), str) else ""

    def translate(self, payload: Payload) -> Payload:
        name, given = text_in(payload, "toolName"), payload.get("toolArgs")
        if isinstance(given, str):
            is_patch = name in self.patch_tools and not given.startswith("{")
            given = {self.patch_field: given} if is_patch else parse_object(given.encode(errors="replace") or b"{}")
        # A sub-agent's `sessionId` is its own.
        session = payload.get("parentAgentId") or payload.get("sessionId")
        usual = {"session_id": session, "agent_id": payload.get("agentId"), "tool_name": name, "tool_input": given}
        return {**payload, **{key: value for key, value in usual.items() if value is not None and value != ""}}

    def start(self, system: System, caller: Caller, payload: Payload) -> SessionStart:
        # This fires at the same time as the first prompt's hook, so let that hook take the home and give the digest.
        return SessionStart("resume" if text_in(payload, "source") == "resume" else "startup", spare=True)

    def is_typed(self, payload: Payload) -> bool:
        return not self.prompt(payload).startswith("<system_notification>")

    def was_scheduled(self, system: System, payload: Payload) -> bool:
        """Search the session's event log for a call that scheduled this prompt.

        The payload cannot tell: a scheduled prompt fires the hook just as a typed one does.
        """
        folder = system.environ.get("COPILOT_HOME") or os.path.join(profile_folder(system.environ), ".copilot")
        record = os.path.join(folder, "session-state", os.path.basename(text_in(payload, "session_id")), "events.jsonl")
        wanted = f'"prompt":{dumps(self.prompt(payload))}'.encode()
        lines = system.files.read_end(record, _TRANSCRIPT_BYTES).splitlines()
        return any(wanted in line and b'"type":"tool.execution_start"' in line for line in lines)

    def tool_call(self, payload: Payload) -> ToolCall:
        call = super().tool_call(payload)
        if call.name == "str_replace_editor" and payload["tool_input"].get("command") == "view":
            return ToolCall(OTHER, call.name)
        if call.name == _LANGUAGE_TOOL and (given := object_in(payload, "tool_input")).get("operation") == "rename":
            return ToolCall(EDIT, call.name, paths=(text_in(given, "file") or ".",))
        is_mcp = call.kind == OTHER and "-" in call.name  # SERVER-TOOL; no built-in tool has a hyphen
        return ToolCall(MCP, "mcp__" + call.name.replace("-", "__", 1)) if is_mcp else call

    def render(self, hook: str, reply: Reply) -> Output:
        """Render a reply, always as JSON with status 0: Copilot shows the model nothing of a hook that fails."""
        answer: dict[str, object] = {"additionalContext": reply.context} if reply.context else {}
        if hook == PRE_TOOL and (objection := reply.deny or reply.ask or reply.failure):
            answer |= {"permissionDecision": "ask" if reply.ask else "deny", "permissionDecisionReason": objection}
        if reply.block:
            answer |= {"decision": "block", "reason": reply.block}
        # Only a line of progress reaches the user.
        told = reply.notice or reply.failure
        lines = [told and {"type": "progress", "message": told}, answer]
        return Output(0, "".join(dumps(line) + "\n" for line in lines if line))

    def _user_file(self, site: setup.Site, *parts: str) -> str:
        return os.path.join(site.user_folder("COPILOT_HOME", ".copilot"), *parts)

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        events: dict[str, list[setup.Json]] = {}
        for hook, event in _EVENTS.items():
            matcher = {"matcher": self.tool_pattern(_LANGUAGE_TOOL, ".*-.*")} if hook == PRE_TOOL else {}
            handler = {"type": "command", "command": site.shell_hook(hook, self), "timeout": 60}
            events[event] = [{**matcher, "hooks": [handler]}]
        folder = self._user_file(site) if site.user else site.in_project(".github")
        servers = os.path.join(folder, "mcp-config.json" if site.user else "mcp.json")
        return [
            setup.Hooks(os.path.join(folder, "hooks", "fmlock.json"), events),
            setup.Server(servers, ("mcpServers",), site.server),
        ]

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        if not folders:
            return []
        file = self._user_file(site, "permissions-config.json")
        keys, otherwise = (
            ("locations", site.repository, "allowed_directories"),
            f"Start it with `--add-dir {folders[0]}`.",
        )
        return [
            setup.Grant("work in the worktrees' folder", file, keys, tuple(folders), comments=True, otherwise=otherwise)
        ]

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        user = self._user_file(site, "settings.json")
        findings = setup.hooks_turned_off(probe, [*map(site.in_project, _PROJECT_SETTINGS), user], self.title)
        if setup.lookup(probe.settings(user), "sandbox", "enabled") is True:
            message = f"the sandbox that {user} turns on hides fmlock from its hooks, so sessions are not guarded"
            findings.append(Finding("problem", self.title, message, "Type `/sandbox disable` in Copilot."))
        if site.user:
            return findings
        is_covered = setup.own_hooks(probe.settings(self._user_file(site, "hooks", "fmlock.json")))
        if not (is_covered or self._trusts(site, probe)):
            message = "it runs no hooks in a folder that you have not trusted, and with `-p` it does not ask"
            fix = f'Start `copilot` in {site.project} and choose "Yes, and remember this folder".'
            findings.append(Finding("warning", self.title, message, fix))
        first, users = site.in_project(".mcp.json"), self._user_file(site, "mcp-config.json")
        has_server = any(setup.lookup(probe.settings(path), "mcpServers", setup.SERVER_NAME) for path in (first, users))
        if site.mcp and os.path.exists(first) and not has_server:
            message = f"it reads {first} in place of .github/mcp.json, so it does not get fmlock's MCP server"
            findings.append(Finding("warning", self.title, message, "Run `fmlock init --user --agent copilot --mcp`."))
        return findings

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> dict[str, bool]:
        listed = probe.settings(self._user_file(site, "config.json")).get("trustedFolders")
        folders = listed if isinstance(listed, list) else []
        return {each: True for each in folders if isinstance(each, str) and "\0" not in each}

    def _trusts(self, site: setup.Site, probe: setup.Probe) -> bool:
        """Does Copilot trust the project? Trust covers a folder's subfolders and its repository's linked worktrees."""
        trusted = set(map(real_path, self.known_folders(site, probe)))
        covering = [each for place in filter(None, (site.project, site.repository)) for each in lineage(place)]
        return site.environ.get("COPILOT_ALLOW_ALL") == "true" or not trusted.isdisjoint(covering)


COPILOT = Copilot("copilot", ("copilot",))
