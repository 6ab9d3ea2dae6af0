"""The adapter for OpenCode."""

from __future__ import annotations

import os
from collections.abc import Sequence

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Payload, subcommand
from fmlock.agents.hooks import BY_EXIT, MCP, NEVER, OTHER, ToolCall, Waking
from fmlock.agents.plugin_agent import PluginAgent, script
from fmlock.core.codec import dumps
from fmlock.core.identity import SERVER, SESSION, Caller, Program, Role
from fmlock.core.values import Process

_GRANT_HEADER = "// Written by `fmlock init`. It lets OpenCode work in this project's worktrees."
_TAKES_VALUE = ("--log-level", "--hostname", "--port", "--model", "-m", "--agent", "--session", "-s", "--prompt")


class OpenCode(PluginAgent):
    """OpenCode, which is registered through a plugin."""

    title, tested_version = "OpenCode", "1.19.5"
    edit_tools, edit_field = ("write", "edit", "multiedit"), "filePath"
    patch_tools, patch_field = ("apply_patch", "patch"), "patchText"
    shell_tools = ("bash",)
    shell_directory = "workdir"
    has_mcp = follows_worktrees = True
    keeps_old_sessions = True
    server_reports_no_end = True

    def dialect(self) -> Dialect:
        return evolve(super().dialect(), mcp_sign="_")

    def role(self, process: Process) -> Role:
        arguments = Program(process).arguments
        # Told to listen, the terminal UI is a server too, which others can attach to.
        listens = any(word.partition("=")[0] in ("--port", "--hostname", "--mdns") for word in arguments)
        return SERVER if listens or subcommand(arguments, _TAKES_VALUE) in ("serve", "web", "acp") else SESSION

    def tool_call(self, payload: Payload) -> ToolCall:
        call = super().tool_call(payload)
        is_mcp = call.kind == OTHER and "_" in call.name
        return ToolCall(MCP, "mcp__" + call.name.replace("_", "__", 1)) if is_mcp else call

    def waking(self, caller: Caller, payload: Payload) -> Waking:
        # `run` exits without taking up a queued prompt. With `--attach` the caller is the server, which stays.
        once = caller.process and subcommand(Program(caller.process).arguments, _TAKES_VALUE) in ("run", "github")
        return NEVER if once else BY_EXIT

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        user = os.path.join(site.user_folder("XDG_CONFIG_HOME", ".config"), "opencode")
        folder = user if site.user else site.in_project(".opencode")
        server = site.server and {"type": "local", "command": [site.server["command"], *site.server["args"]]}
        # OpenCode merges both files, so the team's may be left alone.
        files = [os.path.join(folder, name) for name in ("opencode.json", "opencode.jsonc")]
        chosen = next((file for file in files if not site.is_tracked(file)), files[0])
        servers = [setup.Server(file, ("mcp",), server if file == chosen else None, comments=True) for file in files]
        return [self.plugin(site, os.path.join(folder, "plugins")), *servers]

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        """Grant the folders through a plugin.

        A rule in the project's settings would come after the user's own rules, and so overrule them.
        """
        if not folders:
            return []
        file = site.in_project(".opencode", "plugins", "fmlock-worktrees.js")
        text = f"{_GRANT_HEADER}\nconst FOLDERS = {dumps(list(folders))};\n\n{script('opencode_grant.js')}"
        return [setup.Grant("work in the worktrees' folder", file, (), (text,))]


OPENCODE = OpenCode("opencode", ("opencode",))
