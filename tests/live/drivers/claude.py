"""Claude Code: print mode, the terminal UI, background sessions and the Bash sandbox."""

import json
import re

from tests.live.drivers.base import DUMMY_KEY, Driver


class Claude(Driver):
    name = "claude"
    headless = ("-p",)
    input_line = r"^─{20}.*\n\u276f(.*)"
    ready = input_line
    busy = r"esc to interrupt"
    quit_command = "/exit"

    def configure(self):
        self.config = self.lab.home / ".claude"
        self.lab.env |= {
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_AUTOUPDATER": "1",
            # On a slow machine `claude -p` would send its first request before an MCP server has listed its tools.
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",
            "ENABLE_TOOL_SEARCH": "false",  # Offer every tool at once, so a script can call it by name.
        }
        onboarded = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
            "projects": {str(self.lab.project): {"hasTrustDialogAccepted": True}},
        }
        self.lab.write(self.lab.home / ".claude.json", onboarded)
        self.lab.write(self.config / "settings.json", {"disableAutoMode": "disable"})
        self.allow()

    def settings(self, **changes):
        """Set top-level keys of the user's settings, and keep the rest."""
        path = self.config / "settings.json"
        self.lab.write(path, json.loads(path.read_text()) | changes)

    def trust(self, folder):
        path = self.lab.home / ".claude.json"
        known = json.loads(path.read_text())
        known["projects"][str(folder)] = {"hasTrustDialogAccepted": True}
        self.lab.write(path, known)

    def allow(self, *tools):
        """Let these tools, such as `mcp__server`, run unasked beside the usual ones."""
        usual = ["Bash", "Read", "Write", "Edit", "NotebookEdit", "Agent"]
        self.settings(permissions={"defaultMode": "default", "allow": [*usual, *tools]})

    def sandbox(self):
        """Put the Bash calls of later sessions in the real sandbox."""
        self.settings(sandbox={"enabled": True, "failIfUnavailable": True})

    def background(self, prompt, *args, **options):
        """Run `claude --bg`, and return the short id that `attach`, `logs` and `stop` take."""
        said = self.cli("--bg", prompt, *args, **options).stdout
        short_id = re.search(r"\b[0-9a-f]{8}\b", said)
        assert short_id, f"claude --bg named no session: {said}"
        return short_id[0]

    def agents(self):
        """The live sessions, each with `pid`, `sessionId` and `kind`."""
        return json.loads(self.cli("agents", "--json").stdout)
