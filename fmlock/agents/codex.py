"""The adapter for Codex CLI."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Harness, Payload, subcommand
from fmlock.agents.hooks import (
    AUTO_ARM,
    BY_COMMAND,
    NEVER,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    SESSION_START,
    TURN_END,
    Output,
    Reply,
    Waking,
)
from fmlock.core.codec import dumps
from fmlock.core.findings import Finding
from fmlock.core.identity import SANDBOX, SERVER, SESSION, Caller, Program, Role
from fmlock.core.values import Process
from fmlock.system.machine import System

_TAKES_VALUE = (
    *("-c", "--config", "--enable", "--disable", "-i", "--image", "-m", "--model", "--local-provider", "-p"),
    *("--profile", "-s", "--sandbox", "-C", "--cd", "--add-dir", "-a", "--ask-for-approval"),
)
# Each event, its name in Codex's record of reviewed hooks, and its hooks with their timeouts.
_EVENTS = (
    ("SessionStart", "session_start", {SESSION_START: 60}),
    ("UserPromptSubmit", "user_prompt_submit", {PROMPT: 60}),
    ("PreToolUse", "pre_tool_use", {PRE_TOOL: 60}),
    ("Stop", "stop", {AUTO_ARM: 30, TURN_END: 30}),
    ("Interrupt", "interrupt", {TURN_END: 3}),
    ("SubagentStop", "subagent_stop", {TURN_END: 30}),
    ("SessionEnd", "session_end", {SESSION_END: 3}),
)


class Codex(Harness):
    """Codex CLI, which runs hooks only once the user has reviewed them, and is woken by `codex queue`."""

    title, tested_version = "Codex", "0.177.3"
    patch_tools, patch_field = ("apply_patch",), "command"
    shell_tools = ("Bash",)
    shell_directory = "workdir"
    # The root session's id, in a sub-agent too. Hooks never read it, since Codex does not overwrite it for them.
    session_variable = shell_mark = "CODEX_SESSION_ID"
    mcp_session_key = "sessionId"
    has_launcher = can_be_woken = True
    keeps_old_sessions = True

    def dialect(self) -> Dialect:
        return evolve(super().dialect(), tools_run_in_session=True, unusual_fields={"hook_event_name": ("Interrupt",)})

    def role(self, process: Process) -> Role:
        program = Program(process)
        if "codex-linux-sandbox" in program.names:
            return SANDBOX
        # Anywhere among the arguments: a server mistaken for a session would make owners of all that it hosts.
        return SERVER if "app-server" in program.arguments or "mcp-server" in program.arguments else SESSION

    def hides_itself(self, environ: Mapping[str, str]) -> bool:
        # For macOS, where only the process's name may be visible, cut too short to be recognised.
        return environ.get("CODEX_SANDBOX") == "seatbelt" and self.session_variable in environ

    def how_to_enter(self, folder: str) -> str:
        # Its sandbox keeps `.git` read-only, even for a session that was started in the worktree.
        return f"{super().how_to_enter(folder)} In a sandbox, commit and land with `require_escalated`."

    def session_directory(self, system: System, payload: Payload) -> str:
        # Before a tool the payload has the call's `workdir`, while the hook itself runs where the session does.
        return system.working_directory() if "tool_name" in payload else super().session_directory(system, payload)

    def was_cut_short(self, payload: Payload) -> bool:
        return payload.get("hook_event_name") == "Interrupt"

    def is_final(self, payload: Payload) -> bool:
        return not self.is_subagent(payload) and super().is_final(payload)

    def waking(self, caller: Caller, payload: Payload) -> Waking:
        if not (caller.process and caller.process.executable and caller.session):
            return NEVER
        once = subcommand(Program(caller.process).arguments, _TAKES_VALUE) in ("exec", "e", "review", "mcp-server")
        return NEVER if once else BY_COMMAND

    def wake_command(self, executable: str, session: str, text: str) -> list[str]:
        return [executable, "queue", f"--thread={session}", f"--message={text}"]

    def render(self, hook: str, reply: Reply) -> Output:
        # In JSON, because the registration turns every failing status of a Stop hook into a harmless 1.
        if reply.block:
            return Output(0, dumps({"decision": "block", "reason": reply.block}) + "\n")
        return super().render(hook, reply)

    def _folder(self, site: setup.Site, *, user: bool) -> str:
        return site.user_folder("CODEX_HOME", ".codex") if user else site.in_project(".codex")

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        events: dict[str, list[setup.Json]] = {}
        for event, _, hooks in _EVENTS:
            matcher = {"matcher": self.tool_pattern("mcp__.*")} if PRE_TOOL in hooks else {}
            handlers = [
                {"type": "command", "command": site.shell_hook(hook, self), "timeout": timeout}
                for hook, timeout in hooks.items()
            ]
            events[event] = [{**matcher, "hooks": handlers}]
        folder = self._folder(site, user=site.user)
        server = setup.TomlServer(os.path.join(folder, "config.toml"), "mcp_servers", site.server)
        return [setup.Hooks(os.path.join(folder, "hooks.json"), events, optional=("Interrupt", "SubagentStop")), server]

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        if not folders:
            return []
        user, project = (os.path.join(self._folder(site, user=each), "config.toml") for each in (True, False))
        says, otherwise = "write in the worktrees' folder", f"Start it with `--add-dir {folders[0]}`."
        profile, where = setup.first_setting(probe, (project, user), "default_permissions")
        keys = ("sandbox_workspace_write", "writable_roots")
        listed = setup.lookup(probe.settings(user), *keys)
        # A relative root starts at the folder of the file that names it.
        own = [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
        carried = tuple(each if each[:1] == "~" else os.path.join(os.path.dirname(user), each) for each in own)
        obstacle = f"`default_permissions` in {where} replaces its list of writable folders" if profile else ""
        return [
            setup.Grant(says, project, keys, tuple(folders), carried=carried, otherwise=otherwise, obstacle=obstacle)
        ]

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> object:
        return probe.settings(os.path.join(self._folder(site, user=True), "config.toml")).get("projects")

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        user, project = (os.path.join(self._folder(site, user=each), "config.toml") for each in (True, False))
        findings = [
            Finding("problem", self.title, f"`features.{key}` in {path} turns all hooks off", "Remove that setting.")
            for path in (user, project)
            for key in ("hooks", "codex_hooks")
            if setup.lookup(probe.settings(path), "features", key) is False
        ]
        settings, file = probe.settings(user), self._hooks_in_effect(site)
        if site.worktree != site.repository and not (site.user or setup.own_hooks(probe.settings(file))):
            if setup.own_hooks(probe.settings(os.path.join(self._folder(site, user=True), "hooks.json"))):
                return findings
            message = f"in a linked worktree it takes its hooks from {file}, which lacks fmlock's"
            fix = "Run `fmlock init --agent codex` in the main worktree too, or here with `--user`."
            return [*findings, Finding("problem", self.title, message, fix)]
        reviews = [
            (setup.lookup(settings, "hooks", "state", key), digest) for key, digest in self._review_hashes(file, probe)
        ]
        if any(setup.lookup(review, "enabled") is False for review, _ in reviews):
            fix = "Turn it on with `/hooks` in Codex."
            findings.append(Finding("problem", self.title, f"one of fmlock's hooks is turned off in {user}", fix))
        levels = [setup.lookup(settings, "projects", each, "trust_level") for each in (site.project, site.repository)]
        reviewed = reviews and all(setup.lookup(review, "trusted_hash") == digest for review, digest in reviews)
        if not (reviewed and (site.user or "trusted" in levels)):
            message = "it silently skips hooks until you have reviewed them, and again whenever they change"
            fix = f'Start `codex` in {site.project}, trust the folder, and choose "Trust all" at "Hooks need review".'
            findings.append(Finding("warning", self.title, message, fix))
        return findings

    def _hooks_in_effect(self, site: setup.Site) -> str:
        """The hooks.json that Codex loads. A linked worktree's own only makes Codex look for the main worktree's."""
        file = os.path.join(self._folder(site, user=site.user), "hooks.json")
        return file if site.user else site.repository + file.removeprefix(site.worktree)

    def _review_hashes(self, file: str, probe: setup.Probe) -> Iterator[tuple[str, str]]:
        """For each registered hook, the key and hash that Codex records its review under. Not a promised format."""
        import hashlib  # noqa: PLC0415 - loads OpenSSL

        settings, labels = probe.settings(file), {event: label for event, label, _ in _EVENTS}
        for event, group_number, number in setup.own_hooks(settings):
            group, label = settings["hooks"][event][group_number], labels.get(event)
            identity = {**group, "event_name": label, "hooks": [{"async": False, **group["hooks"][number]}]}
            text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            digest = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()
            yield f"{file}:{label}:{group_number}:{number}", f"sha256:{digest}"


CODEX = Codex("codex", ("codex",))
