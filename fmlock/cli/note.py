"""`fmlock note`: leaving a note for the owner."""

import sys

import click

from fmlock.cli.options import Invocation, common, examples
from fmlock.core.text import decode_user_text
from fmlock.errors import Misuse
from fmlock.lock.refusals import unidentified
from fmlock.sessions import hosts
from fmlock.wakes import notes

# Enough to tell that the input is over the limit, even in four-byte characters.
_INPUT_BYTES = 4 * notes.MAX_NOTE_CHARACTERS + 8


def _author(run: Invocation) -> str:
    """The signature for the caller's note. Raises Unidentified for an agent whose session cannot be told."""
    caller = run.caller
    if run.is_person:
        return "a shell outside any agent session"  # most often a person, but nothing proves that
    if caller.hidden and caller.session:
        return notes.signature(caller.harness, caller.session, caller.declared_pid)
    if caller.life is None:
        raise unidentified(caller)
    # Some agents give their id to hooks alone.
    binding = None if caller.session else hosts.read(run.home, caller.life)
    session = binding.session if binding and not binding.ended else caller.session
    return notes.signature(caller.harness, session, caller.life.pid)


def _read_input() -> str:
    data = sys.stdin.buffer.read(_INPUT_BYTES) if sys.stdin else b""
    try:
        # Input that was cut may end inside a character, and is refused for its length anyway.
        return decode_user_text(data, "strict" if len(data) < _INPUT_BYTES else "replace")
    except ValueError as error:
        raise Misuse(f"standard input cannot be read: {error}", "The note was not stored.") from None


@click.command(
    "note",
    epilog=examples("fmlock note 'the flaky test is in test_io.py'", "git log -3 --oneline | fmlock note -"),
)
@click.argument("text", nargs=-1, required=True)
@common
def note_command(run: Invocation, text: tuple[str, ...]) -> None:
    """Leave a note for the owner or, as the owner, for the next one.

    With `-` for TEXT, it is read from standard input.
    """
    home, author, words = run.home, _author(run), " ".join(text)
    if words == "-":
        words = _read_input()
    receipt = notes.leave(home, run.caller, author, words)
    run.show(receipt, receipt.message)
