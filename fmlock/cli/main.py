"""The click group. A command's module is loaded only when it is named."""

import importlib
import io

import click

from fmlock.cli.options import Invocation, examples, place_options
from fmlock.core.text import harmless
from fmlock.errors import FmlockError
from fmlock.system.machine import System

# In the order of --help: each heading, and its verbs as VERB:MODULE. The module defines VERB_command.
GROUPS = {
    "Everyday": "init:init status:status takeover:takeover run:tasks doctor:doctor uninstall:init",
    "Side by side": "worktree:worktrees land:land env:env",
    "Sessions": "sessions:sessions whoami:whoami log:lock note:note release:takeover saved:saved",
    "Background work": "tasks:tasks watch:tasks startup:startup trust:trust away:away",
    "For scripts": "exec:exec check:lock acquire:lock",
    "Run by agents": "hook:for_agents statusline:for_agents mcp:mcp",
}
COMMANDS = dict(each.split(":") for verbs in GROUPS.values() for each in verbs.split())


class Verbs(click.Group):
    """A click group that imports commands on demand, and lists them under headings in `--help`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return getattr(importlib.import_module(f"fmlock.cli.{module}"), f"{cmd_name}_command") if module else None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, verbs in GROUPS.items():
            commands = [self.get_command(ctx, each.partition(":")[0]) for each in verbs.split()]
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:10}", each.get_short_help_str(90)) for each in commands if each])
        click.Command.format_options(self, ctx, formatter)


@click.group(
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""Exit status: 0 yes, 1 no, 2 misuse, 3 the session cannot be identified, 4 busy or an I/O error.

\b
Shell completion, for ~/.bashrc, ~/.zshrc (after compinit) or config.fish:
  eval "$(_FMLOCK_COMPLETE=bash_source fmlock)"
  eval "$(_FMLOCK_COMPLETE=zsh_source fmlock)"
  _FMLOCK_COMPLETE=fish_source fmlock | source

"""
    + examples("fmlock init .      # then start your agent here", "fmlock status"),
)
@click.version_option(package_name="fmlock", prog_name="fmlock")
@place_options
def cli() -> None:
    """One AI agent session owns a project; the others are read-only. Its long commands wake it with the result."""


def run_cli(arguments: list[str], system: System | None) -> int:
    """Run a command through click, and return its exit status. Expected errors are printed, not raised."""
    invocation = Invocation(system)
    try:
        status = cli.main(arguments, "fmlock", obj=invocation, standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(harmless(shown.getvalue()), err=True, nl=False)
        return error.exit_code
    except click.Abort:
        return 130
    except SystemExit as leaving:  # shell completion, and a closed pipe
        return leaving.code if isinstance(leaving.code, int) else 0
    except FmlockError as error:
        return invocation.fail(error)
    return status if isinstance(status, int) else 0
