"""Codex: `exec`, and the terminal UI on the shared daemon or, with `open("--no-daemon")`, without it."""

import json

from tests.live.drivers.base import DUMMY_KEY, Driver

# `exec` silently skips hooks that nobody has reviewed. Pass this to run them, or review them with `open()`.
UNREVIEWED_HOOKS = "--dangerously-bypass-hook-trust"

CONFIG = """\
model = "mock"
model_provider = "lab"
model_catalog_json = "{catalog}"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false

[model_providers.lab]
name = "lab"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "LAB_API_KEY"
"""
TRUST_DIALOG = "Trust this folder"
REVIEW_DIALOG = "Hooks need review"


class Codex(Driver):
    name = "codex"
    headless = ("exec",)
    ready = r"^\s+mock .*·"
    busy = r"esc to interrupt"
    input_line = r"^\u203a(.*)"

    def configure(self):
        self.config = self.lab.home / ".codex" / "config.toml"
        self.lab.env["LAB_API_KEY"] = DUMMY_KEY
        self._trust = f'\n[projects."{self.lab.project}"]\ntrust_level = "trusted"\n'
        catalog = self.lab.write(self.config.with_name("lab-models.json"), {"models": [self._mock_model()]})
        self.lab.write(self.config, CONFIG.format(url=self.url, catalog=catalog) + self._trust)
        daemon_settings = self.config.parent / "app-server-daemon" / "settings.json"
        self.lab.write(daemon_settings, {"updater": {"autoUpdateEnabled": False}})

    def _mock_model(self):
        """An unknown model gets no apply_patch, so copy a known one that calls its tools directly."""
        models = json.loads(self.cli("debug", "models", "--bundled").stdout)["models"]
        (known,) = [model for model in models if model["slug"] == "gpt-5.5"]
        return known | {
            "slug": "mock",
            "display_name": "mock",
            "upgrade": None,
            "supports_search_tool": False,
        }

    def configure_more(self, toml):
        """Add tables to the user's config.toml."""
        self.config.write_text(f"{self.config.read_text()}\n{toml}\n")

    def distrust(self):
        """Make the project one that Codex has never seen."""
        self.config.write_text(self.config.read_text().replace(self._trust, ""))

    def open(self, *args, **options):
        """Start the terminal UI, trusting the folder and all hooks if it asks; see `.dialogs`."""
        session = self.launch(*args, **options)
        session.dialogs = []
        while True:
            session.wait_for(f"{TRUST_DIALOG}|{REVIEW_DIALOG}|{self.ready}")
            if session.shows(REVIEW_DIALOG):
                session.press_until("Down", lambda: session.shows(r"\u203a.*Trust all"), "the choice to move")
                self._confirm(session, REVIEW_DIALOG)
            elif session.shows(TRUST_DIALOG):
                self._confirm(session, TRUST_DIALOG)
            elif session.shows(self.ready):
                return session

    @staticmethod
    def _confirm(session, dialog):
        session.press_until("Enter", lambda: not session.shows(dialog), f"{dialog!r} to close")
        session.dialogs.append(dialog)
