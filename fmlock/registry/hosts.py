"""The records in host-sessions/. Every change is made under the home's mutex."""

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.values import DEAD, ProcessRef, parse_pid
from fmlock.lock.home import Home
from fmlock.lock.records import read_record

FORMAT = 1
# Session start examines only so many records, so that its cost does not grow with the registry.
PRUNED_PER_START = 12
_MAX_SIBLINGS = 50


class HostBinding(Stored):
    format: int
    harness: str
    host: ProcessRef
    session: str
    project: str
    source: str = ""
    since: float = 0.0
    ended: bool = False
    shared: bool = False  # a server of many sessions, so `session` is only the latest
    siblings: str = ""  # that server's other live sessions, separated by spaces
    terminal: str = ""

    @property
    def live_sessions(self) -> list[str]:
        return ([] if self.ended else [self.session]) + self.siblings.split()


def read(home: Home, host: ProcessRef) -> HostBinding | None:
    """The host's own binding. One left by an earlier process with its pid does not count."""
    binding = read_record(home.files, home.state.host(host.pid), HostBinding)
    return binding if binding and binding.host.is_same(host) else None


def publish(home: Home, caller: Caller, source: str) -> None:
    host = caller.life
    assert host
    with home.mutex():
        earlier = read(home, host)
        others = [each for each in earlier.live_sessions if each != caller.session] if earlier and caller.shared else []
        binding = HostBinding(
            FORMAT,
            caller.harness,
            host,
            caller.session,
            home.files.real_path(home.path),
            source,
            home.system.now(),
            shared=caller.shared,
            siblings=" ".join(others[:_MAX_SIBLINGS]),
            terminal=caller.process.terminal if caller.process else "",
        )
        home.files.make_directory(home.state.hosts)
        _write(home, binding)
        pids = recorded_pids(home)
        # From a random place, so that records which stay do not shield the rest.
        first = int(home.system.nonce(), 16) % len(pids) if pids else 0
        _prune(home, (pids[first:] + pids[:first])[:PRUNED_PER_START])


def mark_ended(home: Home, caller: Caller) -> None:
    host = caller.life
    if host is None or read(home, host) is None:
        return
    with home.mutex():
        binding = read(home, host)
        # A late end of an earlier session must not end the host's present one.
        if binding and caller.session in binding.live_sessions:
            siblings = " ".join(each for each in binding.siblings.split() if each != caller.session)
            _write(
                home,
                binding.replace(ended=binding.ended or binding.session == caller.session, siblings=siblings),
            )


def recorded_pids(home: Home) -> list[int]:
    names = home.files.names(home.state.hosts)
    return [pid for name in names if name.endswith(".json") and (pid := parse_pid(name[:-5]))]


def every(home: Home) -> list[HostBinding]:
    """The readable bindings whose host is not known to be dead, oldest first."""
    found = (read_record(home.files, home.state.host(pid), HostBinding) for pid in recorded_pids(home))
    living = [each for each in found if each and home.system.processes.liveness(each.host) != DEAD]
    return sorted(living, key=lambda each: each.since)


def prune(home: Home) -> None:
    with home.mutex():
        _prune(home, recorded_pids(home))


def _prune(home: Home, pids: list[int]) -> None:
    # Publishing takes the same mutex, so a record judged dead here cannot be replaced before it is removed.
    processes = home.system.processes
    for pid in pids:
        path = home.state.host(pid)
        binding = read_record(home.files, path, HostBinding)
        state = processes.liveness(binding.host) if binding else processes.probe(pid)[0]
        found = home.files.info(path) if state == DEAD else None
        if found and found.kind != "directory":
            home.files.remove(path)


def _write(home: Home, binding: HostBinding) -> None:
    # Not synced: after a power failure every host is dead.
    home.files.publish(home.state.host(binding.host.pid), binding.to_bytes(), durable=False)
