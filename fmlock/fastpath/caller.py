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
    """True of every process that an adapter recognises by these, and of some more."""
    for word in command:
        if word[:1] == "-" and word[1:].isalpha() and word[-1] == "c":
            break  # what follows is a shell's own program, which names no script
        path = word.lower().replace("\\", "/")
        if any(part in path for part in paths):
            return True
        for _, slash, last in (piece.rpartition("/") for piece in path.split(" ")):
            for name in last.lstrip("."), slash + last:
                if any(not name[len(start) :][:1].isalpha() for start in filter(name.startswith, names)):
                    return True
    return False


class FastCaller:
    def __init__(self, machine: Machine, dialect: "Json", session: str) -> None:
        self._machine, self._dialect, self._session = machine, dialect, session
        self._declared = machine.variable(dialect["pid_variable"])
        self._above: dict[int, int] = {}  # each process that has been looked at, with its start token
        self._next = machine.parent_pid()
        self._agent: tuple[int, int] | None = None

    def _ancestry(self) -> "Iterator[int]":
        """The processes above this one, the nearest first. Each is read once, and only when it is asked for."""
        yield from list(self._above)
        while (pid := self._next) and pid not in self._above and (found := self._machine.process(pid)):
            self._next, self._above[pid] = found
            yield pid

    def nearest_agent(self) -> tuple[int, int]:
        """The pid and the start token of the first process above this one that may be an agent."""
        if self._agent is None:
            self._agent = 0, 0
            for pid in self._ancestry():
                if may_be_agent(command := self._machine.command(pid)):
                    need(command[2:] and not any(each.startswith(self._dialect["unusual_options"]) for each in command))
                    self._agent = pid, self._above[pid]
                    break
        return self._agent

    def is_another_program(self) -> bool:
        """Is there certainly no process of the dialect's own agent above this one, not even beyond a sandbox?"""
        names, paths = self._dialect["name_starts"], self._dialect["program_paths"]
        commands = map(self._machine.command, self._ancestry())
        return not (self._declared or any(may_be_agent(each, names, paths) for each in commands))

    def may_be_process(self, pid: int) -> bool:
        """Could the session live as long as the process with this pid?"""
        return pid in self._ancestry() or str(pid) == self._declared.lstrip("0")

    def is_bound_by(self, binding: "Json | None") -> bool:
        """True only for the owner's own process with the owner's id, and not for a visitor."""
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
        """True only if the binding is not this session's, under this id or an earlier one."""
        if not binding:
            return True
        if not any(each and self.may_be_process(each["pid"]) for each in (binding["anchor"], binding["declared"])):
            return True
        # In an agent that declares no pid, only a server of many sessions is unproven.
        if binding["harness"] != self._dialect["name"] or binding["proven"] or self._dialect["pid_variable"]:
            return False
        return self._session not in ("", binding["session"])


def is_here(machine: Machine, process: "Json") -> bool:
    """Is the recorded process one of this boot and this PID namespace?"""
    place = process["place"]
    return bool(place["boot"]) and machine.place() == (place["boot"], place["namespace"])
