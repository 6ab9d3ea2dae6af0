"""pi."""

import os

from fmlock.core.identity import Caller
from fmlock.harnesses.base import BY_EXIT, NEVER, ToolCall
from fmlock.harnesses.plugged import Plugged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.harnesses.base import Payload, Waking
    from fmlock.harnesses.setup import Advice, Probe, Registration, Site

_ODD_SPACES = dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000), " ")


class Pi(Plugged):
    title = "pi"
    edit_tools, edit_field = ("write", "edit"), "path"
    shell_tools = ("bash",)

    def tool_call(self, payload: "Payload") -> ToolCall:
        call = super().tool_call(payload)
        # As pi's own tools read a path.
        paths = (path.removeprefix("@").translate(_ODD_SPACES) for path in call.paths)
        return call.replace(paths=tuple(os.path.expanduser(path) if path[:2] == "~/" else path for path in paths))

    def waking(self, caller: Caller, payload: "Payload") -> "Waking":
        # pi erases its arguments, so only the extension can tell print mode, which drops a follow-up.
        return BY_EXIT if payload.get("interactive") is True else NEVER

    def entries(self, site: "Site") -> "list[Registration]":
        folder = site.user_folder("PI_CODING_AGENT_DIR", ".pi", "agent") if site.user else site.in_project(".pi")
        return [self.plugin(site, os.path.join(folder, "extensions"))]

    def advice(self, site: "Site", probe: "Probe") -> "Advice":
        from fmlock.core.findings import Finding

        return [Finding("warning", self.title, "it has no MCP client, so it gets only the hooks")] if site.mcp else []


PI = Pi("pi", ("pi", "pi-signed"), ("/pi-coding-agent/dist/",))
