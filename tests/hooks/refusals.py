"""A refusal of each kind, from the real hook. `python -m tests.hooks.refusals` prints them as JSON, for a tokenizer."""

import json
import signal
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.commands import Lingering, make_repository
from tests.support.world import World

COMMANDS = ("git stash", "git checkout main", "sed -i s/a/b/ src/app.py", "npm install", "rm -rf build", "make docs")


def refusals(world):
    make_repository(world)
    owner, reader = world.owner(), world.claude()
    yield from (reader.write(path).reason for path in ("CHANGELOG.md", "src/app/models.py"))
    yield from (reader.bash(command).reason for command in (*COMMANDS, "fmlock takeover --yes"))
    yield reader.write("CHANGELOG.md", env={"PATH": "/usr/bin"}).reason
    owner.suspend()
    yield reader.write("CHANGELOG.md").reason
    owner.signal(signal.SIGCONT)
    reader.fmlock("takeover", "--yes", "--reason", "changelog first")
    yield owner.write("CHANGELOG.md").reason
    reader.fmlock("release")
    command = Lingering(world.terminal).running()
    yield reader.write("CHANGELOG.md").reason
    command.finish()
    owner.fmlock("acquire")
    Path(world.state.sidecar).write_text("torn")
    yield reader.write("CHANGELOG.md").reason
    reader.use_session("")
    yield reader.write("CHANGELOG.md").reason


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(World(folder)) as world:
        print(json.dumps(list(refusals(world)), indent=1))
