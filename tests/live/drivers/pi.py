"""pi: `-p` and the terminal UI."""

from tests.live.drivers.base import DUMMY_KEY, Driver


class Pi(Driver):
    name = "pi"
    headless = ("-p",)
    ready = r"\bmock$"
    busy = r"^─+ . Working ─"
    input_line = r"^─.*─{20}\n(?:(.*)\n)??─{20,}$"

    def configure(self):
        self.config = self.lab.home / ".pi" / "agent"
        self.lab.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        provider = {
            "api": "openai-completions",
            "baseUrl": f"{self.url}/v1",
            "apiKey": DUMMY_KEY,
            "models": [{"id": "mock"}],
        }
        self.lab.write(self.config / "models.json", {"providers": {"lab": provider}})
        self.lab.write(self.config / "settings.json", {"defaultProvider": "lab", "defaultModel": "mock"})
        self.lab.write(self.config / "trust.json", {str(self.lab.project): True})
