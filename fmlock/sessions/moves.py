"""Where a session went when it entered a worktree. Its variables and servers go on naming the home that it began in."""

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.values import DEAD, ProcessRef
from fmlock.home import Home
from fmlock.home.locate import Homes


@frozen(slots=False)
class Move(Stored):
    process: ProcessRef
    to: str


def record(origin: Home, process: ProcessRef, to: Home) -> None:
    files, state = origin.files, origin.state
    with origin.mutex():
        for path in map(state.move, files.names(state.moves)):
            move = files.read_record(path, Move)
            if move is None or origin.system.processes.liveness(move.process) == DEAD:
                files.remove(path)
        if to.state.root == state.root:
            files.remove(state.move(process.key))
        else:
            files.make_directory(state.moves, parents=False)
            files.publish(state.move(process.key), Move(process, to.path).to_bytes(), durable=False)


def follow(origin: Home, process: ProcessRef | None) -> Home:
    """The home that the session is in now. One whose worktree was removed is back where it began."""
    move = origin.files.read_record(origin.state.move(process.key), Move) if process else None
    if move and move.process.is_same(process) and origin.files.kind(move.to):
        return Homes(origin.system, origin).around(move.to) or origin
    return origin
