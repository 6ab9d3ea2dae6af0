"""A public surface as a set of lines, so that keeping the release's is keeping a subset."""

import json
from pathlib import Path

LISTINGS = Path(__file__).with_name("surface")
# Keys whose values programs branch on. Any other text is for people, or differs from run to run.
WORDS = {"action", "agents", "delivery", "error", "event", "harness", "level", "liveness", "result", "scope"}
WORDS |= {"source", "state", "verb"}


def shape(value, path="", key=""):
    if isinstance(value, dict):
        yield f"{path or '.'} is an object"
        for name, item in value.items():
            yield from shape(item, f"{path}.{name}", name)
    elif isinstance(value, list):
        yield f"{path or '.'} is a list"
        for item in value:
            yield from shape(item, f"{path or '.'}[]", key)
    elif value is None or isinstance(value, bool) or key in WORDS:
        yield f"{path or '.'} = {json.dumps(value)}"
    else:
        yield f"{path} is {'text' if isinstance(value, str) else 'a number'}"


class Facts:
    """Collects what an installation answers."""

    def __init__(self, fmlock):
        self.fmlock, self.lines = fmlock, set()

    def add(self, label, lines):
        self.lines |= {f"{label}: {line}" for line in lines}

    def status(self, caller, command, case="", **options):
        result = self.fmlock.run(caller, *command.split(), **options)
        self.add(_label(command, case), [f"exits {result.status}"])
        return result

    def json(self, caller, command, case="", **options):
        words, _, rest = command.partition(" -- ")
        result = self.fmlock.run(caller, *words.split(), "--json", *(["--", *rest.split()] if rest else []), **options)
        assert result.out, (command, case, result)
        self.add(_label(command, case), [f"exits {result.status}", *shape(result.json)])
        return result.json


def _label(command, case):
    return f"{command} ({case})" if case else command


def listing(part):
    return LISTINGS / f"{part}.txt"


def broken_promises(released, current):
    """What is gone, and what is newly required of a call that the release had. A requirement may be dropped."""
    gone = [f"no longer: {line}" for line in released - current if " requires " not in line]
    new = [line for line in current - released if " requires " in line and line.split(" requires ")[0] in released]
    return sorted(gone + [f"now: {line}" for line in new])
