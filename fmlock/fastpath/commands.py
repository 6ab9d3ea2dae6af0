"""What `check`, `acquire` and `statusline` print for an owner, where there is nothing for them to change."""

from fmlock.fastpath import constants
from fmlock.fastpath.caller import FastCaller
from fmlock.fastpath.homes import FastHomes
from fmlock.fastpath.machine import Machine, Unsure, join, need, text
from fmlock.fastpath.payload import parse
from fmlock.fastpath.state import own_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def answer_command(verb: str, read_payload: "Callable[[], bytes]", machine: Machine) -> str:
    """Returns what the command `verb` prints. Raises whenever the ordinary code has to decide."""
    if verb == "statusline":
        need(not machine.has_terminal())
        return _status_line(read_payload(), machine)
    state = own_state(machine, FastHomes(machine), machine.cwd())
    if state is None:
        raise Unsure
    owner = state.owner()
    dialect, fields = constants.DIALECTS[owner["harness"]], {"pid": owner["anchor"]["pid"], "session": owner["session"]}
    if variable := dialect["session_variable"]:
        need(machine.variable(variable) == dialect["session_value"].format_map(fields))
    else:
        need(owner["proven"])
    need(FastCaller(machine, dialect, owner["session"]).is_bound_by(owner))
    if verb == "acquire":
        need(state.is_pinned(owner) and state.is_mirrored_for_firstmate(owner) and state.owner() == owner)
    return constants.OWNS.format(path=state.home, **fields)


def _status_line(data: bytes, machine: Machine) -> str:
    """The status line for an owner with no work to show, or "" outside a project. Raises in any other case."""
    payload, dialect = parse(data), constants.DIALECTS[constants.DEFAULT_AGENT]
    caller = FastCaller(machine, dialect, text(payload, dialect["session_fields"][0]))
    cwd = text(payload, "cwd")
    start = join(machine.cwd(), machine.variable(dialect["project_variable"]) or cwd)
    origin = own_state(machine, FastHomes(machine), start)
    if origin is None:
        return ""
    state = origin.after_move(caller)
    need(caller.is_bound_by(state.owner()) and not state.has_work() and not state.has("away"))
    return constants.STATUS_LINE
