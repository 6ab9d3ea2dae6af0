"""Answers the hook calls that need no output: the action may go ahead, and there is nothing to tell the session."""

from fmlock.fastpath import constants
from fmlock.fastpath.caller import FastCaller
from fmlock.fastpath.homes import FastHomes
from fmlock.fastpath.machine import Machine, join, need, need_usual, text
from fmlock.fastpath.payload import parse
from fmlock.fastpath.state import State, own_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from fmlock.fastpath.payload import Json


def answer_hook(arguments: list[str], read_payload: "Callable[[], bytes]", machine: Machine) -> None:
    """Handles a hook call that needs no output. Raises whenever the ordinary code has to decide."""
    hook, dialect = _parse_arguments(arguments)
    _Hook(hook, dialect, parse(read_payload()), machine).answer()


def _parse_arguments(arguments: list[str]) -> "tuple[str, Json]":
    """Parses the hook's name and its agent's dialect from the arguments, in the form that `init` registers."""
    words = [word for word in arguments if word not in constants.SCOPE_OPTIONS]

    def take(option: str, default: str) -> str:
        if option not in words:
            return default
        words.pop(at := words.index(option))
        return words.pop(at)

    agent, timeout = take("--agent", constants.DEFAULT_AGENT), take("--timeout", "0")
    (hook,) = words
    need(hook in constants.HOOKS and timeout.isascii() and timeout.isdigit())
    return hook, constants.DIALECTS[agent]


def _strings_in(value: object) -> "Iterator[str]":
    """Yields every string value in a JSON value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


class _Hook:
    """One hook call. Each step returns if the case is an everyday one, and raises otherwise."""

    def __init__(self, name: str, dialect: "Json", payload: "Json", machine: Machine) -> None:
        self._name, self._dialect, self._payload, self._machine = name, dialect, payload, machine
        self._homes = FastHomes(machine)
        self._caller = FastCaller(machine, dialect, self._field("session_fields"))
        self._subagent = self._field("subagent_fields")
        self._cwd = join(machine.cwd(), text(payload, "cwd"))

    def _field(self, names: str) -> str:
        """The payload's first non-empty value among the fields that the dialect lists under `names`, or ""."""
        return next(filter(None, (text(self._payload, name) for name in self._dialect[names])), "")

    def answer(self) -> None:
        """Handles the call, inside or outside a project. A hook that another agent's program fired is ignored."""
        machine, dialect = self._machine, self._dialect
        has_field = isinstance(self._payload.get(dialect["other_hosts_field"]), str)
        if has_field or machine.has_variable(dialect["other_hosts_variable"]):
            need(self._caller.is_another_program())
            return
        start = machine.cwd() if dialect["tools_run_in_session"] and self._name == "pre-tool" else self._cwd
        start = join(machine.cwd(), machine.variable(dialect["project_variable"]) or start)
        if origin := own_state(machine, self._homes, start):
            need(not origin.is_firstmates or self._is_no_crewmate(start))
            self._in_project(origin)
        elif self._name == "pre-tool":
            self._need_call_inside("")
        else:
            need(not self._homes.around(self._homes.real(self._cwd)))
            self._need_no_other_home()

    def _is_no_crewmate(self, start: str) -> bool:
        """Is the session certainly not one of the other agents that firstmate starts?

        Those inherit firstmate's variables, and are known by a variable of their own or by their linked worktree.
        """
        top = self._homes.top_of(self._homes.real(start))
        is_linked = top and self._homes.checkouts(top)[:1] not in ([], [top])
        return not (is_linked or self._machine.has_variable(constants.GATE_AGENT_VARIABLE))

    def _in_project(self, origin: State) -> None:
        """Handles the call of a session that started in the home `origin`, and records the hook's trace."""
        need_usual(self._dialect["unusual_fields"], self._payload.get)
        own = origin.after_move(self._caller)
        if self._name == "pre-tool":
            self._need_call_inside(own.home)
            self._resume(own)
            need(not own.has_shown_wake())
        else:
            need(not self._subagent)
            if self._name == "prompt":
                self._prompt(own, origin)
            else:
                self._stop(own, origin)
        own.leave_trace(self._name)

    def _resume(self, own: State) -> "Json":
        """Requires the caller to be the owner, marks it as working, and returns its binding.

        The mark comes first, and only then the look for a taker or a landing: state/turns.py says why. A sub-agent
        leaves no mark, but must already be recorded as a job.
        """
        owner = own.owner()
        need(self._caller.is_bound_by(owner) and not own.has_arrival(owner))
        if self._subagent:
            need(own.has_unmoved_job(owner, self._subagent))
        else:
            own.resume(owner)
        need(own.owner() == owner and own.is_kept(owner) and not own.names("landings"))
        return owner

    def _prompt(self, own: State, origin: State) -> None:
        """Handles an owner's prompt, if start-up is done, nobody is queued and there is nothing to report."""
        prompt = text(self._payload, "prompt")
        need(not (own.record()["queue"] or any(word in prompt for word in constants.PROMPT_WORDS)))
        need(own.has_started_up(self._resume(own)))
        self._need_no_work(own, origin)

    def _stop(self, own: State, origin: State) -> None:
        """Handles `turn-end` and `auto-arm` when no work is in flight.

        `turn-end` marks an owner as idle, unless the payload lists background jobs.
        """
        need(self._name in ("turn-end", "auto-arm") and not own.has("away"))
        need(self._name == "turn-end" or not own.record()["queue"])
        owner = own.owner()
        is_owner = self._caller.is_bound_by(owner)
        need(is_owner or self._caller.is_stranger_to(owner))
        need(not (is_owner and self._dialect["releases_on_server"] and not owner["proven"]))
        need(not (is_owner and own.facts_of(owner)["blocks"]))
        self._need_no_work(own, origin)
        if self._name == "turn-end" and not self._payload.get(constants.JOBS_FIELD):
            need(own.has_only_turns_of(owner))
            if is_owner:
                need(not own.has_jobs(owner))
                own.rest(owner)

    def _need_no_work(self, own: State, origin: State) -> None:
        """Requires that no work is in flight in `own` or `origin`, and that the session holds no home but `own`."""
        need(not own.has_work())
        if origin is not own:
            need(not origin.has_work() and self._caller.is_stranger_to(origin.owner()))
        self._need_no_other_home(own)

    def _need_no_other_home(self, own: State | None = None) -> None:
        """Requires that the index lists no home but `own` that this session may hold."""
        for entry in self._homes.held(self._caller.may_be_process):
            is_own = own and entry["state"] == own.root and self._homes.is_there(entry)
            need(is_own or (entry["binding"] and self._caller.is_stranger_to(entry["binding"])))

    def _need_call_inside(self, own: str) -> None:
        """Requires that the tool call reaches no home but `own`, which is "" outside a project."""
        dialect, name = self._dialect, self._field("tool_fields")
        given = self._payload[dialect["input_field"]]
        if isinstance(given, str) and dialect["input_may_be_text"]:
            is_patch = name in dialect["patches"] and not given.startswith("{")
            given = {dialect["patches"][name]: given} if is_patch else parse(given.encode())
        if name not in (*dialect["edits"], *dialect["patches"], *dialect["shells"]):
            # An MCP tool may take any of its arguments for a command or for a path to remove.
            words = list(_strings_in(given))
            need(
                not own and dialect["mcp_sign"] in name and not any(s in w for s in constants.MCP_WORDS for w in words)
            )
            paths = (" '" + word.replace("'", "'\\''") + "'" for word in words)
            self._need_command_inside(own, "\n".join([*words, "rm -r" + "".join(paths)]), self._cwd)
            return
        need_usual(dialect["unusual_fields"], self._payload.get)
        need_usual(dialect["unusual_inputs"], given.get)
        if name in dialect["shells"]:
            command = text(given, "command")
            need(not any(all(word in command for word in words) for words in constants.COMMAND_WORDS))
            self._need_command_inside(own, command, join(self._cwd, text(given, dialect["shells"][name])))
            return
        if name in dialect["edits"]:
            files = [text(given, dialect["edits"][name])]
        else:
            lines = map(str.strip, text(given, dialect["patches"][name]).split("\n"))
            files = [line.partition(":")[2].strip() for line in lines if line.startswith(constants.PATCH_HEADERS)]
        need(files and all(files) and not any(sign in path for sign in dialect["unusual_in_paths"] for path in files))
        for path in (join(self._cwd, path) for path in files):
            need(".." not in path and self._homes.around(self._homes.real(path)) in ("", own))

    def _need_command_inside(self, own: str, command: str, cwd: str) -> None:
        """Requires that the shell command reaches no home but `own`."""
        from fmlock.fastpath.reach import may_reach_other_home  # late: it is large, and other calls do not need it

        need(not may_reach_other_home(self._machine, self._homes, own, command, cwd))
