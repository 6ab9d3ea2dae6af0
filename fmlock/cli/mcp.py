"""`fmlock mcp`: starting the MCP server."""

import sys

import click

from fmlock.cli.options import Invocation, examples, place_options
from fmlock.errors import Misuse
from fmlock.system import quoting


@click.command("mcp", epilog=examples("fmlock init --mcp   # registers this server with your agents"))
@place_options
@click.make_pass_decorator(Invocation, ensure=True)
def mcp_command(run: Invocation) -> None:
    """Serve the MCP tools on standard input and output. An agent starts this."""
    try:
        from fmlock.mcp.server import build_server  # noqa: PLC0415 - needs an extra
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "fmlock":
            raise
        raise Misuse(
            f"`fmlock mcp` needs version 2 of the MCP SDK, which cannot be loaded: {error}",
            "Install fmlock again with its extra, from a checkout or a git URL: "
            f"`{quoting.command([sys.executable])} -m pip install 'PATH_TO_CHECKOUT[mcp]'`, "
            "or `uv tool install --force 'fmlock[mcp] @ git+URL'`.",
        ) from None
    build_server(run.system, run.places).run()
