"""Reads a home's state files and marks the owner's turn. docs/formats.md describes the files.

It understands them only as fmlock leaves them between changes, and raises at anything else.
"""

from fmlock.fastpath import constants
from fmlock.fastpath.caller import FastCaller, is_here
from fmlock.fastpath.homes import FastHomes
from fmlock.fastpath.machine import Machine, need, need_usual
from fmlock.fastpath.payload import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.fastpath.payload import Json


def _process_key(binding: "Json") -> str:
    """The pid and start token of the process that the binding lives as long as, as "pid-start"."""
    life = (binding["pooled"] and binding["declared"]) or binding["anchor"]
    return f"{life['pid']}-{life['start']}"


def _session_key(binding: "Json") -> str:
    """The name that the session's marks in `.turns/` start with. It has the id if the anchor is unproven."""
    return _process_key(binding) if binding["proven"] else f"{_process_key(binding)}+{binding['session']}"


def _mirrors_of(binding: "Json") -> list[bytes | None]:
    """What `.lock`, `.lock.session` and firstmate's `.lock-session` should hold for this binding."""
    fields = {"pid": binding["anchor"]["pid"], "session": binding["session"]}
    return [form.format_map(fields).encode() or None for form in constants.MIRRORS[binding["harness"]]]


def own_state(machine: Machine, homes: FastHomes, start: str) -> "State | None":
    """The state of the home that the variables name, or else of the one around `start`. None outside a project."""
    need_usual(constants.UNUSUAL_VARIABLES, machine.variable)
    if named := machine.variable(constants.HOME_VARIABLE):
        named = named.rstrip("/")
        need(homes.real(named) == named)
        homes.named = named
    home = named or homes.own_home(start)
    return State(machine, homes, home) if home else None


class State:
    """One home's state directory. Methods name a file or folder by its attribute in `StateDir`, such as "turns"."""

    def __init__(self, machine: Machine, homes: FastHomes, home: str) -> None:
        self._machine, self._homes, self.home = machine, homes, home
        is_beside = homes.is_beside_firstmate(home)
        self.is_firstmates = is_beside or home == homes.named
        self.root = home + (constants.FIRSTMATE_STATE if self.is_firstmates else constants.STATE)
        self._files = constants.FILES | constants.FILES_BESIDE_FIRSTMATE if is_beside else constants.FILES
        self._record: Json = {}

    def _path(self, name: str) -> str:
        return self.root + self._files[name]

    def _read(self, path: str) -> "Json":
        return parse(self._machine.read(path) or b"")

    def record(self) -> "Json":
        """The home's record, read once. Raises if files of an earlier format lie beside it.

        This does not check whether the state was copied from another home; `owner` does.
        """
        if not self._record:
            need((record := self._read(self._path("record")))["format"] == constants.RECORD_FORMAT)
            need(not any(self._machine.info(f"{self.root}/{name}") for name in constants.LATE_NAMES))
            self._record = record
        return self._record

    def facts_of(self, owner: "Json") -> "Json":
        """The record's `TenureFacts` for the owner's tenure."""
        found: Json = self.record()["tenures"][owner["tenure"]["nonce"]]
        return found

    def has(self, name: str) -> bool:
        return self._machine.info(self._path(name)) is not None

    def names(self, folder: str) -> list[str]:
        return self._machine.names(self._path(folder))

    def after_move(self, caller: FastCaller) -> "State":
        """The state of the home that the session is in: this one, or that of a worktree which it has entered."""
        pid, start = caller.nearest_agent()
        moves = [move for move in self.record()["moves"] if caller.may_be_process(move["process"]["pid"])]
        if not moves:
            return self
        (move,) = moves
        need((move["process"]["pid"], move["process"]["start"]) == (pid, start))
        need(is_here(self._machine, move["process"]) and self._homes.around(move["to"]) == move["to"])
        moved = State(self._machine, self._homes, move["to"])
        need(caller.is_bound_by(moved.owner()))
        return moved

    def owner(self) -> "Json":
        """The owner's binding, or {} for a free lock.

        Raises unless the lock's three files agree and were written for this directory, not copied from another.
        """
        record, root = self._read(self._path("binding")), self._machine.info(self.root)
        need(root and (record["format"], record["site"]["identity"]) == (constants.FORMAT, root.identity))
        owner: Json = record["current"] or {}
        mirrors = [self._machine.read(self._path(name)) for name in ("lock", "sidecar")]
        if owner:
            need(mirrors == _mirrors_of(owner)[:2])
        else:
            need(mirrors == [None, None])
        return owner

    def is_mirrored_for_firstmate(self, owner: "Json") -> bool:
        """Does firstmate's `.lock-session` agree with the owner? True in a home that is not firstmate's."""
        wanted = _mirrors_of(owner)[2] if owner["declared"] else None
        return not self.is_firstmates or self._machine.read(self._path("firstmate_session")) == wanted

    def is_pinned(self, owner: "Json") -> bool:
        """Is the tenure safe from an automatic hand-over: not marked movable, and not being taken?"""
        movable = f"{self._path('turns')}/{owner['tenure']['nonce']}{constants.MOVABLE}"
        return not (self._machine.info(movable) or self._machine.info(self._turn(owner, constants.MOVING)))

    def is_kept(self, owner: "Json") -> bool:
        """Does the tenure have a live keeper of this version or a later one?"""
        keeper = self._read(self._path("keeper"))
        if keeper["tag"] != owner["tenure"]["nonce"] or keeper["version"] < constants.WORKER_VERSION:
            return False
        found = is_here(self._machine, process := keeper["process"]) and self._machine.process(process["pid"])
        return bool(found and found[1] == process["start"])

    def has_started_up(self, owner: "Json") -> bool:
        """Is start-up recorded as complete for the owner's tenure and anchor?"""
        done = self._read(self._path("startup_complete"))
        return all(done[field] == owner[field] for field in ("tenure", "anchor"))

    def has_work(self) -> bool:
        """Is there a wake, a network worker, an undelivered result, or a task not yet reported to its end?"""
        tasks = {name.removesuffix(constants.META) for name in self.names("tasks") if name.endswith(constants.META)}
        record = self.record()
        if record["runs"] or record["wakes"] or self.has("network_worker"):
            return True
        cursors = {task: cursor for task, cursor in record["cursors"].items() if not cursor["vanished"]}
        if tasks != cursors.keys():
            return True
        for task, cursor in cursors.items():
            status = self._machine.info(f"{self._path('tasks')}/{task}{constants.STATUS}")
            told = (cursor["finished"], cursor["status_size"], cursor["status_modified"])
            if not status or told != (True, status.size, status.modified):
                return True
        return False

    def has_shown_wake(self) -> bool:
        """Is any wake marked as shown, that is, in the input of a turn that has begun?"""
        return any(wake["state"] == constants.SHOWN for wake in self.record()["wakes"])

    def _turn(self, owner: "Json", mark: str) -> str:
        """The path of one of the owner's turn marks, such as `.working` or `.idle`."""
        return f"{self._path('turns')}/{_session_key(owner)}{mark}"

    def has_arrival(self, owner: "Json") -> bool:
        """Did the owner get the home by a hand-over that has no receipt yet? See lock/arrival.py."""
        receipt = f"{self._path('receipts')}/{owner['tenure']['nonce']}"
        return bool(self.facts_of(owner)["arrival"]) and not self._machine.info(receipt)

    def has_jobs(self, owner: "Json") -> bool:
        """Does the owner have a job, such as a sub-agent, marked in `.turns/`?"""
        return any(name.startswith(_session_key(owner) + constants.JOB) for name in self.names("turns"))

    def has_unmoved_job(self, owner: "Json", subagent: str) -> bool:
        """Is the sub-agent marked as the owner's job, with no other session taking the home?

        The two must be checked in this order: see state/turns.py.
        """
        is_listed = _session_key(owner) + constants.JOB + subagent in self.names("turns")
        return is_listed and not self._machine.info(self._turn(owner, constants.MOVING))

    def has_only_turns_of(self, owner: "Json") -> bool:
        """Do all marks in `.turns/` belong to this owner? With no owner, there must be none."""
        own = (_session_key(owner) + ".", owner["tenure"]["nonce"] + ".") if owner else ()
        return all(name.startswith(own) for name in self.names("turns"))

    def resume(self, owner: "Json") -> None:
        """Marks the owner's turn as begun. Raises if another session claimed the idle home first."""
        if not self._machine.info(working := self._turn(owner, constants.WORKING)):
            self._machine.rename(self._turn(owner, constants.IDLE), working)
            self._machine.touch(working)

    def rest(self, owner: "Json") -> None:
        """Marks the owner's turn as ended. The mark's modification time says since when."""
        working, idle = self._turn(owner, constants.WORKING), self._turn(owner, constants.IDLE)
        if self._machine.info(working):
            self._machine.touch(working)
            self._machine.rename(working, idle)
        else:
            self._machine.touch(idle)

    def leave_trace(self, hook: str) -> None:
        """Records the hook's everyday outcome in its trace file, unless the file already says so."""
        if self._machine.read(path := f"{self._path('hook_traces')}/{hook}") != constants.TRACES[hook]:
            self._machine.rewrite(path, constants.TRACES[hook])
