"""OpenCode: `run`, the terminal UI, and clients of one shared server."""

from tests.live.drivers.base import DUMMY_KEY, Driver

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class OpenCode(Driver):
    name = "opencode"
    headless = ("run",)
    ready = r"ctrl\+p commands"
    busy = r"esc interrupt"
    input_line = r"┃(.*)\n(?:\s*┃.*\n){2}\s*╹"
    quit_command = "/exit"

    def configure(self):
        self.config = self.lab.home / ".config" / "opencode" / "opencode.json"
        self.lab.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in SWITCHED_OFF}
        self.lab.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": DUMMY_KEY},
            "models": {"mock": {}},
        }
        settings = {"model": "lab/mock", "enabled_providers": ["lab"], "provider": {"lab": provider}}
        self.lab.write(self.config, settings)

    def serve(self, port=4096, **options):
        """Start a server and return its terminal.

        Join it with `play(..., args=["--attach", server.url])` or `open("attach", server.url)`.
        """
        server = self.lab.terminal(self.name, "serve", "--port", port, **options)
        server.url = server.wait_for(r"listening on (http://\S+)")[1]
        return server
