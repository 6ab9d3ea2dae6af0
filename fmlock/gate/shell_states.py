"""The states that the shell may be in, and the builtins that move it from one to another."""

import os
from collections.abc import Mapping

from attrs import evolve, frozen

from fmlock.gate.marks import ANY, is_dynamic
from fmlock.gate.paths.path_judge import locate
from fmlock.gate.paths.targets import Targets

STATE_LIMIT = 16


@frozen(slots=False)
class ShellState:
    """What is known of the shell at one point of a command line: its directory and the variables set so far."""

    cwd: str
    assigned: frozenset[tuple[str, str]] = frozenset()
    exported: frozenset[str] = frozenset()
    made: frozenset[str] = frozenset()  # directories that the line has made by now
    pushed: tuple[str, ...] = ()  # the directory stack of `pushd`

    def assign(self, values: Mapping[str, str]) -> "ShellState":
        return evolve(self, assigned=frozenset({**dict(self.assigned), **values}.items()))


@frozen(slots=False)
class Branches:
    """The states after a command succeeds, and after it fails."""

    success: list[ShellState]
    failure: list[ShellState]

    @property
    def either(self) -> list[ShellState]:
        return merged(self.success + self.failure)


def merged(states: list[ShellState]) -> list[ShellState]:
    """The distinct states, or a single `blurred` state if there are more than `STATE_LIMIT`."""
    distinct = list(dict.fromkeys(states))
    return distinct if len(distinct) <= STATE_LIMIT else [blurred(distinct)]


def blurred(states: list[ShellState]) -> ShellState:
    """One state that knows only what all of these agree on."""
    agreed = frozenset.intersection(*(state.assigned for state in states))
    values = {name: ANY for state in states for name, _ in state.assigned} | dict(agreed)
    return ShellState(states[0].cwd if len({state.cwd for state in states}) == 1 else ANY).assign(values)


def change_directory(words: list[str], state: ShellState, variables: Mapping[str, str], targets: Targets) -> Branches:
    """The states after `cd`, `pushd` or `popd`. Each can fail, unless its directory is known to exist."""
    verb, pushed = words[0], state.pushed
    options = [word for word in words[1:] if word.startswith("-") and word != "-"]
    operands = [word for word in words[1:] if word not in options]
    if verb == "popd":
        name, pushed = (pushed[-1] if pushed and len(words) == 1 else ANY), pushed[:-1]
    elif verb == "pushd":
        name = operands[0] if operands and not options and not operands[0].startswith("+") else ANY
        pushed += (state.cwd,)
    else:
        name = operands[0] if operands else variables.get("HOME", ANY)
        name = dict(state.assigned).get("OLDPWD", ANY) if name == "-" else name
    path = locate(name, state.cwd)
    if is_dynamic(path):
        path = ANY
    elif "-P" in options or not (targets.is_directory(os.path.normpath(path)) or ".." not in name):
        path = targets.path_judge.resolve(path) or ANY  # bash tries `..` by name first, then on disk
    else:
        path = os.path.normpath(path)
    moved = evolve(state, cwd=path, pushed=pushed).assign({"OLDPWD": state.cwd})
    certain = len(operands) < 2 and (path in state.made or targets.is_directory(path))
    return Branches([moved], [] if certain else [state])
