"""The waits that run to their end in normal use, so that a test can shorten them."""

from collections.abc import Mapping

from attrs import fields_dict, frozen

from fmlock.errors import Misuse

VARIABLE = "FMLOCK_TIMEOUTS"  # such as "guard=0 mutex=0.5"
_MAX_SECONDS = 24 * 3600


@frozen(slots=False)
class Timeouts:
    """How long each wait lasts, in seconds."""

    mutex: float = 5.0  # for its holder to let go
    lease_grace: float = 5.0  # after a lease's deadline, for its command's process tree to be ended
    tree_grace: float = 1.5  # between asking a command's processes to end and forcing them
    guard: float = 3.0  # for auto-arm, which starts together with the turn-end guard and may be a little late
    rescan: float = 5.0  # between a watcher's looks. Only a backstop: files and processes announce their own changes
    resend: float = 20.0  # before a wake that the agent took and has not shown is sent once more
    pace: float = 2.0  # before the next wake, in a run of quick ones
    outside_retry: float = 1.0  # for each failure of the outside watcher, whose last command may still hold its lock
    line_end: float = 1.0  # of stillness, before a status line without its line end counts as whole
    alarm_settle: float = 2.0  # so that a burst of changes costs one look, by when a healthy wake is usually gone
    server_ready: float = 60.0  # before the owner hears of a server that is not ready, with no --timeout
    piped_answer: float = 5.0  # for the answer to a question, from a pipe that nobody may ever write to


def timeouts_in(environ: Mapping[str, str]) -> Timeouts:
    """The default timeouts, with the changes that FMLOCK_TIMEOUTS asks for. Raises Misuse if that is malformed."""
    changes = {}
    for word in environ.get(VARIABLE, "").split():
        name, _, value = word.partition("=")
        is_number = value.isascii() and value.replace(".", "", 1).isdigit()
        if name not in fields_dict(Timeouts) or not is_number or float(value) > _MAX_SECONDS:
            raise Misuse(f"{VARIABLE} holds {word!a}, which is no time-out", "Unset it: it is for fmlock's own tests.")
        changes[name] = float(value)
    return Timeouts(**changes)
