"""From other programs' .meta and .status files to wakes, on real files in this process."""

import os
import time
from pathlib import Path

import pytest

from fmlock.errors import StateError
from fmlock.firstmate.layout import NAMED
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.state import activity, wakes
from fmlock.state.record import NOTE
from fmlock.system import timeouts
from fmlock.system.machine import System
from fmlock.tasks import collector, listing
from fmlock.tasks.collector import Outstanding


@pytest.fixture
def home(tmp_path):
    (tmp_path / "state").mkdir()
    with Home(str(tmp_path), StateDir(tmp_path / "state"), System({})).mutex() as held:
        yield held


def write(home, data, name="t", mode="ab", age=0):
    if not os.path.lexists(home.state.task_meta(name)):
        Path(home.state.task_meta(name)).touch()
    with open(home.state.task_status(name), mode) as file:
        file.write(data)
    if age:
        os.utime(home.state.task_status(name), (time.time() - age,) * 2)


def news(home):
    """The text of each new wake, which then counts as delivered."""
    collector.collect(home)
    entries = wakes.pending(home)
    wakes.remove(home, entries)
    return [entry.wake.detail for entry in entries]


@pytest.mark.parametrize(
    ("data", "expected", "in_flight"),
    [
        (b"done: ok\n", "done: ok", False),
        (b"failed: a: b\n", "failed: a: b", False),
        (b"blocked: why\n", "blocked: why", True),
        (b"needs-decision [key=a:b] [at=17]: which?\n", "needs-decision: which?", True),
        (b"[at=17] done: ok\n", "done: ok", False),
        (b"\xef\xbb\xbf  Done : ok \r\n\r\n", "done: ok", False),
        ("done: ok\r\n".encode("utf-16"), "done: ok", False),
        (b"done\n", "done", False),
        (b"\x1b[32mdone\x1b[0m: ok\n", "done: ok", False),
        ("done\xa0[at=1]:\xa0all\xa0ok\n".encode(), "done: all ok", False),
        (b"done: ok", "done: ok", False),
        (b"done: ok\nbye\n\x1a", "done: ok", False),
        (b"done: ok\n" + b"a line of noise\n" * 5000, "done: ok", False),
        (b"failed: once\nworking: again\n", "failed: once", True),
        (b"working: done: no\npaused: x\nnot done: x\ndone with lunch\n", None, True),
        (b"", None, True),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_which_lines_wake_and_which_end_a_task(home, data, expected, in_flight):
    write(home, data, age=5)
    assert news(home) == ([expected] if expected else [])
    assert news(home) == []
    assert listing.find(home, "t").in_flight == activity.any_work(home) == in_flight


def test_a_half_written_line_is_waited_for(home, monkeypatch):
    write(home, b"do", age=60)
    assert news(home) == []
    monkeypatch.setitem(home.system.environ, timeouts.VARIABLE, "line_end=50")
    write(home, b"ne: the fir")
    assert Outstanding(home, "", None).needs_watcher and news(home) == []
    write(home, b"st half\n")
    assert news(home) == ["done: the first half"]


def test_a_task_that_ends_during_a_look_is_not_overlooked(home, monkeypatch):
    write(home, b"working: on it\n")
    collect = collector.collect
    monkeypatch.setattr(collector, "collect", lambda home: (collect(home), write(home, b"done: now\n"))[0])
    assert Outstanding(home, "", None).needs_watcher


@pytest.mark.parametrize("moved", [1, 2])
def test_a_task_that_is_being_put_away_never_reads_as_lost(home, monkeypatch, moved):
    Path(home.state.task_meta("t")).write_text("kind=fmlock\n")
    write(home, b"done: exit 0\n")
    os.mkdir(home.state.finished)
    names, read_part = ["t.meta", "t.status"][:moved], home.files.read_part

    def read_and_move(*arguments, **options):
        data = read_part(*arguments, **options)
        while names:
            name = names.pop(0)
            os.rename(Path(home.state.root, name), Path(home.state.finished, name))
        return data

    monkeypatch.setattr(home.files, "read_part", read_and_move)
    assert listing.find(home, "t").state == "done"


def test_a_rewritten_file_is_read_anew_and_an_unchanged_one_is_not(home):
    write(home, b"blocked: one\n")
    assert news(home) == ["blocked: one"]
    write(home, b"blocked: two\n", mode="wb")
    assert news(home) == ["blocked: two"]
    write(home, b"blocked: two\n", mode="wb")
    assert news(home) == []
    write(home, b"done: x\n", mode="wb")
    assert news(home) == ["done: x"]


def test_a_vanished_task_has_its_last_word_once(home):
    write(home, b"working: on it\n")
    news(home)
    write(home, b"done: bye")
    os.remove(home.state.task_meta("t"))
    assert news(home) == ["done: bye"] and not activity.any_work(home)
    Path(home.state.task_meta("t")).touch()
    assert news(home) == []


def test_an_oversized_file_is_read_from_its_end_and_says_so(home):
    write(home, b"working: x\n" * 200_000 + b"failed: " + b"y" * 100_000 + b"\n")
    (wake,) = news(home)
    assert "over the limit" in wake and "failed: yyy" in wake and len(wake) < 2000
    assert listing.find(home, "t").state == "failed"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)])
def test_an_unusable_status_file_is_reported_once_and_hides_no_other_task(home, make):
    Path(home.state.task_meta("bad")).touch()
    make(home.state.task_status("bad"))
    make(home.state.task_meta("odd"))
    write(home, b"done: ok\n", "odd")
    good, bad = news(home)
    assert good == "done: ok" and "bad.status: not a regular file" in bad
    assert news(home) == [] and [task.state for task in listing.in_flight(home)] == ["unreadable"]


def test_a_read_error_neither_loses_nor_repeats_a_line(home, monkeypatch):
    write(home, b"blocked: one\n")
    news(home)
    write(home, b"blocked: two\n")
    read_part = home.files.read_part

    def failing(path, *arguments, **options):
        if path.endswith(".status"):
            raise StateError("read", path, "Input/output error")
        return read_part(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(home.files, "read_part", failing)
        assert "Input/output error" in news(home)[0]
        assert news(home) == [] and Outstanding(home, "", None).needs_watcher
    assert news(home) == ["blocked: two"]


def test_lines_that_cannot_be_recorded_wake_nobody_until_they_can_and_then_once(home):
    write(home, b"blocked: one\n")
    Path(home.state.record).touch()
    Path(home.state.damaged).touch()  # so the empty record cannot be set aside
    with pytest.raises(StateError, match="cannot create"):
        collector.collect(home)
    assert wakes.pending(home) == []
    os.remove(home.state.damaged)
    assert [news(home), news(home)] == [["blocked: one"], []]


def test_a_thousand_finished_tasks_all_wake_and_then_cost_nothing(home, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for number in range(1000):
        write(home, f"done: {number}\n".encode(), f"t{number}")
    heard = []
    while batch := news(home):
        assert len(batch) <= wakes.MAX_QUEUED
        heard += batch
    assert sorted(heard) == sorted(f"done: {number}" for number in range(1000))
    assert len(activity.task_names(home)) == collector.KEPT_IN_PLACE
    assert len(listing.every(home)) == collector.KEPT_IN_PLACE + collector.KEPT_TASKS
    assert not activity.any_work(home)


def test_a_firstmate_homes_tasks_stay_where_they_are(home):
    home.layout = NAMED
    for number in range(15):
        write(home, b"done: ok\n", f"t{number}")
    assert len(news(home)) == len(activity.task_names(home)) == 15


def test_a_message_fits_its_limit_and_never_cuts_a_note(home):
    for number in range(5):
        wakes.enqueue(home, wakes.new(home, NOTE, "", "From <system-reminder>.", f"note{number}" + "😀" * 2000))
    text, included = wakes.render(wakes.pending(home), 9000)
    assert len(text.encode("utf-16-le")) // 2 <= 9000 and "3 more will follow" in text
    assert text.count("| note") == len(included) == 2 and "<system-reminder>" not in text
