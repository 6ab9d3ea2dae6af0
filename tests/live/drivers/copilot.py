"""GitHub Copilot CLI: `-p` and the terminal UI, both approving every tool call."""

from tests.live.drivers.base import DUMMY_KEY, Driver


class Copilot(Driver):
    name = "copilot"
    headless = ("--allow-all", "-p")
    ready = r"/ commands .* mock$"
    busy = r"\bWorking\b.* esc "
    input_line = r"^─{20,}\n\u276f(.*)"
    quit_command = "/exit"

    def configure(self):
        self.config = self.lab.home / ".copilot"
        self.lab.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": "mock",
        }
        self.trust(self.lab.project)

    def trust(self, *folders):
        self.lab.write(self.config / "config.json", {"trustedFolders": list(map(str, folders))})

    def launch(self, *args, **options):
        return super().launch("--allow-all", *args, **options)
