"""What all commands share: where the home is, `--json`, and the one place where errors become exit statuses."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import click

from fmlock.cli.quick import complain
from fmlock.core import structured
from fmlock.core.identity import Caller
from fmlock.errors import FmlockError, Misuse
from fmlock.harnesses import current_caller
from fmlock.locate import locate
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock
from fmlock.system import System

F = TypeVar("F", bound=Callable[..., Any])


class Invocation:
    """One run of the command line. Each command gets it as its first argument."""

    def __init__(self) -> None:
        self.system = System()
        self.places: dict[str, str] = {}
        self.as_json = False

    @cached_property
    def home(self) -> Home:
        return locate(self.system, **self.places)

    @cached_property
    def caller(self) -> Caller:
        return current_caller(self.system)

    @property
    def is_person(self) -> bool:
        """No agent is above this command."""
        return not self.caller.harness

    def require_owner_or_person(self) -> None:
        if not (self.is_person or Lock(self.home).judge(self.caller).may_acquire):
            Lock(self.home).require(self.caller)

    def show(self, data: object, text: str) -> None:
        """`data` under `--json`, else `text`, whose colours are dropped when piped or under NO_COLOR."""
        if self.as_json:
            click.echo(structured.dumps(data, indent=2))
        elif text:
            click.echo(text, color=False if self.system.environ.get("NO_COLOR") else None)

    def confirm(self, question: str, *, yes: bool) -> None:
        if yes:
            return
        try:
            agreed = click.confirm(question, err=True)
        except click.Abort:
            raise Misuse("there is nobody to ask, so nothing was changed", "Pass --yes to go ahead.") from None
        if not agreed:
            raise Declined("nothing was changed")

    def fail(self, error: FmlockError) -> int:
        if self.as_json:
            facts = {key: value for key, value in vars(error).items() if key not in ("fact", "hint")}
            self.show({"error": type(error).__name__, "message": error.fact, "next_step": error.hint, **facts}, "")
        return complain(error)


class Declined(FmlockError):
    exit_status = 1


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if not math.isfinite(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


SECONDS = Seconds(min=0)


def _remember(context: click.Context, option: click.Parameter, value: str | bool | None) -> None:
    invocation = context.ensure_object(Invocation)
    if value is True:
        invocation.as_json = True
    elif value == "":
        raise click.BadParameter("is empty")
    elif value and option.name:
        invocation.places[option.name] = value


def place_options(command: F) -> F:
    for name, about in (
        ("--state-dir", "Keep state in DIR."),
        ("--home", "The home (default: the nearest .fmlock/)."),
    ):
        command = click.option(name, metavar="DIR", expose_value=False, callback=_remember, help=about)(command)
    return command


json_option = click.option("--json", is_flag=True, expose_value=False, callback=_remember, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def common(command: F) -> F:
    """`--home`, `--state-dir`, `--json`, and the Invocation as first argument."""
    return place_options(json_option(click.make_pass_decorator(Invocation, ensure=True)(command)))  # type: ignore[return-value]


def examples(*lines: str) -> str:
    """An epilog that click does not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
