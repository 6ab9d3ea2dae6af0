"""Where a session went when it entered a worktree. Its variables and servers go on naming the home that it began in."""

from fmlock.core.values import DEAD, ProcessRef
from fmlock.home import Home
from fmlock.home.locate import Homes
from fmlock.state import store
from fmlock.state.record import SessionMove
from fmlock.system.files import IfReachable


def record(origin: Home, process: ProcessRef, to: Home) -> None:
    """Note in `origin` that the process's session has moved to `to`, or has come back. Drops dead processes' moves."""
    liveness = origin.system.processes.liveness
    with origin.mutex() as held, store.transaction(held) as stored:
        others = [each for each in stored.moves if not process.is_same(each.process) and liveness(each.process) != DEAD]
        stored.moves = others if to.state.root == origin.state.root else [*others, SessionMove(process, to.path)]


def has_any(origin: Home) -> bool:
    """Whether any session has moved away from this home. Cheaper to ask than who is calling, so ask it first."""
    with IfReachable():
        return bool(store.read(origin).moves)
    return False


def follow(origin: Home, process: ProcessRef | None) -> Home:
    """The home that the process's session is in now. If its worktree was removed, that is `origin` again."""
    for move in store.read(origin).moves:
        if move.process.is_same(process) and origin.files.kind(move.to):
            return Homes(origin.system, origin).around(move.to) or origin
    return origin
