"""The text formats of `<task>.meta` and `<task>.status`, which any program may write."""

import re

from attrs import frozen

from fmlock.core.text import one_line, printable
from fmlock.home import Home
from fmlock.system.logs import append_line

DONE, FAILED, CANCELLED, WORKING = "done", "failed", "cancelled", "working"
CANCELLING = "cancelling"  # its runner is about to be told to stop, so its end is no loss
WAKING_VERBS = (DONE, FAILED, "blocked", "needs-decision")
FINAL_VERBS = (DONE, FAILED, CANCELLED)
# On a line whose news has reached the agent by another way.
TOLD = "[told=yes]"
# On the `failed` line that the collector writes for a runner that vanished.
LOST = "[lost=yes]"

_TAGS = r"(?:\[[^\]]{0,200}\][ \t]{0,8}){0,8}"
_LINE = re.compile(rf"({_TAGS})([A-Za-z][A-Za-z_-]{{0,40}})[ \t]{{0,8}}({_TAGS})(?::(.*))?", re.DOTALL)


@frozen(slots=False)
class StatusLine:
    verb: str
    note: str
    told: bool = False
    lost: bool = False

    @property
    def wakes(self) -> bool:
        return self.verb in WAKING_VERBS and not self.told

    def __str__(self) -> str:
        return f"{self.verb}: {self.note}" if self.note else self.verb


def _lines(data: bytes) -> list[str]:
    # Windows PowerShell appends UTF-16, whose ASCII survives the loss of its zero bytes.
    for mark in (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\0"):
        data = data.replace(mark, b"")
    lines = (line.decode("utf-8", "replace") for line in data.splitlines())
    # Colours and no-break spaces come with text that was echoed or pasted, and must not hide a verb.
    return [(line if line.isprintable() else printable(" ".join(line.split()))).strip() for line in lines]


def run_tag(run: str) -> str:
    """On fmlock's own lines. A writer whose mutex is deleted under it may reach the next task of that name."""
    return f"[run={run}]" if run else ""


def parse_status(data: bytes, run: str = "") -> list[StatusLine]:
    """A line that is not `verb: note` is no event, nor is another run's. Known verbs can do without the colon."""
    data = data.replace(b"failed: lost: its process", f"failed {LOST}: lost: its process".encode())  # 0.1.0 had no tag
    found = (each for line in _lines(data) if (each := _LINE.fullmatch(line)))
    found = (each for each in found if not (run and "[run=" in each[3]) or run_tag(run) in each[3])
    return [
        StatusLine(each[2].lower(), (each[4] or "").strip(), told=TOLD in each[1] + each[3], lost=LOST in each[3])
        for each in found
        if each[4] is not None or each[2].lower() in (*WAKING_VERBS, *FINAL_VERBS, WORKING)
    ]


def parse_meta(data: bytes) -> dict[str, str]:
    pairs = (line.partition("=") for line in _lines(data))
    return {key.strip(): value.strip() for key, sign, value in pairs if sign}


def line_of(verb: str, note: str, tag: str = "") -> str:
    return f"{f'{verb} {tag}'.strip()}: {one_line(note, 500)}"


def report(home: Home, name: str, verb: str, note: str, tag: str = "") -> None:
    append_line(home.files, home.state.task_status(name), line_of(verb, note, tag), rotate=False, sync=True)
