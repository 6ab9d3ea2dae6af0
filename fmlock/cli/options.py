"""What all commands share: where the home is, `--json`, and the one place where errors become exit statuses."""

import math
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import click

from fmlock.agents import current_caller
from fmlock.cli.quick import print_error
from fmlock.core import codec
from fmlock.core.identity import Caller
from fmlock.core.text import printable
from fmlock.errors import FmlockError, Misuse
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.system.machine import System

F = TypeVar("F", bound=Callable[..., Any])


class Invocation:
    """One run of the command line. Each command gets it as its first argument."""

    def __init__(self, system: System | None = None) -> None:
        self.system = system or System()
        self.places: dict[str, str] = {}
        self.as_json = False

    @cached_property
    def home(self) -> Home:
        return locate(self.system, self.places)

    @cached_property
    def caller(self) -> Caller:
        return current_caller(self.system)

    @property
    def is_person(self) -> bool:
        """No agent is above this command."""
        return not self.caller.harness

    @property
    def has_colour(self) -> bool:
        """Whether the environment allows colour. Click still drops it when the output is not a terminal."""
        return not self.system.environ.get("NO_COLOR") and self.system.environ.get("TERM") != "dumb"

    def require_owner_or_person(self) -> None:
        """Raise unless the caller is a person, the owner, or a session that is free to take the project."""
        if not (self.is_person or Lock(self.home).judge(self.caller).may_acquire):
            Lock(self.home).require(self.caller)

    def show(self, data: object, text: str) -> None:
        """Print `data` under `--json`, else `text`, whose colours are dropped when piped or under NO_COLOR."""
        if self.as_json:
            click.echo(codec.dumps(data, indent=2))
        elif text:
            # Our own colours are the only escapes that a terminal gets.
            text = "".join(
                part if at % 2 else printable(part) for at, part in enumerate(re.split(r"(\x1b\[[\d;]*m)", text))
            )
            click.echo(text, color=None if self.has_colour else False)

    def say(self, text: str) -> None:
        """Print text that comes before the result. Prints nothing under `--json`."""
        if not self.as_json:
            self.show(None, text)

    def confirm(self, question: str, *, yes: bool) -> None:
        """Ask the question unless `yes` is set. Raises Declined on a no, and Misuse if nobody answers."""
        if yes or (answer := self.asks(question)):
            return
        if answer is None:
            raise Misuse("there is nobody to ask, so nothing was changed", "Pass --yes to go ahead.")
        raise Declined("nothing was changed")

    def asks(self, question: str) -> bool | None:
        """Ask a yes-or-no question, and return whether the answer is yes. None if there is no answer."""
        click.echo(f"{question} [y/N] ", nl=False, err=True)
        answer = _read_answer(self.system.timeouts.piped_answer)
        if not (answer.endswith(b"\n") and os.isatty(0)):
            click.echo(err=True)
        return answer.strip().lower() in (b"y", b"yes") if answer else None

    def fail(self, error: FmlockError) -> int:
        """Print the error, also as JSON under `--json`, and return its exit status."""
        if self.as_json:
            facts = {key: value for key, value in vars(error).items() if key not in ("fact", "hint")}
            self.show({"error": type(error).__name__, "message": error.fact, "next_step": error.hint, **facts}, "")
        return print_error(error)


def tell(text: str) -> None:
    """Print a progress message on standard error."""
    with suppress(OSError):  # the command must not fail because nobody reads its progress
        click.echo(f"fmlock: {text}", err=True)


def _read_answer(seconds: float) -> bytes:
    """Read one line from standard input. Empty if there is none.

    A terminal has no time limit. A pipe gets `seconds`, since an agent's shell tool may leave one open that nobody will
    ever write to.
    """
    answer: list[bytes] = []

    def read() -> None:
        with suppress(OSError):
            answer.extend(os.read(0, 1024).partition(b"\n")[:2])

    if os.isatty(0):
        read()
    else:  # in a thread, since Windows cannot poll a pipe
        (reader := threading.Thread(target=read, daemon=True)).start()
        reader.join(seconds)
    return b"".join(answer)


class Declined(FmlockError):
    """The user answered no."""

    exit_status = 1


class Seconds(click.FloatRange):
    """A click type for a finite number of seconds."""

    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if not math.isfinite(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


SECONDS = Seconds(min=0)


def _store_option(context: click.Context, option: click.Parameter, value: str | bool | None) -> None:
    """A click callback that stores `--json`, `--home` or `--state-dir` in the Invocation."""
    invocation = context.ensure_object(Invocation)
    if value is True:
        invocation.as_json = True
    elif value == "":
        raise click.BadParameter("is empty")
    elif value and option.name:
        invocation.places[option.name] = value


def _complete_directory(context: click.Context, option: click.Parameter, start: str) -> Any:
    """Shell completion for an option that takes a directory."""
    return click.Path(file_okay=False).shell_complete(context, option, start)


def place_options(command: F) -> F:
    """A decorator that adds `--home` and `--state-dir` to a command."""
    for name, about in (
        ("--state-dir", "Keep state in DIR."),
        ("--home", "The project (default: the nearest .fmlock/)."),
    ):
        option = click.option(
            name,
            metavar="DIR",
            expose_value=False,
            callback=_store_option,
            shell_complete=_complete_directory,
            help=about,
        )
        command = option(command)
    return command


json_option = click.option("--json", is_flag=True, expose_value=False, callback=_store_option, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def common(command: F) -> F:
    """A decorator that adds `--home`, `--state-dir` and `--json`, and passes the Invocation as first argument."""
    return place_options(json_option(click.make_pass_decorator(Invocation, ensure=True)(command)))  # type: ignore[return-value]


def examples(*lines: str) -> str:
    """A help epilog of example commands, which click does not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
