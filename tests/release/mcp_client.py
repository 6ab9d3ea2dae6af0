"""The registered MCP server, spoken to without the SDK, whose import costs more than a second."""

import itertools
import json
import os

from tests.support import eventually


class Server:
    def __init__(self, world, host):
        entry = json.loads((world.home / ".mcp.json").read_text())["mcpServers"]["fmlock"]
        pipe, self._numbers = world.scratch_name(), itertools.count(1)
        os.mkfifo(pipe)
        self._requests = os.open(pipe, os.O_RDWR)
        self.process = host.start("sh", "-c", 'exec "$@" <"$0"', pipe, entry["command"], *entry["args"])

    def __enter__(self):
        client = {"name": "test", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        return self

    def __exit__(self, *_):
        os.close(self._requests)

    def _send(self, **message):
        os.write(self._requests, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _answer(self, number):
        assert not self.process.done, self.process.result()
        messages = [json.loads(line) for line in self.process.output.split("\n")[:-1] if line.startswith("{")]
        return next((message for message in messages if message.get("id") == number), None)

    def ask(self, method, **parameters):
        number = next(self._numbers)
        self._send(id=number, method=method, params=parameters)
        answer = eventually(lambda: self._answer(number), f"an answer to {method}")
        assert "result" in answer, answer
        return answer["result"]

    def call(self, tool, **arguments):
        """The tool's JSON, or None if it refuses."""
        result = self.ask("tools/call", name=tool, arguments=arguments)
        return None if result.get("isError") else json.loads(result["content"][0]["text"])
