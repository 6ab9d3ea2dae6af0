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
# The tag on a line whose news has reached the agent without a wake.
TOLD = "[told=yes]"
# The tag on the `failed` line that the collector writes for a runner that vanished.
LOST = "[lost=yes]"

_TAGS = r"(?:\[[^\]]{0,200}\][ \t]{0,8}){0,8}"
_LINE = re.compile(rf"({_TAGS})([A-Za-z][A-Za-z_-]{{0,40}})[ \t]{{0,8}}({_TAGS})(?::(.*))?", re.DOTALL)


@frozen(slots=False)
class StatusLine:
    """One event in a status file: `verb: note`, and whether it has the TOLD or the LOST tag."""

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
    """Decode a status or .meta file into clean lines, whichever encodings its writers used."""
    # Windows PowerShell appends UTF-16, whose ASCII survives the loss of its zero bytes.
    for mark in (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\0"):
        data = data.replace(mark, b"")
    lines = (line.decode("utf-8", "replace") for line in data.splitlines())
    # Colours and no-break spaces come with text that was echoed or pasted, and must not hide a verb.
    return [(line if line.isprintable() else printable(" ".join(line.split()))).strip() for line in lines]


def run_tag(run: str) -> str:
    """The tag that names the run on fmlock's own status lines.

    Without it, a writer whose mutex was deleted under it could report for the next task of the same name.
    """
    return f"[run={run}]" if run else ""


def parse_status(data: bytes, run: str = "") -> list[StatusLine]:
    """Parse the events in a status file, skipping lines that are not `verb: note` or are tagged for another run.

    Known verbs can do without the colon.
    """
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
    """Format a status line as `verb tag: note`."""
    return f"{f'{verb} {tag}'.strip()}: {one_line(note, 500)}"


def report(home: Home, name: str, verb: str, note: str, tag: str = "") -> None:
    """Append a line to the task's status file, and sync it."""
    append_line(home.files, home.state.task_status(name), line_of(verb, note, tag), rotate=False, sync=True)
