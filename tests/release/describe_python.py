"""Prints the library's names and signatures, one fact a line. It is run by the installation that it describes."""

import inspect

import fmlock
import fmlock.launch
import fmlock.testing
from fmlock.testing import FakeMachine

# These have other attributes, which docs/library.md leaves out.
DOCUMENTED = {
    "StateDir": ("root",),
    "Snapshot": ("harness", "session", "anchor.pid", "tenure.generation"),
}
# Only fmlock makes these.
NOT_CONSTRUCTED = ("FakeProcess", "Snapshot")


def instances():
    machine = FakeMachine()
    process = machine.session()
    project = fmlock.find_project(system=process.shell())
    snapshot = project.acquire()
    return [
        *(machine, process, project, project.state, snapshot, project.current_session("given")),
        fmlock.Busy("fact"),
        fmlock.Damaged("fact", "hint", pid=1),
        fmlock.Fenced(snapshot, None),
        fmlock.FmlockError("fact"),
        fmlock.Held("fact", "hint", pid=1, owner=None, liveness="alive"),
        fmlock.Misuse("fact"),
        fmlock.NoHome("/start"),
        fmlock.NotOwner("fact"),
        fmlock.StateError("read", "/path", "reason"),
        fmlock.Unidentified("reason"),
        fmlock.Unresolved("none", "fact", "hint", pid=1),
    ]


def signature(name, function):
    yield name
    for position, each in enumerate(inspect.signature(function).parameters.values(), 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes any {each.kind.description} arguments"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} at position {position}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name} by name"
        if each.default is each.empty:
            yield f"{name} requires {each.name}"
        elif each.name != "hint":  # words for people
            yield f"{name} defaults {each.name} to {each.default!r}"


def has(instance, path):
    first, _, rest = path.partition(".")
    return hasattr(instance, first) and (not rest or has(getattr(instance, first), rest))


def members(name, cls, instance):
    listed = DOCUMENTED.get(cls.__name__)
    for member in set(dir(instance)) - set(dir(BaseException)):
        if member.startswith("_") or member == "field_types":  # the machinery of fmlock's value classes
            continue
        if inspect.isroutine(getattr(cls, member, None)):
            yield from signature(f"{name}.{member}()", getattr(instance, member))
        elif not listed or isinstance(getattr(cls, member, None), property):
            yield f"{name} has {member}"
    yield from (f"{name} has {path}" for path in listed or () if has(instance, path))


def describe(name, thing, samples):
    if not inspect.isclass(thing):
        yield from signature(f"{name}()", thing) if callable(thing) else [name]
        return
    yield name
    if issubclass(thing, BaseException):
        yield from (f"{name} is caught by {base.__name__}" for base in thing.__mro__[1:-1])
        if not issubclass(thing, Exception):
            yield f"{name} passes `except Exception`"
        if hasattr(thing, "exit_status"):
            yield f"{name} has exit_status {thing.exit_status}"
    if thing is fmlock.Session:  # its signature names no field
        fields = {"id": "a", "harness": "b", "pid": 3, "source": "d"}
        if thing(*fields.values()) == thing(**fields):
            yield f"{name}() takes {', '.join(fields)}, in this order or by name"
    elif inspect.isfunction(thing.__init__) and thing.__name__ not in NOT_CONSTRUCTED:
        yield from signature(f"{name}()", thing)
    if thing in samples:
        yield from members(name, thing, samples[thing])


if __name__ == "__main__":
    samples = {type(each): each for each in instances()}
    print(*signature("fmlock.launch.main()", fmlock.launch.main), sep="\n")
    for module in (fmlock, fmlock.testing):
        for name in module.__all__:
            print(*describe(f"{module.__name__}.{name}", getattr(module, name), samples), sep="\n")
