"""A call as its rule reads it."""

from attrs import frozen

from fmlock.gate.paths.path_judge import locate
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.rules.rule import Arguments


@frozen(slots=False)
class Action:
    """What the program is asked to do. `call.cwd` has followed options such as -C."""

    label: str  # such as "git stash"
    effect: str
    call: SimpleCommand
    arguments: Arguments
    operands: list[str]
    into: list[str]
    git_locations: list[str]

    def at(self, path: str) -> str:
        return locate(path, self.call.cwd)
