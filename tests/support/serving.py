"""The SDK's real client, talking to a server that runs below a puppet."""

import json
import os
from contextlib import contextmanager

from fmlock.system.own_command import own_command


class Connection:
    def __init__(self, portal, client, process):
        self._portal, self._client, self.process = portal, client, process

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def begin(self, tool, meta=None, **arguments):
        """A future of the raw result."""
        return self._portal.start_task_soon(lambda: self._client.call_tool(tool, arguments, 120, meta=meta))

    def text(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    def call(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def refusal(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert result.is_error, result
        return result.content[0].text


@contextmanager
def serve(host, *command, **options):
    """Starts `command`, by default `fmlock mcp`, below `host` and behind a shell, as a wrapper would.

    The client insists on starting its own child, so that child only relays two pipes.
    """
    # Over a second to load, which most workers need not spend.
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    requests, answers = host.world.scratch_name(), host.world.scratch_name()
    os.mkfifo(requests)
    os.mkfifo(answers)
    wrapper = 'exec <"$1" >"$2"; shift 2; "$@"; exit'
    process = host.start("sh", "-c", wrapper, "sh", requests, answers, *(command or own_command("mcp")), **options)
    relay = StdioServerParameters(command="sh", args=["-c", 'cat "$2" & exec cat >"$1"', "sh", requests, answers])
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(relay)) as client:
        yield Connection(portal, client, process)
