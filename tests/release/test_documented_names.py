"""The commands, options, settings and Python names in the latest release's manual are all still there."""

import inspect
import re
from operator import attrgetter

import click
import pytest

import fmlock
import fmlock.testing
from fmlock.cli.main import cli
from tests.api.test_errors import every_error
from tests.release.installation import RELEASES, unpack

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    unpack(RELEASES[-1], folder := tmp_path_factory.mktemp("manual"), "docs")
    return folder / "docs"


def rows(page, heading):
    """The cells of each row in the tables with this first column."""
    tables = re.findall(rf"(?m)^\| {re.escape(heading)} \|.*\n\|[-| ]+\n((?:\|.*\n)+)", page.read_text())
    assert tables, heading
    return [re.split(r"(?<!\\)\|", line)[1:-1] for table in tables for line in table.splitlines()]


def quoted(cell):
    return re.findall(r"`(.*?)`", cell)


def test_commands_and_their_options(manual):
    for usage in (each for row in rows(manual / "commands.md", "Command") for each in quoted(row[0])):
        name, _, rest = usage.partition(" ")
        context = click.Context(cli)
        command = cli.get_command(context, name)
        assert command, usage
        offered = {word for each in command.params for word in (*each.opts, *getattr(each.type, "choices", ()))}
        offered |= set(command.list_commands(context) if isinstance(command, click.Group) else ())
        assert set(re.findall(r"(?<![\w-])-{0,2}[a-z][a-z-]*", rest)) <= offered, usage


def test_settings(world, manual):
    """Each key is given a value that none takes, and is then faulted for that and not as unknown."""

    def problem_with(key):
        world.settings(f"{key} = 1979-05-27", trust=False)
        (problem,) = world.open_home().settings.problems
        return problem.rpartition("config.toml")[2]

    assert "unknown" in problem_with("no_such_key")
    for key in (each for row in rows(manual / "settings.md", "Key") for each in quoted(row[0])):
        assert "unknown" not in problem_with(key)


def assert_offers(owner, usage):
    """`usage` is a name, or a call. Its parameters must have their defaults, and the positional ones their places."""
    name, is_call, parameters = usage.partition("(")
    found = getattr(owner, name)
    if is_call:
        documented = inspect.signature(eval(f"lambda {parameters.removesuffix(')')}: None")).parameters.values()
        offered = inspect.signature(found).parameters
        for place, each in enumerate(documented):
            assert offered[each.name].default == each.default, usage
            assert each.kind == each.KEYWORD_ONLY or list(offered)[place] == each.name, usage


def test_the_library(manual):
    page, machine = manual / "library.md", fmlock.testing.FakeMachine()
    project = fmlock.find_project(system=machine.session().shell())
    for owner, heading in ((fmlock, "Name"), (project, "`Project` method")):
        for row in rows(page, heading):
            assert_offers(owner, quoted(row[0])[0])
    snapshot = fmlock.Snapshot.from_json(project.acquire().to_json())
    values = {"Project": project, "StateDir": project.state, "Session": project.current_session(), "Snapshot": snapshot}
    for name, meaning in rows(page, "Name"):
        if has := re.search(r"Has (.*?)(?: \(|\. |$)", meaning):
            attrgetter(*quoted(has[1]))(values[re.search(r"\w+", name)[0]])
    errors = {type(each): each for each in every_error()}
    for name, base, _, facts in rows(page, "Exception"):
        error = errors[getattr(fmlock, *quoted(name))]
        assert isinstance(error, getattr(fmlock, *quoted(base), Exception))
        assert [fact for fact in quoted(re.sub(r"\(.*?\)+", "", facts)) if not hasattr(error, fact)] == []


def test_the_fake_machine(manual):
    machine = fmlock.testing.FakeMachine(seed=0)
    for row in rows(manual / "testing.md", "Member"):
        for usage in quoted(row[0]):
            assert_offers(machine if hasattr(machine, usage.partition("(")[0]) else machine.session(), usage)
    assert not issubclass(fmlock.testing.Killed, Exception)


def test_a_failure_has_its_exit_status_and_names_its_exception_in_json(world):
    def failure(caller, *arguments, **options):
        done = caller.fmlock(*arguments, "--json", **options)
        return done.status, done.json["error"]

    owner, reader, lock = world.owner(), world.claude(), world.home / ".fmlock/state/.lock"
    assert failure(reader, "acquire") == (1, "Held")
    assert failure(owner, "tasks", "log", "missing") == (2, "Misuse")
    assert failure(reader, "acquire", cwd=world.user) == (2, "NoHome")
    assert failure(world.terminal, "acquire") == (3, "Unidentified")
    lock.write_text("garbage\n")
    assert failure(reader, "acquire") == (1, "Damaged")
