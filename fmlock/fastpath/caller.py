"""Whether the calling session is certainly the one that a binding names, or certainly not."""

from fmlock.fastpath import constants
from fmlock.fastpath.machine import Machine, need

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from fmlock.fastpath.payload import Json


def may_be_agent(
    command: list[str], names: tuple[str, ...] = constants.AGENT_NAMES, paths: tuple[str, ...] = constants.AGENT_PATHS
) -> bool:
    """Could this command be an agent's process, going by these starts of names and parts of paths?

    True of every process that an agent's adapter recognises by them, and of some more.
    """
    for word in command:
        if word[:1] == "-" and word[1:].isalpha() and word[-1] == "c":
            break  # a shell's `-c`: what follows is inline code, not the name of a script
        path = word.lower().replace("\\", "/")
        if any(part in path for part in paths):
            return True
        for _, slash, last in (piece.rpartition("/") for piece in path.split(" ")):
            for name in last.lstrip("."), slash + last:
                if any(not name[len(start) :][:1].isalpha() for start in filter(name.startswith, names)):
                    return True
    return False


class FastCaller:
    """The session that made this call, known by its session id and by the processes above this one."""

    def __init__(self, machine: Machine, dialect: "Json", session: str) -> None:
        self._machine, self._dialect, self._session = machine, dialect, session
        self._declared = machine.variable(dialect["pid_variable"])
        self._ancestors: dict[int, int] = {}  # pid -> start token, for each ancestor read so far
        self._next_pid = machine.parent_pid()
        self._agent: tuple[int, int] | None = None

    def _ancestry(self) -> "Iterator[int]":
        """Yields the pids of this process's ancestors, nearest first. Each is read once, and only when asked for."""
        yield from list(self._ancestors)
        while (pid := self._next_pid) and pid not in self._ancestors and (found := self._machine.process(pid)):
            self._next_pid, self._ancestors[pid] = found
            yield pid

    def nearest_agent(self) -> tuple[int, int]:
        """The pid and start token of the nearest ancestor that may be an agent, or (0, 0) if there is none.

        Raises `Unsure` if that process's arguments cannot be read or include an unusual option.
        """
        if self._agent is None:
            self._agent = 0, 0
            for pid in self._ancestry():
                if may_be_agent(command := self._machine.command(pid)):
                    need(command[2:] and not any(each.startswith(self._dialect["unusual_options"]) for each in command))
                    self._agent = pid, self._ancestors[pid]
                    break
        return self._agent

    def is_another_program(self) -> bool:
        """Is it certain that a program other than the dialect's agent fired the hook?

        No ancestor may look like that agent, and its pid variable must be unset, since a sandbox can hide ancestors.
        """
        names, paths = self._dialect["name_starts"], self._dialect["program_paths"]
        commands = map(self._machine.command, self._ancestry())
        return not (self._declared or any(may_be_agent(each, names, paths) for each in commands))

    def may_be_process(self, pid: int) -> bool:
        """Could this pid be the session's anchor: is it an ancestor, or the pid that the agent declared?"""
        return pid in self._ancestry() or str(pid) == self._declared.lstrip("0")

    def is_bound_by(self, binding: "Json | None") -> bool:
        """Does the binding certainly name this session, by both process and id? Never true of a visitor's binding."""
        if not binding or binding["visitor"] or binding["harness"] != self._dialect["name"]:
            return False
        anchor, declared = binding["anchor"], binding["declared"]
        return (
            self.nearest_agent() == (anchor["pid"], anchor["start"])
            and is_here(self._machine, anchor)
            and (declared == anchor and self._declared == str(anchor["pid"]) if declared else not self._declared)
            and binding["session"] == self._session != ""
        )

    def is_stranger_to(self, binding: "Json | None") -> bool:
        """Is the binding certainly not this session's, under its present id or an earlier one?"""
        if not binding:
            return True
        if not any(each and self.may_be_process(each["pid"]) for each in (binding["anchor"], binding["declared"])):
            return True
        # The process may be ours, so the ids settle it only on a server of many sessions. For an agent that declares
        # no pid, an unproven binding always means such a server.
        if binding["harness"] != self._dialect["name"] or binding["proven"] or self._dialect["pid_variable"]:
            return False
        return self._session not in ("", binding["session"])


def is_here(machine: Machine, process: "Json") -> bool:
    """Was the process recorded in this boot and this PID namespace?"""
    place = process["place"]
    return bool(place["boot"]) and machine.place() == (place["boot"], place["namespace"])
