"""A refusal of each kind, from the real hook. `python -m tests.hooks.refusals` prints them as JSON, for a tokenizer."""

import json
import signal
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.commands import Lingering, make_repository
from tests.support.world import World

COMMANDS = ("git stash", "git checkout main", "sed -i s/a/b/ src/app.py", "npm install", "rm -rf build", "make docs")
CODEX_CALL = {"tool_name": "Bash", "tool_input": {"command": "git stash"}}


def refusals(world):
    make_repository(world)
    owner, reader = world.owner(), world.claude()
    yield from (reader.write(path).reason for path in ("CHANGELOG.md", "src/app/models.py"))
    yield from (reader.bash(command).reason for command in (*COMMANDS, "fmlock takeover --yes"))
    yield reader.write("CHANGELOG.md", env={"PATH": "/usr/bin"}).reason
    owner.hook("turn-end")
    yield from (reader.write("CHANGELOG.md").reason, reader.bash("fmlock takeover --if-idle").reason)
    yield reader.write("CHANGELOG.md", permission_mode="plan").reason
    owner.write()
    world.settings('handover = "idle"')
    yield reader.write("CHANGELOG.md").reason
    reader.fmlock("acquire", "--queue")
    yield reader.write("CHANGELOG.md").reason
    reader.fmlock("release")
    world.settings("")
    owner.suspend()
    yield reader.write("CHANGELOG.md").reason
    owner.signal(signal.SIGCONT)
    reader.fmlock("takeover", "--yes", "--reason", "changelog first")
    yield owner.write("CHANGELOG.md").reason
    reader.fmlock("release")
    command = Lingering(world.terminal).running()
    yield reader.write("CHANGELOG.md").reason
    command.finish()
    server, thread = world.agent("codex", "app-server"), {"session_id": "01a2c00b-b40b-7023-96a4-3466b21b67fd"}
    server.hook("session-start", "--agent", "codex", **thread)
    yield reader.write("CHANGELOG.md").reason
    yield server.hook("pre-tool", "--agent", "codex", session_id="other", **CODEX_CALL).reason
    server.kill()
    owner.fmlock("acquire")
    Path(world.state.sidecar).write_text("torn")
    yield reader.write("CHANGELOG.md").reason
    reader.use_session("")
    yield reader.write("CHANGELOG.md").reason


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(World(folder)) as world:
        print(json.dumps(list(refusals(world)), indent=1))
