"""The owner's sub-agents and background calls, which may outlast its turn and so keep the home from moving.

A job goes on record under the mutex, where a taker looks for it. So only its first call pays for that.
"""

from attrs import evolve

from fmlock.core.values import Snapshot, is_session_id
from fmlock.home import Home, store
from fmlock.lock.fence import fenced
from fmlock.lock.reading import read_lock

_UNNAMED = "other"


def _name(agent: object) -> str:
    return agent if isinstance(agent, str) and is_session_id(agent) else _UNNAMED


def begin(home: Home, snapshot: Snapshot, agent: object) -> None:
    """`agent` is the sub-agent's id, if it is one. Raises Fenced if the home has moved."""
    if (name := _name(agent)) not in store.read(home).of(snapshot).jobs:
        with fenced(home, snapshot) as held, store.transaction(held) as record:
            facts = record.of(snapshot)
            record.put(snapshot, evolve(facts, jobs=tuple(sorted({*facts.jobs, name}))))


def end(home: Home, key: str, agent: object = None) -> None:
    """End that sub-agent's job, or without one all of them, if the session with this key owns the home."""
    if not any(facts.jobs for facts in store.read(home).tenures.values()):
        return
    if (owner := read_lock(home).tenured) and owner.key == key and store.read(home).of(owner).jobs:
        with home.mutex() as held, store.transaction(held) as record:
            facts = record.of(owner)
            left = [name for name in facts.jobs if agent is not None and name != _name(agent)]
            record.put(owner, evolve(facts, jobs=tuple(left)))
