"""Whether hooks fire on the installed version of each agent. An agent's upgrade can stop them silently."""

import shutil
from collections.abc import Iterator

from fmlock.core.findings import WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.home import Home
from fmlock.install import survey
from fmlock.sessions import sightings


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Warn of each agent whose version is not the tested one, until a hook has been seen to fire on it."""
    system, probe = home.system, survey.probe(home.system)
    for agent in survey.set_up_agents(system, home.path):
        version = ".".join(map(str, probe.version(agent.name)))
        program = shutil.which(agent.name, path=system.environ.get("PATH", "")) or ""
        if version in ("", agent.tested_version):
            continue
        if not sightings.were_seen(system, agent.name, version=version, program=program):
            fact = f"no hook has been seen to fire on version {version}, and fmlock is tested on {agent.tested_version}"
            fix = (
                f"Start `{agent.name}` afresh in {home.path}, send it a prompt, and run `fmlock doctor` again. "
                f"If this stays, it is not guarded: upgrade fmlock, or use version {agent.tested_version}."
            )
            yield Finding(WARNING, agent.title, fact, fix)
