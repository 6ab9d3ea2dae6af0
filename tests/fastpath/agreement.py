"""The fast path's one property: when it says yes, the ordinary code is silent and changes nothing that it does not.

`check` rehearses both on a `System`, and changes nothing itself. It runs before each hook of the simulated histories,
and before each hook and quick command of every test on the fake world.
"""

import contextlib
import copy
import io
import json
import os
from types import SimpleNamespace

from fmlock.cli.quick import run_without_click
from fmlock.errors import StateError
from fmlock.fastpath import reach
from fmlock.fastpath.commands import answer_command
from fmlock.fastpath.homes import FastHomes
from fmlock.fastpath.hooks import answer_hook
from fmlock.fastpath.machine import FastFileInfo, Machine, Unsure
from fmlock.fastpath.payload import parse
from fmlock.hooks.entry import Options, answer
from fmlock.system.files import DIRECTORY


class Disagreement(AssertionError):
    pass


class OnSystem(Machine):
    """The fast path's view of a `System`, which may be a fake one."""

    def __init__(self, system):
        self._system, files = system, system.files
        self.cwd, self.parent_pid, self.is_writable = system.working_directory, system.parent_pid, files.is_writable
        self.rename, self.touch = files.rename, files.touch

    def has_terminal(self):
        return False

    def variable(self, name, default=""):
        return self._system.environ.get(name, default)

    def read(self, path):
        return self._system.files.read(path, 1024 * 1024)

    def names(self, folder):
        return self._system.files.names(folder)

    def entries(self, folder):
        return {name: self._system.files.kind(f"{folder}/{name}") == DIRECTORY for name in self.names(folder)}

    def info(self, path):
        files = self._system.files
        found = files.info(path, follow=True)
        return found and FastFileInfo(found.kind == DIRECTORY, files.identity(path), found.size, found.modified)

    def link(self, path):
        return self._system.files.link_target(path) or ""

    def rewrite(self, path, data):
        if self.read(path) is None:
            raise FileNotFoundError(path)
        self._system.files.overwrite(path, data)

    def place(self):
        return self._system.processes.place.boot, self._system.processes.place.namespace

    def process(self, pid):
        found = self._system.processes.live_process(pid)
        return found and (found.parent, found.start)

    def command(self, pid):
        found = self._system.processes.live_process(pid)
        return [found.name, found.executable, *found.argv]


def _rehearsal(system, changes):
    """The same system, but that a change to it is only listed."""
    real, files, renamed = system.files, copy.copy(system.files), set()

    def need(path):
        if not (path in renamed or real.info(path)):
            raise StateError("write", path, "there is no such file")

    def rename(source, target):
        need(source)
        renamed.add(target)
        changes.append(("rename", source, target))

    def refuse(_):
        changes.append(("take a lock or start a process",))
        raise StateError("use", "the system", "this is a rehearsal")

    files.rename = rename
    files.touch = lambda path: need(path) or changes.append(("touch", path))
    files._write = lambda path, flag, data, **_: changes.append(("write", path, data))
    files.remove = files.remove_directory = lambda path: real.info(path) and changes.append(("remove", path))
    files.make_directory = lambda path, **_: real.info(path) or changes.append(("create", path))
    files.link = lambda target, path: changes.append(("link", path))
    rehearsed = copy.copy(system)
    rehearsed.__class__ = _without_locks(type(system))
    rehearsed.files, rehearsed.refuse = files, refuse
    return rehearsed


_kinds = {}


def _without_locks(kind):
    if kind not in _kinds:
        refused = property(lambda self: self.refuse(self))
        _kinds[kind] = type(kind.__name__, (kind,), {"locks": refused, "spawner": refused})
    return _kinds[kind]


def says_yes(system, arguments, payload):
    """Runs the fast path. `payload` is bytes, or what they would spell."""
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    try:
        answer_hook(arguments, lambda: data, OnSystem(system))
    except Exception:
        return False
    return True


def check(system, arguments, payload):
    """Would the fast path answer this hook? Raises Disagreement if the ordinary code would do otherwise.

    Where the fast path gives up, it must still have changed nothing that the ordinary code would not.
    """
    fast, ordinary = [], []
    if not ((is_yes := says_yes(_rehearsal(system, fast), arguments, payload)) or fast):
        return False
    fields, options = parse(payload) if isinstance(payload, bytes) else payload, Options(arguments)
    reply = answer(options, {}, lambda: _rehearsal(system, ordinary), lambda: fields)
    if is_yes:
        output = options.agent.render(options.hook, reply)
        is_agreed = fast == ordinary and not (output.status or output.stdout or output.stderr)
    else:
        is_agreed = fast == ordinary[: len(fast)]
    if not is_agreed:
        names = [[(verb, *map(os.path.basename, rest[:2])) for verb, *rest in each] for each in (fast, ordinary)]
        said = "says yes" if is_yes else "gives up"
        raise Disagreement(f"{arguments} {fields}: the fast path {said} after {names[0]}; else {names[1]}, {reply}")
    return is_yes


def checked_output(system, verb, read):
    """What the fast path prints for a quick command, or None. Raises Disagreement as `check` does."""
    changes, printed = [], io.StringIO()
    try:
        line = answer_command(verb, read, OnSystem(_rehearsal(system, changes)))
    except Exception:
        return None
    with contextlib.redirect_stdout(printed):
        status = run_without_click(verb, {}, _rehearsal(system, changes), SimpleNamespace(read=read))
    if status or changes or printed.getvalue().removesuffix("\n") != line:
        raise Disagreement(f"{verb}: the fast path prints {line!r}; else {printed.getvalue()!r}, {status}, {changes}")
    return line


def may_reach_other_home(system, own, command, cwd):
    """The fast path's look at a shell command, which gives up by raising."""
    machine = OnSystem(system)
    try:
        return reach.may_reach_other_home(machine, FastHomes(machine), own.path if own else "", command, cwd)
    except (Unsure, StateError):
        return True
