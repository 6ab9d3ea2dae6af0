"""`--help` and shell completion."""

import re
import shlex
import shutil
from itertools import groupby

import click
import pytest

from fmlock.cli.main import COMMANDS, cli
from tests.support.screen import Screen

JARGON = re.compile(r"(?i)(?<![-/|{\w])(?:homes?|tenure|anchor|binding|auto-arm|doorbell|fence)(?![/|\w])")


def every_command(command=cli, path=()):
    yield path
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from every_command(command.get_command(context, name), (*path, name))


def parse(words):
    """Raises if the real command line would not accept them."""
    command, context = cli, None
    while isinstance(command, click.Group):
        context = click.Context(command, parent=context)
        if not (words := click.Command.parse_args(command, context, list(words))):
            return
        _, command, words = command.resolve_command(context, words)
    command.make_context(command.name, words, parent=context)


@pytest.mark.parametrize("path", list(every_command()), ids=lambda path: " ".join(path) or "fmlock")
def test_help_has_an_example_that_parses(world, path):
    result = world.terminal.fmlock(*path, "--help", cwd=world.user)
    examples = result.out.partition("Example:")[2]
    assert result.status == 0 and all(word in examples for word in ("fmlock", *path))
    assert not JARGON.findall(result.out)
    for line in examples.splitlines():
        for _, command in groupby(shlex.split(line, comments=True), lambda word: word in ("&&", "|")):
            program, *words = command
            if program == "fmlock":
                parse(words)


def test_the_commands_that_a_person_needs_come_first(world):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", world.terminal.fmlock("--help").out)
    assert listed[:5] == ["init", "status", "takeover", "run", "doctor"] and sorted(listed) == sorted(COMMANDS)


def test_an_unknown_command_is_misuse(world):
    result = world.terminal.fmlock("stauts")
    assert result.status == 2 and "--help" in result.err


SHELLS = {"bash": ("--norc", "-i"), "zsh": ("-f", "-i"), "fish": ("--no-config", "-c")}


def documented_setup(world, shell):
    program = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    (line,) = [line.strip() for line in world.terminal.fmlock("--help").out.splitlines() if f"{shell}_source" in line]
    return (program, *SHELLS[shell]), line


@pytest.mark.real
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_verbs_options_and_directories(world, shell):
    argv, setup = documented_setup(world, shell)
    (world.home / "subfolder").mkdir()
    with Screen(world.terminal, *argv) as screen:
        prelude = "autoload -U compinit; compinit -u; " if shell == "zsh" else ""
        screen.type(f"{prelude}{setup}; echo set''up\n")
        screen.expect("setup")
        for typed, rest in ("takeo", "ver"), ("status --wa", "tch"), ("tasks canc", "el"), ("log --home subf", "older"):
            screen.type(f"fmlock {typed}\t")
            screen.expect(rest)
            screen.type("\x15")


@pytest.mark.real
def test_fish_completes_verbs_and_options(world):
    argv, setup = documented_setup(world, "fish")

    def offered(typed):
        output = world.terminal.run(*argv, f"{setup}; complete -C {shlex.quote(typed)}").out
        return {line.split("\t")[0] for line in output.splitlines()}

    assert offered("fmlock ") == set(COMMANDS)
    assert offered("fmlock status --wa") == {"--watch"}
