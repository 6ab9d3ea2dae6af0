"""`fmlock hook` and `fmlock statusline`, as `--help` lists them. Agents' calls are answered before click is loaded."""

import click

from fmlock.agents.hooks import HOOKS
from fmlock.cli.options import Invocation, examples, place_options
from fmlock.cli.statusline import run_statusline
from fmlock.fastpath.payload import Input
from fmlock.hooks.entry import run_hook


@click.command("statusline", epilog=examples('"statusLine": {"type": "command", "command": "fmlock statusline"}'))
@place_options
@click.make_pass_decorator(Invocation, ensure=True)
def statusline_command(run: Invocation) -> int:
    """Print one short line for Claude Code's status line."""
    return run_statusline(run.places, run.system, Input())


@click.command("hook", epilog=examples("""echo '{"session_id": "a1"}' | fmlock hook prompt"""))
@click.argument("name", type=click.Choice(HOOKS))
@click.make_pass_decorator(Invocation, ensure=True)
def hook_command(run: Invocation, name: str) -> int:
    """Answer an agent's hook. `init` registers these."""
    return run_hook([name], run.places, run.system, Input())
