"""Where every fmlock process starts. It picks the entry point without loading any other."""

import gc
import sys

if sys.platform == "linux":
    import posix as os  # `os` itself would make a hook on the fast path a tenth slower
else:
    import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.fastpath.payload import Input
    from fmlock.system.machine import System

# fmlock's own background processes, each a module with `main(arguments) -> int`.
_WORKERS = {
    "_keeper": "fmlock.keeper.process",
    "_supervise": "fmlock.system.supervisor",
    "_task": "fmlock.tasks.runner",
    "_watch": "fmlock.wakes.wake_command",
    "_fm-lock": "fmlock.firstmate.fm_lock",
    "_firstmate": "fmlock.firstmate.commands",
}
# Verbs that run fmlock's code in one thread and so may load modules lazily (see `loading.defer_modules`), unless
# one of their arguments is in `_NOT_DEFERRING`.
_DEFERRING = "_keeper _fm-lock _firstmate acquire away check log note release run sessions status takeover tasks whoami"
_NOT_DEFERRING = ("--all", "--watch", "network", "wait")
_HOOK_OPTIONS = ("--agent", "--timeout")
_PLACE_OPTIONS = ("--home", "--state-dir")


def split_options(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """Split the arguments into `--home` and `--state-dir`, as the `places` that `locate` takes, and the rest."""
    places, rest, words = {}, [], iter(arguments)
    for word in words:
        name, sign, value = word.partition("=")
        if name in _PLACE_OPTIONS and (value := value if sign else next(words, "")):
            places[name[2:].replace("-", "_")] = value
        else:
            rest.append(word)
    return places, rest


def _may_defer_modules(arguments: list[str]) -> bool:
    """Whether this command line may load modules lazily."""
    return bool(arguments) and arguments[0] in _DEFERRING.split() and set(arguments).isdisjoint(_NOT_DEFERRING)


def prepare(*, defers: bool) -> None:
    """Set up imports for the code beyond the fast path. With `defers`, fmlock's modules load on first use."""
    from fmlock import loading

    loading.find_libraries()
    if defers:
        loading.defer_modules()


def fast_answer(verb: str, arguments: list[str], stdin: "Input") -> str | None:
    """What the fast path prints for a hook or a quick command. None if the ordinary code has to look."""
    try:
        if sys.platform == "darwin":
            from fmlock.fastpath.mac import Mac as Machine
        elif sys.platform == "linux":
            from fmlock.fastpath.machine import Machine
        else:
            return None
        if verb == "hook":
            from fmlock.fastpath.hooks import answer_hook

            answer_hook(arguments, stdin.read, Machine())
            return ""
        from fmlock.fastpath.commands import answer_command

        return answer_command(verb, stdin.read, Machine())
    except Exception:
        return None


def _hook(arguments: list[str], places: dict[str, str], system: "System | None") -> int:
    """Answer a hook, on the fast path if possible, and return its exit status. Any crash is caught and reported."""
    stdin = None
    try:
        from fmlock.fastpath.payload import Input

        stdin = Input()
        if not places and fast_answer("hook", arguments, stdin) is not None:
            return 0
        prepare(defers="auto-arm" not in arguments)
        from fmlock.hooks.entry import run_hook

        return run_hook(arguments, places, system, stdin)
    except BaseException as error:
        from fmlock.hooks import crash

        return crash.report(arguments, places, error, stdin.arrived if stdin else None)


def _quick(verb: str, places: dict[str, str], system: "System | None") -> int:
    """Run a bare `check`, `acquire` or `statusline` without click, on the fast path if possible."""
    from fmlock.fastpath.payload import Input

    stdin = Input()
    if not places and (line := fast_answer(verb, [], stdin)) is not None:
        print(line, end="\n" if line else "")
        return 0
    prepare(defers=True)
    from fmlock.cli.quick import run_without_click

    return run_without_click(verb, places, system, stdin)


def dispatch(arguments: list[str], system: "System | None" = None) -> int:
    """Runs `fmlock ARGUMENTS` and returns its exit status. `system` replaces the real machine in the ordinary code."""
    if arguments[:1] and arguments[0] in _WORKERS:
        prepare(defers=_may_defer_modules(arguments))
        status: int = __import__(_WORKERS[arguments[0]], fromlist=["main"]).main(arguments[1:])
        return status
    places, rest = split_options(arguments)
    # However misspelt its options, a hook must never reach click, whose misuse status 2 would mean "block".
    pairs = zip(["", *rest], rest, strict=False)
    if next((word for before, word in pairs if word[:1] != "-" and before not in _HOOK_OPTIONS), "") == "hook":
        rest.remove("hook")
        return _hook(rest, places, system)
    try:
        return _command(arguments, places, rest, system)
    except Exception as error:
        from os import environ

        if environ.get("FMLOCK_DEBUG"):
            raise
        print(f"fmlock: unexpected error: {error!r}. FMLOCK_DEBUG=1 shows where.", file=sys.stderr)
        return 4


def _command(arguments: list[str], places: dict[str, str], rest: list[str], system: "System | None") -> int:
    """Run a command, and return its exit status. `places` and `rest` are the arguments, as `split_options` has them."""
    if rest in (["env"], ["env", "--json"], ["env", "--undoable"]):
        prepare(defers=True)
        from fmlock.cli.shell_variables import print_variables

        return print_variables(places, system, as_json="--json" in rest, undoable="--undoable" in rest)
    if rest in (["check"], ["acquire"], ["statusline"]):
        return _quick(rest[0], places, system)
    prepare(defers=_may_defer_modules(rest))
    from fmlock.cli.main import run_cli

    return run_cli(arguments, system)


def main() -> None:
    """Run fmlock with `sys.argv` and exit the process."""
    gc.set_threshold(100_000)  # a hook exits too soon to gain from garbage collection
    for stream in (sys.stdout, sys.stderr):
        if stream:  # agents read UTF-8, whatever the locale or the code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    status = dispatch(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError, ValueError):
            pass  # nobody is reading
    # Tearing the interpreter down would make every hook a tenth slower, and nothing here depends on it.
    os._exit(status)
