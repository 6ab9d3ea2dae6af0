"""Identifies the calling agent session. The process tree decides; environment variables only refine what it shows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from attrs import evolve, frozen

from fmlock.core.literals import values_of
from fmlock.core.values import PidScope, Process, ProcessRef, is_session_id, parse_pid, session_key

# What a harness process is to its sessions. A SESSION serves one at a time. A POOL worker may serve several, and
# outlives whoever started it. A SERVER hosts many, told apart by id. A shared DAEMON and the first process of a
# SANDBOX are never an anchor.
Role = Literal["session", "pool", "server", "daemon", "sandbox"]
SESSION, POOL, SERVER, DAEMON, SANDBOX = values_of(Role)

_INTERPRETERS = ("node", "nodejs", "bun", "deno", "python", "pypy", "sh", "bash", "dash", "zsh")
_INLINE_PROGRAM = ("-c", "-e", "-m", "-p", "--eval", "--print")
_TAKES_VALUE = ("-r", "--require", "--import", "--loader", "--preload", "-X", "-W", "-o")
# What follows a program's name in that of a download or a package, as in codex-x86_64-unknown-linux-musl.
_BUILDS = "x86_64 x64 amd64 aarch64 arm64 unknown linux musl gnu apple darwin macos pc windows msvc cli wrapped"
_SCRIPT_FOLDERS = ("scripts", "script", "tools", "src", "test", "tests", "examples", "migrations")
_known_programs: dict[object, tuple[list[str], set[str], tuple[str, ...]]] = {}


def _base_name(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".exe")


def is_version(word: str) -> bool:
    """Is `word` a three-part version number, such as 1.2.3?"""
    return word.count(".") == 2 and word.replace(".", "").isdigit()


def _without_build(name: str) -> str:
    """Strip version, platform and wrapper parts from a program's name: `codex-x86_64-linux` gives `codex`."""
    words = name.lstrip(".").removesuffix(".js").split("-")
    while words[1:] and (words[-1] in _BUILDS.split() or is_version(words[-1])):
        words.pop()
    return "-".join(words)


def _is_installed(script: str) -> bool:
    """Does this script's path look like an installed program's?

    A project's own scripts do not: they are run by a relative path or kept in a folder such as `scripts/`.
    """
    folder = script.rpartition("/")[0]
    absolute = script[:1] == "/" or script[1:2] == ":"
    return folder.endswith((".bin", "venv/bin")) or (absolute and _base_name(folder) not in _SCRIPT_FOLDERS)


def _from_script(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """An interpreter's arguments from its script onwards. Empty if its program is given inline."""
    words = iter(arguments)
    for word in words:
        if word in _TAKES_VALUE:
            next(words, "")
        elif word in _INLINE_PROGRAM or (word[:1] == "-" and word[1:].isalpha() and word[-1] in "cm"):
            break
        elif not word.startswith("-") and word != "run":
            return (word, *words)
    return ()


class Program:
    """The program that a process runs.

    `paths` holds its executable and any script, and never an argument. `names` holds the names that it was installed
    under.
    """

    paths: list[str]
    names: set[str]
    arguments: tuple[str, ...]

    def __init__(self, process: Process) -> None:
        # Identifying one caller asks about the same few processes many times, and a server asks at every call.
        command = (process.name, process.executable, process.argv)
        if (known := _known_programs.get(command)) is None:
            if len(_known_programs) >= 64:
                _known_programs.clear()
            known = _known_programs[command] = self._read(process)
        self.paths, self.names, self.arguments = known

    @staticmethod
    def _read(process: Process) -> tuple[list[str], set[str], tuple[str, ...]]:
        """Work out `paths`, `names` and `arguments` from the process's name, executable and argv."""
        title = process.argv[0].replace("\\", "/") if process.argv else ""
        # A process may put words into argv[0], as in "claude bg-spare", while a folder's name may hold spaces.
        folder, slash, last = title.rpartition("/") if "/" in title[:3] else ("", "", title)
        first, *title_words = last.split(" ")
        arguments = (*title_words, *process.argv[1:])
        paths = [process.name, process.executable, folder + slash + first]
        paths = [path.replace("\\", "/").lower() for path in paths]
        interpreted = any(_base_name(path).rstrip("0123456789.") in _INTERPRETERS for path in paths[::2])
        named = paths
        if interpreted and (script := _from_script(process.argv[1:])):
            path, arguments = script[0].replace("\\", "/").lower(), script[1:]
            paths = [*paths, path]
            # The kernel names a process after its script, so `./scripts/gemini` is called gemini too.
            named = paths if _is_installed(path) else named[1:]
        names = set(map(_base_name, named))
        return paths, names | set(map(_without_build, names)), arguments


class Traits:
    """What identification needs to know about a harness (an agent CLI). Each adapter in agents/ overrides parts."""

    name = ""
    program_names: tuple[str, ...] = ()
    program_paths: tuple[str, ...] = ()  # whole path components, such as "/cursor-agent/versions/"
    joins_adjacent = False  # the run goes on through parents of the same harness
    has_launcher = False  # the agent's parent may be a launcher process of the same harness
    needs_session = False
    pid_variable = ""
    session_variable = ""  # the variable in which the harness gives its shell commands the session id
    session_form = "{session}"  # the format of that variable's value

    def runs(self, program: Program) -> bool:
        """Is `program` this harness?"""
        if not program.names.isdisjoint(self.program_names):
            return True
        return any(part in path for part in self.program_paths for path in program.paths)

    def role(self, process: Process) -> Role:
        return SESSION

    def shell_session(self, environ: Mapping[str, str], process: Process | None) -> str:
        """The session id that a shell command's environment carries, or ""."""
        return environ.get(self.session_variable, "")

    def session_value(self, pid: int, session: str) -> str:
        """The value of `session_variable` that `shell_session` would read as this id."""
        return self.session_form.format(pid=pid, session=session)

    def hides_itself(self, environ: Mapping[str, str]) -> bool:
        """Do the variables show that the caller is in this harness's sandbox? Asked when no harness is visible."""
        return False


@frozen(slots=False)
class Caller:
    """The calling session, as far as it could be identified.

    If it has no `anchor`, `problem` says why. A caller that is `hidden` by a sandbox has none, but may still check the
    lock.
    """

    harness: str = ""
    anchor: ProcessRef | None = None
    session: str = ""
    proven: bool = False  # the anchor is known to serve only this session
    pooled: bool = False  # the run includes a pool worker
    shared: bool = False  # the anchor is a server of many sessions
    declared: ProcessRef | None = None  # the live process that the harness's pid variable names
    declared_pid: int = 0
    hidden: bool = False
    run: tuple[Process, ...] = ()  # the contiguous harness processes above the caller, innermost first
    why: str = ""  # why this anchor was chosen
    problem: str = ""

    @property
    def process(self) -> Process | None:
        """The anchor's row of the process table."""
        return next((each for each in self.run if self.anchor and each.pid == self.anchor.pid), None)

    @property
    def life(self) -> ProcessRef | None:
        """The process that the session lives as long as: the declared one for a pooled session, else the anchor."""
        return self.declared if self.pooled and self.declared else self.anchor

    @property
    def key(self) -> str:
        """The session's name in file names, or "" if it is unidentified."""
        return session_key(self.life, self.session, proven=self.proven) if self.life else ""


def find_run(
    ancestry: Iterable[Process], recognise: Callable[[Process], Traits | None]
) -> tuple[Traits | None, tuple[Process, ...]]:
    """Find the nearest harness in `ancestry`, and its run of contiguous processes.

    The run is empty when a sandbox hides those processes.
    """
    chain = iter(ancestry)
    for process in chain:
        harness = recognise(process)
        if harness is None:
            continue
        if harness.role(process) == SANDBOX:
            if process.pid == 1:
                return harness, ()
            continue
        # Only the arguments tell a session from a server of many, and a strict sandbox on macOS hides them.
        if not process.argv:
            return harness, ()
        run = [process]
        for parent in chain if harness.joins_adjacent else ():
            if not harness.runs(Program(parent)) or harness.role(parent) == SANDBOX:
                break
            run.append(parent)
        return harness, tuple(run)
    return None, ()


def identify(
    harness: Traits | None,
    run: tuple[Process, ...],
    *,
    environ: Mapping[str, str],
    session: str | None,
    place: PidScope,
    live_process: Callable[[int], Process | None],
) -> Caller:
    """Build the `Caller` from a harness's run: choose its anchor and read its session id.

    `session` is the id that a hook was given, and None for any other caller.
    """
    if harness is None:
        return Caller(problem="no agent process is among this command's ancestors")
    if session is None:
        session = harness.shell_session(environ, run[0] if run else None)
    malformed = bool(session) and not is_session_id(session)
    session = "" if malformed else session
    claim = environ.get(harness.pid_variable, "") if harness.pid_variable else ""
    pid = parse_pid(claim)
    caller = Caller(harness.name, session=session, declared_pid=pid, run=run)
    if not run:
        return evolve(caller, hidden=True, problem=f"a sandbox hides the {harness.name} process")

    member = next((process for process in run if process.pid == pid), None)
    declared = member or (live_process(pid) if pid else None)
    anchor = member or run[-1]
    role = harness.role(anchor)
    if role == DAEMON:
        return evolve(caller, problem=f"the only candidate is the shared daemon, pid {anchor.pid}")
    if not session and (harness.needs_session or role == SERVER):
        lack = "a malformed" if malformed else "no"
        return evolve(caller, problem=f"{harness.name} (pid {anchor.pid}) gave {lack} session id")
    return evolve(
        caller,
        anchor=anchor.ref(place),
        proven=member is not None or (len(run) == 1 and role == SESSION),
        pooled=any(harness.role(process) == POOL for process in run),
        shared=role == SERVER,
        declared=declared.ref(place) if declared else None,
        why=_explain_anchor(harness.pid_variable, claim, member, declared),
    )


def _explain_anchor(variable: str, claim: str, member: Process | None, declared: Process | None) -> str:
    """Explain how the anchor was chosen, for `Caller.why`."""
    if not variable:
        return "the nearest agent process"
    if member:
        return f"{variable} names it, and it is in the run"
    if declared:
        fault = f"names pid {declared.pid}, which is outside it"
    else:
        fault = "names no live process" if claim else "is not set"
    return f"the outermost of the run; {variable} {fault}"
