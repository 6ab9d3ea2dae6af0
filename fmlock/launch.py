"""Where every fmlock process starts. It picks the entry point without loading any other."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.system.machine import System

# fmlock's own background processes, each a module with `main(arguments) -> int`.
_WORKERS = {
    "_alarm": "fmlock.supervision.alarm",
    "_keeper": "fmlock.supervision.keeper",
    "_network": "fmlock.startup.network",
    "_queued": "fmlock.supervision.line_watch",
    "_task": "fmlock.supervision.runner",
    "_warden": "fmlock.system.supervisor",
    "_watcher": "fmlock.supervision.wake_command",
    "_fm-lock": "fmlock.cli.fm_lock",
    "_firstmate": "fmlock.cli.firstmate",
}
_HOOK_OPTIONS = ("--agent", "--timeout")
_PLACE_OPTIONS = ("--home", "--state-dir")


class _SiteOnDemand:
    """Hooks start with `-S`, since the fast path needs no library. The first import that does loads `site`."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> object:
        if path is not None or name in sys.stdlib_module_names or name == "org":  # `copy` probes for Jython
            return None
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not cls]  # type: ignore[comparison-overlap]
        import site
        from importlib.util import find_spec

        site.main()
        return find_spec(name)


def split_options(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """Takes out `--home` and `--state-dir`, as `locate` takes them."""
    places, rest, words = {}, [], iter(arguments)
    for word in words:
        name, sign, value = word.partition("=")
        if name in _PLACE_OPTIONS and (value := value if sign else next(words, "")):
            places[name[2:].replace("-", "_")] = value
        else:
            rest.append(word)
    return places, rest


def _hook(arguments: list[str], places: dict[str, str], system: "System | None") -> int:
    stdin = None
    try:
        from fmlock import fastpath

        stdin = fastpath.Input()
        if not places and fastpath.answers_hook(arguments, stdin.read):
            return 0
        from fmlock.hooks.entry import run_hook

        return run_hook(arguments, places, system, stdin)
    except BaseException as error:
        from fmlock.hooks import crash

        return crash.report(arguments, places, error, stdin.arrived if stdin else None)


def dispatch(arguments: list[str], system: "System | None" = None) -> int:
    """Runs `fmlock ARGUMENTS` and returns its exit status. `system` replaces the real machine in the ordinary code."""
    if arguments[:1] and arguments[0] in _WORKERS:
        status: int = __import__(_WORKERS[arguments[0]], fromlist=["main"]).main(arguments[1:])
        return status
    places, rest = split_options(arguments)
    # However misspelt its options, a hook must never reach click, whose misuse status 2 would mean "block".
    pairs = zip(["", *rest], rest, strict=False)
    if next((word for before, word in pairs if word[:1] != "-" and before not in _HOOK_OPTIONS), "") == "hook":
        rest.remove("hook")
        return _hook(rest, places, system)
    if rest in (["env"], ["env", "--json"], ["env", "--undoable"]):
        from fmlock.cli.shell_variables import print_variables

        return print_variables(places, system, as_json="--json" in rest, undoable="--undoable" in rest)
    if rest in (["check"], ["acquire"], ["statusline"]):
        from fmlock.cli.quick import run_quickly

        return run_quickly(rest[0], places, system)
    from fmlock.cli.main import run_cli

    return run_cli(arguments, system)


def main() -> None:
    gc.set_threshold(50_000)  # a hook is over before a collection could pay
    if sys.flags.no_site:
        sys.meta_path.insert(0, _SiteOnDemand)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        if stream:  # agents read UTF-8, whatever the locale or the code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    status = dispatch(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError, ValueError):
            pass  # nobody is reading
    # Tearing the interpreter down would add a tenth to every hook, and nothing here depends on it.
    __import__("nt" if sys.platform == "win32" else "posix")._exit(status)  # which `os` passes on, and is slow to load
