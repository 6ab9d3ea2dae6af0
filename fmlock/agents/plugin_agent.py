"""Agents that have plugins instead of hooks. The scripts in plugins/ use the usual dialect of payloads and replies."""

from __future__ import annotations

import os
from collections.abc import Mapping

from attrs import evolve

from fmlock.agents import setup
from fmlock.agents.base import Dialect, Harness, Payload
from fmlock.core.codec import dumps
from fmlock.core.values import Process

_HEADER = "// Written by `fmlock init`, which overwrites any edit. It only passes this agent's events to `fmlock hook`."


def script(name: str) -> str:
    """The text of a file in plugins/."""
    with open(os.path.join(os.path.dirname(__file__), "plugins", name), encoding="utf-8") as file:
        return file.read()


class PluginAgent(Harness):
    """The base adapter for an agent whose events a JavaScript plugin passes to `fmlock hook`."""

    session_variable, session_form = "FMLOCK_AGENT_SESSION", "{pid}:{session}"
    can_be_woken = True
    has_mcp = False  # it has MCP tools, which the plugin knows by an underscore in their names

    def dialect(self) -> Dialect:
        return evolve(super().dialect(), unusual_fields={"cut_short": ()})

    def shell_session(self, environ: Mapping[str, str], process: Process | None) -> str:
        # Without the plugin nothing overwrites the variable, so it counts only if it names this very process.
        pid, _, session = environ.get(self.session_variable, "").partition(":")
        return session if process and pid == str(process.pid) else ""

    def was_cut_short(self, payload: Payload) -> bool:
        return payload.get("cut_short") is True

    def plugin(self, site: setup.Site, folder: str) -> setup.Plugin:
        """The fmlock.js to write in `folder`: this site's constants, the shared script, and the agent's own."""
        constants = {
            "COMMAND": site.hook_command("--agent", self.name),
            "WITHOUT_LAUNCHER": site.without_launcher() or None,
            "TOOLS": [*self.edit_tools, *self.patch_tools, *self.shell_tools],
            "HAS_MCP": self.has_mcp,
            "SESSION_VARIABLE": self.session_variable,
        }
        parts = [_HEADER + "\n" + "".join(f"const {name} = {dumps(value)};\n" for name, value in constants.items())]
        parts += map(script, ("conversation.js", f"{self.name}.js"))
        return setup.Plugin(os.path.join(folder, "fmlock.js"), "\n".join(parts))
