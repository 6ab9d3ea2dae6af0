"""The click group. A command's module is loaded only when it is named."""

import importlib
import os
import sys

import click

from fmlock.cli.options import Invocation, examples, place_options
from fmlock.errors import FmlockError

# In the order of --help. Each module has a function named after the verb, with the suffix `_command`.
COMMANDS = {
    "init": "init",
    "status": "status",
    "doctor": "doctor",
    "whoami": "whoami",
    "sessions": "sessions",
    "log": "lock",
    "check": "lock",
    "acquire": "lock",
    "release": "takeover",
    "takeover": "takeover",
    "exec": "exec",
    "run": "tasks",
    "watch": "tasks",
    "tasks": "tasks",
    "note": "note",
    "away": "away",
    "startup": "startup",
    "trust": "trust",
    "statusline": "for_agents",
    "hook": "for_agents",
    "mcp": "mcp",
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"fmlock.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("fmlock init .      # then start your agent here", "fmlock status"),
)
@click.version_option(package_name="fmlock", prog_name="fmlock")
@place_options
def cli() -> None:
    """One acting AI agent session per project, and supervision for its background work.

    Exit status: 0 yes, 1 no, 2 misuse, 3 the session cannot be identified, 4 busy or an I/O error.

    \b
    Shell completion, for ~/.bashrc, ~/.zshrc (after compinit) or config.fish:
      eval "$(_FMLOCK_COMPLETE=bash_source fmlock)"
      eval "$(_FMLOCK_COMPLETE=zsh_source fmlock)"
      _FMLOCK_COMPLETE=fish_source fmlock | source
    """


def run_cli(arguments: list[str]) -> int:
    invocation = Invocation()
    try:
        status = cli.main(arguments, "fmlock", obj=invocation, standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130
    except SystemExit as leaving:  # shell completion, and a closed pipe
        return leaving.code if isinstance(leaving.code, int) else 0
    except FmlockError as error:
        return invocation.fail(error)
    except Exception as error:
        if os.environ.get("FMLOCK_DEBUG"):
            raise
        print(f"fmlock: unexpected error: {error!r}. FMLOCK_DEBUG=1 shows where.", file=sys.stderr)
        return 4
    return status if isinstance(status, int) else 0
