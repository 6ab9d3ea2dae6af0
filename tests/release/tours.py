"""Each tour uses one part of the public surface and notes what it sees. Its name is that of its listing."""

import hashlib
import json
import os
import signal
from pathlib import Path

from tests.release.agents import started
from tests.release.background import approve, await_end, start_task, step, worker
from tests.release.facts import shape
from tests.release.mcp_client import Server
from tests.supervision.helpers import Latch
from tests.support import eventually


def _described(world, facts, script):
    process = world.terminal.start(facts.fmlock.python, "-EP", Path(__file__).with_name(script))
    result = process.result()
    assert result.status == 0 and facts.fmlock.build_of(process.pid) == facts.fmlock.name, result
    facts.lines.update(result.out.splitlines())


def python(world, facts):
    _described(world, facts, "describe_python.py")


def commands(world, facts):
    _described(world, facts, "describe_commands.py")


def setup(world, facts):
    person, nowhere = world.terminal, {"cwd": world.user}
    for command in ("status", "doctor", "sessions"):
        facts.json(person, command, "no home", **nowhere)
    facts.status(person, "status --no-such-option")
    facts.json(person, "init --dry-run", "no home", **nowhere)
    facts.json(person, "init --mcp")
    session = started(world)
    # `hook` parses its own options, so click does not list them.
    payload = json.dumps({"session_id": session.session})
    facts.status(session.process, "hook auto-arm --agent claude --user --timeout 60 --home .", stdin=payload)
    facts.json(person, "doctor")
    facts.lines.discard('doctor: .findings[].level = "warning"')  # depends on the machine

    settings = ("watcher = ['watch', 'é']\nnotify = 'echo \"$FMLOCK_MESSAGE\"'", step("startup", "make"))
    settings += (step("network", ["git", "fetch"], mutates=True), step("network", "true"))
    approve(world, facts.fmlock, *settings)
    (approval,) = (world.user / ".local/state/fmlock/trusted").iterdir()
    name = approval.name.replace(hashlib.sha256(bytes(world.home)).hexdigest(), "sha256(HOME)")
    hashes = "".join(line for line in approval.read_text().splitlines(True) if not line.startswith("no-check "))
    facts.add("approval", [f"{name} holds {hashes.replace(str(world.home), 'HOME')!r}"])
    facts.json(person, "trust", "approved")
    facts.json(person, "trust --revoke")
    facts.json(person, "trust", "nobody to ask")

    facts.json(person, "init --uninstall")
    (world.home / ".mcp.json").write_text("{")
    facts.json(person, "init --mcp", "broken settings")


def lock(world, facts):
    person, state = world.terminal, world.home / ".fmlock/state"
    facts.fmlock.json(person, "init")
    first, second = started(world), started(world, session="second")
    owner, reader = first.process, second.process
    for command in ("status", "check", "whoami"):
        facts.json(owner, command, "owner")
    for command in ("acquire", "release"):
        facts.json(reader, command, "reader")
    for command in ("check", "whoami"):
        facts.json(person, command, "no agent")
    # Without options these take a path of their own.
    for case, caller in (("owner", owner), ("reader", reader), ("no agent", person)):
        facts.status(caller, "check", f"{case}, plain")
    facts.status(owner, "acquire", "owner, plain")
    facts.status(owner, "statusline")
    # Copies of bin/fm-lock.sh call this, and firstmate's scripts read its line.
    line = facts.status(owner, "_fm-lock status", env={"FM_STATE_OVERRIDE": state}).out.splitlines(True)[0]
    facts.add("_fm-lock status", [f"prints {line.replace(str(owner.pid), 'PID')!r}"])
    facts.status(person, "exec -- true", "held")
    for program in ("false", "./missing", "/"):
        facts.status(person, f"exec --name build -- {program}")

    owner.use_session("cleared")
    first.session = "cleared"
    first.hook("session-start", source="clear")
    facts.json(person, "sessions")
    facts.json(reader, "takeover", "declined", stdin="n\n")
    facts.json(person, "takeover --for second --reason stuck --yes")
    facts.json(reader, "release", "owner")
    facts.json(owner, "acquire --wait 1", "free")
    facts.json(person, "release --force --yes")
    facts.json(person, "status", "free")
    facts.json(person, "log")

    second.prompt()
    reader.suspend()
    facts.json(person, "status", "suspended")
    reader.kill()
    facts.json(person, "status", "dead owner")


def foreign_locks(world, facts):
    state, session, other = world.home / ".fmlock/state", world.claude(), world.claude()
    state.mkdir()
    for case, content in (("legacy", f"{other.pid}\n"), ("damaged", "garbage\n"), ("oversized", "1" * 1000)):
        (state / ".lock").write_text(content)
        facts.json(session, "status", case)
        facts.json(session, "acquire", case)
    (state / ".lock").unlink()
    (state / ".lock").mkdir()
    facts.json(session, "acquire", "a directory")


def work(world, facts):
    person, state, fmlock = world.terminal, world.home / ".fmlock/state", facts.fmlock
    fmlock.json(person, "init")
    facts.json(person, "note hello", "no owner")
    owner = started(world).process
    facts.json(owner, "note hello", "owner")
    facts.json(person, "note hello", "idle owner")
    facts.json(owner, "run --name good -- true")
    await_end(*(each.pid for each in world.processes("_task")))  # its report names a runner that is still exiting
    facts.json(owner, "tasks wait good")
    facts.status(owner, "run --name bad --foreground -- false")
    facts.json(owner, "tasks wait bad")
    facts.json(owner, "tasks log good")
    facts.json(owner, "tasks log missing")
    facts.json(owner, "watch --name file --file dist.tar")
    facts.json(owner, "tasks wait file --timeout 0")
    facts.json(owner, "tasks cancel file")

    start_task(world, fmlock, owner, "vanished")
    start_task(world, fmlock, owner, "running")
    runner = worker(world, "_task", "vanished")
    os.kill(runner, signal.SIGKILL)
    await_end(runner)
    for verb in ("blocked", "needs-decision"):
        (state / f"{verb}.meta").touch()
        (state / f"{verb}.status").write_text(f"{verb}: why\n")
    facts.json(person, "tasks --all")

    holder = Latch(world)
    fmlock.start(person, "exec", "--name", "build", "--", *holder.command)
    holder.reached()
    screen = fmlock.start(person, "status", "--watch", "--json")
    eventually(lambda: "\n" in screen.output, "the first report")
    os.kill(screen.pid, signal.SIGKILL)
    facts.add("status --watch", shape(json.loads(screen.output.splitlines()[0])))
    facts.json(person, "away on")
    facts.json(person, "note hello", "away")


def startup(world, facts):
    session, successor, push = world.claude(), world.claude(), Latch(world)
    facts.json(session, "startup report", "no worker")
    steps = step("startup", "true"), step("network", push.command, mutates=True), step("network", "false")
    approve(world, facts.fmlock, *steps)
    facts.fmlock.json(session, "acquire")
    facts.json(session, "startup run")
    facts.json(session, "startup report", "running")
    push.open()
    facts.json(session, "startup wait", "a step fails")
    await_end(*(each.pid for each in world.processes("_network")))
    facts.fmlock.json(session, "startup", "run")
    push.reached()
    session.kill()
    facts.json(successor, "acquire", "during a mutating step")


def mcp(world, facts):
    facts.fmlock.json(world.terminal, "init", "--mcp")
    with Server(world, started(world).process) as server:
        for tool in server.ask("tools/list")["tools"]:
            name, schema = tool["name"], tool["inputSchema"]
            facts.lines |= {name, *(f"{name} requires {each}" for each in schema.get("required", ()))}
            facts.add(name, [f"readOnlyHint = {json.dumps(tool['annotations'].get('readOnlyHint'))}"])
            for argument, kinds in schema["properties"].items():
                facts.add(name, (f"{argument} takes {kind.get('type')}" for kind in kinds.get("anyOf", [kinds])))
        assert facts.fmlock.build_of(server.process.pid) == facts.fmlock.name
        facts.add("watch()", shape(server.call("watch", file="dist.tar", name="file", timeout=600)))
        facts.add("note()", shape(server.call("note", text="hello")))
        for tool in ("whoami", "status", "sessions", "tasks"):
            facts.add(f"{tool}()", shape(server.call(tool)))


TOURS = {tour.__name__: tour for tour in (python, commands, setup, lock, foreign_locks, work, startup, mcp)}
