"""The adapter for pi."""

from __future__ import annotations

import os
from urllib.parse import urlsplit

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Payload, text_in
from fmlock.agents.hooks import BY_EXIT, NEVER, ToolCall, Waking
from fmlock.agents.plugin_agent import PluginAgent
from fmlock.core.findings import Finding
from fmlock.core.identity import Caller
from fmlock.core.values import Process
from fmlock.system.files import lineage, real_path
from fmlock.system.machine import System

_ODD_SPACES = dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000), " ")
_PACKAGE = "@earendil-works/pi-coding-agent"
_TRUST_SINCE, _MCP_SINCE = (0, 79, 0), (0, 99, 0)


def _as_pi_reads(path: str) -> str:
    """A tool's path as pi normalises it: a leading `@`, unusual spaces, `file://` and `~/` are resolved."""
    path = path.removeprefix("@").translate(_ODD_SPACES)
    if path.startswith("file://"):
        from urllib.request import url2pathname  # noqa: PLC0415 - slow to load

        return url2pathname(urlsplit(path).path)
    return os.path.expanduser(path) if path[:2] == "~/" else path


class Pi(PluginAgent):
    """The pi coding agent, which is registered through an extension."""

    title, tested_version = "pi", "1.10.0"
    edit_tools, edit_field = ("write", "edit"), "path"
    shell_tools, powershell_tools = ("bash", "powershell"), ("powershell",)
    has_mcp = True

    def dialect(self) -> Dialect:
        return evolve(super().dialect(), unusual_in_paths=("@", "file://", "~/", *map(chr, _ODD_SPACES)))

    def tool_call(self, payload: Payload) -> ToolCall:
        call = super().tool_call(payload)
        return evolve(call, paths=tuple(map(_as_pi_reads, call.paths)))

    def waking(self, caller: Caller, payload: Payload) -> Waking:
        # pi erases its arguments, so only the extension can tell print mode, which drops a follow-up.
        return BY_EXIT if payload.get("interactive") is True else NEVER

    def program_file(self, system: System, process: Process, payload: Payload) -> str:
        script = text_in(payload, "script")  # no file, in a build that is one executable
        return script if os.path.isfile(script) else process.executable

    def _user_folder(self, site: setup.Site) -> str:
        return site.user_folder("PI_CODING_AGENT_DIR", ".pi", "agent")

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        folder = self._user_folder(site) if site.user else site.in_project(".pi")
        # Otherwise the model reaches the tools only by writing scripts.
        server = site.server and {**site.server, "exposure": "direct"}
        servers = setup.Server(os.path.join(folder, "mcp.json"), ("mcpServers",), server)
        return [self.plugin(site, os.path.join(folder, "extensions")), servers]

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        def predates(version: tuple[int, ...]) -> bool:
            return () < probe.version(self.name) < version

        findings = []
        is_covered = site.user or os.path.exists(os.path.join(self._user_folder(site), "extensions", "fmlock.js"))
        trust = is_covered or self._trust(site, probe)
        if not (trust or predates(_TRUST_SINCE)):
            message = (
                "it skips fmlock's extension in a project that you have not trusted, and with `-p` it does not ask"
            )
            how = 'choose "Trust"' if trust is None else 'type `/trust`, choose "Trust", and start it again'
            findings.append(Finding("warning", self.title, message, f"Start `pi` in {site.project} and {how}."))
        if site.mcp and predates(_MCP_SINCE):
            message = "this version has no MCP client, so it gets only the hooks"
            findings.append(Finding("warning", self.title, message, f"Replace it with the npm package {_PACKAGE}."))
        return findings

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> setup.Json:
        return probe.settings(os.path.join(self._user_folder(site), "trust.json"))

    def _trust(self, site: setup.Site, probe: setup.Probe) -> bool | None:
        """Does pi trust the project? The nearest saved decision counts, or else the default. None if pi would ask."""
        saved = self.known_folders(site, probe)
        for each in lineage(real_path(site.project)):
            if isinstance(decision := saved.get(each), bool):
                return decision
        default = probe.settings(os.path.join(self._user_folder(site), "settings.json")).get("defaultProjectTrust")
        return {"always": True, "never": False}.get(str(default))


# The path covers @earendil-works/pi-coding-agent and its former name, @mariozechner/pi-coding-agent.
PI = Pi("pi", ("pi", "pi-signed"), ("/pi-coding-agent/dist/",))
