"""Gemini CLI: `-p` and the terminal UI, both approving every tool call."""

from tests.live.drivers.base import DUMMY_KEY, Driver

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "tools": {"useRipgrep": False},
}


class Gemini(Driver):
    name = "gemini"
    headless = ("--yolo", "-p")
    ready = r"Type your message"
    busy = r"esc to cancel|Executing Hook"
    input_line = r"^[│ ]+[*>] (.*)"

    def configure(self):
        self.config = self.lab.home / ".gemini"
        self.lab.env |= {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": self.url}
        self.lab.write(self.config / "settings.json", SETTINGS)
        self.lab.write(self.config / "trustedFolders.json", {str(self.lab.project): "TRUST_FOLDER"})

    def launch(self, *args, **options):
        return super().launch("--yolo", *args, **options)
