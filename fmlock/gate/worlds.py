"""The states that the shell may be in, and the builtins that move it from one to another."""

import os
from collections.abc import Mapping

from fmlock.core.value import Value
from fmlock.gate.marks import ANY, is_dynamic
from fmlock.gate.targets import Targets, locate

WORLD_LIMIT = 16


class World(Value):
    cwd: str
    assigned: frozenset[tuple[str, str]] = frozenset()
    exported: frozenset[str] = frozenset()
    made: frozenset[str] = frozenset()  # directories that the line has made by now
    pushed: tuple[str, ...] = ()

    def assign(self, values: Mapping[str, str]) -> "World":
        return self.replace(assigned=frozenset({**dict(self.assigned), **values}.items()))


class Outcome(Value):
    """The worlds after a command succeeds, and after it fails."""

    success: list[World]
    failure: list[World]

    @property
    def either(self) -> list[World]:
        return merged(self.success + self.failure)


def merged(worlds: list[World]) -> list[World]:
    distinct = list(dict.fromkeys(worlds))
    return distinct if len(distinct) <= WORLD_LIMIT else [blurred(distinct)]


def blurred(worlds: list[World]) -> World:
    """One world that knows only what all of these agree on."""
    agreed = frozenset.intersection(*(world.assigned for world in worlds))
    values = {name: ANY for world in worlds for name, _ in world.assigned} | dict(agreed)
    return World(worlds[0].cwd if len({world.cwd for world in worlds}) == 1 else ANY).assign(values)


def change_directory(words: list[str], world: World, variables: Mapping[str, str], targets: Targets) -> Outcome:
    """cd, pushd and popd. Each can fail, unless its directory is known to be there."""
    verb, pushed = words[0], world.pushed
    options = [word for word in words[1:] if word.startswith("-") and word != "-"]
    operands = [word for word in words[1:] if word not in options]
    if verb == "popd":
        name, pushed = (pushed[-1] if pushed and len(words) == 1 else ANY), pushed[:-1]
    elif verb == "pushd":
        name = operands[0] if operands and not options and not operands[0].startswith("+") else ANY
        pushed += (world.cwd,)
    else:
        name = operands[0] if operands else variables.get("HOME", ANY)
        name = dict(world.assigned).get("OLDPWD", ANY) if name == "-" else name
    path = locate(name, world.cwd)
    if is_dynamic(path):
        path = ANY
    elif "-P" in options or not (targets.is_directory(os.path.normpath(path)) or ".." not in name):
        path = targets.territory.resolve(path) or ANY  # bash tries `..` by name first, then on disk
    else:
        path = os.path.normpath(path)
    moved = world.replace(cwd=path, pushed=pushed).assign({"OLDPWD": world.cwd})
    certain = len(operands) < 2 and (path in world.made or targets.is_directory(path))
    return Outcome([moved], [] if certain else [world])
