"""A command after its rule has been applied: its effect, and the operands that the effect is on."""

from attrs import frozen

from fmlock.gate.paths.path_judge import locate
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.rules.rule import Arguments


@frozen(slots=False)
class Action:
    """What the program is asked to do. `call.cwd` has followed options such as -C."""

    label: str  # such as "git stash"
    effect: str  # one of the effects in rules/rule.py
    call: SimpleCommand
    arguments: Arguments
    operands: list[str]
    into: list[str]  # the directories that options such as `-t` say to write in
    git_locations: list[str]  # from --git-dir, --work-tree and variables such as GIT_DIR

    def at(self, path: str) -> str:
        """The path joined to the command's working directory."""
        return locate(path, self.call.cwd)
