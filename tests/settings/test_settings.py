"""config.toml as people save it, and as they get it wrong."""

import os
import re
import tomllib

import pytest
from attrs import evolve

from fmlock.settings import SETTINGS_BYTES, load
from fmlock.settings.parsing import parse
from fmlock.settings.schema import KEYS
from fmlock.settings.values import Settings, Step
from fmlock.system.files import Files
from tests.support.world import CHECKOUT

SAMPLE = 'acquire = "first-write"\n\n[[network]]\nname = "café"\ncommand = "git fetch"\nmutates = true\n'
PAGE = CHECKOUT / "docs/settings.md"


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.encode(),
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n").encode(),
        SAMPLE.replace("\n", "\r").encode(),
        SAMPLE.replace("[[network]]", "[network]").strip().encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "cr", "one-table"],
)
def test_the_way_it_was_saved_makes_no_difference(data):
    fetch = Step(("/bin/sh", "-c", "git fetch"), "café", mutates=True)
    assert parse(data, "config.toml") == Settings(acquire="first-write", network=(fetch,))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("aquire = 'start'", "aquire: unknown key (did you mean acquire?)"),
        ("acquire = ['start']", "acquire: must be"),
        ("firstmate = 'false'", "firstmate: must be true or false"),
        ("wakes_per_hour = true", "wakes_per_hour: must be a whole number"),
        ("wakes_per_hour = 0", "wakes_per_hour: must be a whole number"),
        ("startup_timeout = 46", "startup_timeout: must be a number of seconds above 0 and at most 45"),
        ("network_timeout = nan", "network_timeout: must be"),
        ("watcher = []", "watcher: must be a list of words"),
        ("notify = ['a', 1]", "notify: must be a list of words"),
        ("gate = 1", "gate: must be a table"),
        ("[gate]\nalow = []", "gate.alow: unknown key"),
        ("[[network]]\ncommand = 'a'\nmutates = 'no'", "network[1].mutates: must be true or false"),
        ("[[network]]\ncommand = 'a'\nname = 5", "network[1].name: must be text"),
        ("startup = 'make'", "startup[1]: must be a table"),
        ("[[startup]]\nname = 'a'", "startup[1].command: is required"),
        ("[[network]]\ncommand = 'a'\nmutate = true", "network[1]: unknown key mutate; the step is skipped"),
        ("[[network]]\ncommand = 'a'\nacquire = 'start'", "a top-level setting goes above the first table"),
    ],
)
def test_a_fault_names_the_file_and_key_and_costs_only_that_setting(text, problem):
    settings = parse(f"notify_after = 5\n{text}".encode(), "config.toml")
    (said,) = settings.problems
    assert said.startswith("config.toml: ") and problem in said
    assert evolve(settings, problems=()) == Settings(notify_after=5.0)


def test_a_file_that_cannot_be_used_gives_the_defaults_and_says_why(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "huge").write_bytes(b"#" * (SETTINGS_BYTES + 1))
    (tmp_path / "latin").write_bytes(b"\n# caf\xe9\n")
    (tmp_path / "deep").write_text("a = " + "[" * 100_000)
    for name, cause in {"pipe": "not a regular file", "huge": "limit", "latin": "line 2", "deep": "TOML"}.items():
        settings = load(Files(), str(tmp_path / name))
        assert str(tmp_path / name) in settings.problems[0] and cause in settings.problems[0]
        assert evolve(settings, problems=()) == Settings()


@pytest.mark.parametrize(
    ("value", "name"), [("\xa0'start'", "no-break space"), ("\u201cstart\u201d", "quotation mark")]
)
def test_a_pasted_lookalike_is_named(value, name):
    (said,) = parse(f"\nacquire ={value}".encode(), "config.toml").problems
    assert "line 2" in said and name in said


def test_broken_settings_never_take_the_lock_down(world):
    world.settings("acquire = [", trust=False)
    told = world.claude().begin()
    assert "this session owns" in told.context and "config.toml: not valid TOML" in told.notice
    assert world.claude().write().decision == "deny"


def test_the_page_lists_every_key_with_its_default():
    rows = dict(re.findall(r"^\| `([\w.]+)` \| (.+?) \|", PAGE.read_text(), re.MULTILINE))
    for key in KEYS:
        default = getattr(Settings(), key.replace(".", "_"))
        listed = () if rows[key] == "none" else tomllib.loads(f"value = {rows[key].strip('`')}")["value"]
        assert listed == default, key


def test_the_pages_examples_are_valid():
    examples = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert examples and [parse(each.encode(), "example").problems for each in examples] == [()] * len(examples)
