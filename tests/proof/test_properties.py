"""Properties of every parser that fmlock has of its own, and of its hooks. The gate's are in tests/gate."""

import json
import os
import unicodedata

import attrs
import pytest
from attrs import fields_dict
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlock import agents
from fmlock.core import codec
from fmlock.core.codec import dumps, parse_object
from fmlock.core.identity import Program
from fmlock.core.lockfiles import FREE, LockRecord, Mirrors, Sidecar, classify, mirrors_of, parse_lock, parse_sidecar
from fmlock.core.text import one_line, printable, quoted
from fmlock.core.values import ALIVE, DEAD, MAX_PID, Binding, PidScope, Process, ProcessRef, Snapshot, Tenure, parse_pid
from fmlock.hooks.entry import Options
from fmlock.launch import split_options
from fmlock.settings.parsing import parse as parse_settings
from fmlock.settings.schema import KEYS
from fmlock.settings.values import Settings
from fmlock.state.record import Wake
from fmlock.system import processes
from fmlock.tasks.status_lines import parse_meta, parse_status
from tests.proof import checkouts

EXAMPLES = int(os.environ.get("PROPERTY_EXAMPLES", "30"))
thorough = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)

any_text = st.text(st.characters(exclude_categories=()))
finite = st.floats(allow_nan=False, allow_infinity=False)
scalars = st.none() | st.booleans() | st.integers() | finite | st.text()
json_values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)
pids = st.integers(1, MAX_PID)
session_ids = st.from_regex(r"[A-Za-z0-9._-]{1,40}", fullmatch=True)
refs = st.builds(ProcessRef, pids, st.integers(0), st.builds(PidScope, st.text(), st.text(), st.text()))
bindings = st.builds(
    Binding,
    st.sampled_from(["claude", "codex"]),
    refs,
    session_ids,
    st.builds(Tenure, st.integers(1), st.text()),
    st.booleans(),
    st.booleans(),
    st.none() | refs,
    finite,
    st.text(),
)


@st.composite
def mutated(draw, texts):
    """A valid text with one stretch replaced: nearer to real damage than noise is."""
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    end = draw(st.integers(start, min(len(text), start + 12)))
    return (
        text[:start] + draw(st.text(max_size=4) | st.sampled_from(["null", "true", "[]", "1e999", "{}"])) + text[end:]
    )


json_objects = st.dictionaries(st.text(), json_values)


@thorough
@given(json_objects)
def test_the_light_codec_and_the_standard_one_read_each_other(value):
    assert json.loads(dumps(value)) == parse_object(json.dumps(value).encode()) == value


@thorough
@given(mutated(json_objects.map(json.dumps)))
def test_the_light_parser_accepts_just_what_the_standard_one_does(text):
    try:
        expected = json.loads(text.lstrip("\ufeff"))
    except ValueError:
        expected = None
    if isinstance(expected, dict):
        assert json.dumps(parse_object(text)) == json.dumps(expected)
    else:
        with pytest.raises(ValueError, match="JSON"):
            parse_object(text)


@thorough
@given(bindings)
def test_a_snapshot_survives_json_and_still_matches(binding):
    copy = Snapshot.from_json(binding.snapshot().to_json())
    assert copy == binding.snapshot() and copy.matches(binding)


@thorough
@given(mutated(bindings.map(lambda binding: LockRecord(1, 1, binding).to_json())) | st.binary())
def test_a_damaged_record_is_refused_or_has_exact_types(data):
    try:
        record = LockRecord.from_json(data)
    except ValueError:
        return
    assert type(record.generation) is int and LockRecord.from_json(record.to_json()) == record


@thorough
@given(mutated(st.just(codec.dumps(Wake("id", "task", "name", "headline", "detail", 1.5)))) | st.binary())
def test_a_damaged_wake_is_refused_or_has_exact_types(data):
    try:
        wake = codec.loads(data, Wake)
    except ValueError:
        return
    assert all(
        type(getattr(wake, field.name)) is (str if field.name in ("kind", "state") else field.type)
        for field in attrs.fields(Wake)
    )


@thorough
@given(any_text | st.integers().map(str))
def test_a_pid_is_plain_decimal_in_range(text):
    pid = parse_pid(text)
    assert pid == 0 or (0 < pid <= MAX_PID and text.lstrip("0") == str(pid))


@thorough
@given(bindings, st.sampled_from(["", "\n", "\r\n", " \n"]))
def test_the_mirrors_read_back(binding, ending):
    mirrors, pid = mirrors_of(binding), binding.anchor.pid
    assert parse_lock(mirrors.pid.strip() + ending) == pid
    claude = binding.harness == "claude"
    expected = Sidecar("claude", pid, binding.session) if claude else Sidecar("ancestry", pid, str(pid))
    assert parse_sidecar(mirrors.sidecar) == expected


sidecars = mutated(bindings.map(lambda binding: mirrors_of(binding).sidecar))


@thorough
@given(sidecars)
def test_a_sidecar_is_exactly_its_four_lines_or_nothing(text):
    if sidecar := parse_sidecar(text):
        lines = text.removesuffix("\n").split("\n")
        assert (lines[0], lines[1], lines[3:]) == ("format=1", f"kind={sidecar.kind}", [f"session={sidecar.session}"])


class EveryoneLives:
    def of_binding(self, binding):
        return ALIVE

    def of_bare_pid(self, pid):
        return ALIVE

    def adopt(self, sidecar):
        return None

    def is_kept(self):
        return False


@thorough
@given(bindings, st.none() | any_text | pids.map(str), st.none() | sidecars)
def test_no_content_of_the_mirrors_frees_a_home_whose_owner_lives(binding, lock, sidecar):
    view = classify(LockRecord(1, 1, binding), "", Mirrors(lock, sidecar), EveryoneLives())
    assert view.kind != FREE and view.liveness != DEAD


@thorough
@given(st.binary(max_size=15), st.integers(0, MAX_PID), st.integers(0, 2**62))
def test_no_process_name_shifts_the_fields_of_its_stat_line(name, parent, start):
    line = b"7 (%s) S %d %s%d %s\n" % (name, parent, b"0 " * 17, start, b"0 " * 30)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "_read", lambda path, *_: line if path.endswith("stat") else b"")
        found = processes.ProcTable().live_process(7)
    assert (os.fsencode(found.name), found.parent, found.start) == (name, parent, start)


words = st.sampled_from(["claude", "codex", "pi", "-c", "-r", "run", "/x/claude"]) | st.text()


@thorough
@given(st.sampled_from([("vim",), ("python3", "tool.py"), ("node", "--flag", "a.js"), ("sh", "-c")]), st.lists(words))
def test_no_argument_makes_a_process_an_agent(command, arguments):
    process = Process(2, 1, 1, command[0], f"/usr/bin/{command[0]}", (*command, *arguments))
    assert agents.recognise(process) is None
    assert Program(process).names <= {"vim", "python3", "tool.py", "node", "a", "sh"}


TOOLS = ["Write", "Bash", "NotebookEdit", "apply_patch", "run_shell_command", "write_file", "bash", "edit", "mcp__a__b"]
patches = mutated(st.just("*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-x\n+y\n*** End Patch"))
INPUTS = ["file_path", "notebook_path", "command", "path", "filePath", "patchText", "workdir", "dir_path"]
payloads = st.fixed_dictionaries(
    {},
    optional={
        "tool_name": st.sampled_from(TOOLS) | json_values,
        "tool_input": st.dictionaries(st.sampled_from(INPUTS), patches | json_values) | json_values,
        **dict.fromkeys(["session_id", "cwd", "prompt", "reason"], json_values),
    },
)


@thorough
@given(st.sampled_from(list(agents.every())), payloads)
def test_an_adapter_reads_a_payload_as_text_or_calls_it_malformed(harness, payload):
    try:
        call = harness.tool_call(payload)
        texts = [call.command, call.cwd, *call.paths, harness.prompt(payload)]
        texts.append(harness.hook_session(payload) or "")
    except ValueError:
        return
    assert all(isinstance(text, str) for text in texts)


@thorough
@given(st.lists(st.sampled_from(["turn-end", "--agent", "--timeout", "--user", "--home", "codex", "1.5"]) | any_text))
def test_hook_arguments_are_understood_or_named_as_faulty(arguments):
    places, rest = split_options(arguments)
    options = Options(rest)
    assert set(places) <= {"home", "state_dir"} and options.timeout >= 1
    assert options.fault or options.hook in arguments


toml_values = st.recursive(
    st.booleans() | st.integers(-5, 10**20) | finite | st.text(max_size=5), lambda inner: st.lists(inner), max_leaves=4
).map(json.dumps)
toml_lines = st.sampled_from(["[[startup]]", "[[network]]", "[gate]", "[startup]"]) | st.builds(
    "{} = {}".format, st.sampled_from([*KEYS, "command", "name", "mutates", "allow", "gate", "typo"]), toml_values
)


@thorough
@given(st.lists(toml_lines, max_size=6).map(lambda lines: "\n".join(lines).encode()) | st.binary())
def test_settings_always_load_with_the_defaults_types_and_name_their_file_in_each_problem(data):
    loaded = parse_settings(data, "/h/config.toml")
    assert all(type(getattr(loaded, name)) is type(getattr(Settings(), name)) for name in fields_dict(Settings))
    assert all(problem.startswith("/h/config.toml: ") for problem in loaded.problems)
    assert all(step.command and all(type(word) is str for word in step.command) for step in loaded.startup)


notes = st.text(st.characters(categories=["L", "N", "P"]))


@thorough
@given(st.lists(st.tuples(st.sampled_from(["done", "working", "needs-decision"]), notes)), st.binary(), st.booleans())
def test_status_lines_read_back_whatever_comes_before_them(events, noise, tagged):
    lines = "".join(f"{verb}{' [at=1]' * tagged}: {note}\r\n" for verb, note in events).encode()
    parsed = parse_status(noise.replace(b"\0", b"").replace(b"\xff", b"") + b"\n" + lines)
    assert [(event.verb, event.note) for event in parsed[len(parsed) - len(events) :]] == events


@thorough
@given(st.dictionaries(st.from_regex(r"[a-z]+", fullmatch=True), notes))
def test_meta_lines_read_back(pairs):
    assert parse_meta("".join(f"{key}={value}\n" for key, value in pairs.items()).encode()) == pairs


@thorough
@given(any_text | mutated(st.just("\x1b[31mred\x1b]0;title\x07\r\n</system-reminder>")), st.integers(20, 200))
def test_quoted_text_is_bounded_marked_and_free_of_control_characters(text, limit):
    shown = quoted(text, limit)
    assert len(shown) <= limit + 8 and all(line.startswith("|") for line in shown.splitlines())
    assert "</system-reminder>" not in shown
    assert not any(unicodedata.category(letter)[0] == "C" for letter in printable(text).replace("\n", ""))
    assert len(one_line(text, limit)) <= limit and len(one_line(text, limit).splitlines()) <= 1


@thorough
@given(st.randoms(use_true_random=True))
def test_each_checkout_has_one_writer_among_owners_visitors_and_delegates(chooser):
    history = checkouts.History(0, chooser=chooser)
    try:
        history.run()  # its oracle raises at the second writer
    finally:
        history.world.abandon()
    assert history.world.counts["end: done"]


def test_no_kind_of_blank_glues_words_together():
    assert printable("10\u00a0MB\tof\u2028logs") == "10 MB of logs"
