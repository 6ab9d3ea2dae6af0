"""Writes fixtures/2bb3fca.json by using that release: python -m tests.release.freeze

It stops in the middle of several sessions, with each kind of file on disk that the release's docs/formats.md lists as
fmlock's own, but for drafts and the older parts of logs.
Beside the files it records what the release itself reports of a thawed copy, in each of `frozen.VIEWS`.
This is the fixture's method, and a pattern for the next format's. Running it again is no way to make a test pass.
"""

import copy
import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

from fmlock.system.machine import System
from tests.proof.landing_stress import freeze as suspend
from tests.release import frozen
from tests.release.agents import AGENTS, Agent, started
from tests.release.background import await_end
from tests.release.installation import CHECKOUT, SECOND, Installation, build, unpack
from tests.support import World, eventually
from tests.support.firstmate import make_checkout
from tests.support.supervision import step

GIT_USER = "[user]\nname = fixture\nemail = fixture@example.com\n[init]\ndefaultBranch = main\ntemplateDir =\n"
SHOP_SETTINGS = f"""handover = "idle"
wakes_per_hour = 50
notify = "true"
notify_after = 1
[gate]
deny = ["git log"]
checks = ["bin/check"]
[worktree]
setup = "mkdir -p cache"
[land]
check = "if test -e bug; then seq 2000; echo found a bug; exit 1; fi"
{step("startup", "echo hello from startup", name="greet")}{step("network", "echo fetched", name="fetch")}"""
HOLD_THE_REF = (
    '#!/bin/sh\ntest "$1" = prepared && test -e .git/hold && grep -q refs/heads/main && exec sleep 600\nexit 0\n'
)
FOREVER = ("sleep", "600")
SHOP, CUT, PLAIN, CREW, TEAM = "project", "cut", "plain", "crew", "team"
WHOLE, PART, BERTH = "whole", "whole/part", "whole/part/berth"
LOOKS = ("status", "log -n 100", "sessions", "tasks --all", "trust")
# By folder. Each is run with --json.
REPORTS = {
    SHOP: (*LOOKS, "tasks log built", "tasks log told", "startup report", "saved list --all", "status --all"),
    f"{SHOP}/.worktrees/search": (*LOOKS, "saved list", "worktree --prune --dry-run"),
    f"{SHOP}/.worktrees/broken": LOOKS,
    CUT: LOOKS,
    PLAIN: (*LOOKS, "startup report"),
    CREW: LOOKS,
    PART: (*LOOKS, "saved list", "tasks --state-dir berth"),
}


class Scene:
    def __init__(self, world, release):
        self.world, self.release, self.person = world, release, world.terminal
        self.person.env["PATH"] = f"{release.script.parent}:/usr/bin:/bin"
        (world.user / ".gitconfig").write_text(GIT_USER)

    def sh(self, folder, script):
        folder.mkdir(exist_ok=True)
        assert (done := self.person.run("sh", "-ec", script, cwd=folder)).status == 0, done

    def fmlock(self, caller, *arguments, status=0, **options):
        assert (done := self.release.run(caller, *arguments, **options)).status == status, done

    def set_up(self, folder, settings, *options):
        self.fmlock(self.person, "init", folder, *options)
        (folder / ".fmlock/config.toml").write_text(settings)
        self.fmlock(self.person, "trust", "--yes", cwd=folder)

    def worktree(self, caller, project, name, file):
        """A new worktree, with one commit that adds `file`."""
        self.fmlock(caller, "worktree", name, cwd=project)
        self.sh(path := project / ".worktrees" / name, f"echo {name} > {file}; git add {file}; git commit -qm {name}")
        return path

    def finish(self, session, name, script):
        self.fmlock(session.process, "run", "--name", name, "--", "sh", "-c", script)
        await_end(*(each.pid for each in self.world.processes(name)))

    def appears(self, folder, pattern):
        return eventually(lambda: next(folder.glob(pattern), None), pattern)

    def shop(self):
        """All six agents, worktrees, a hand-over, and work in every state."""
        world, shop = self.world, self.world.home
        self.sh(
            shop, "git init -q; printf '.env\\ncache/\\n' > .gitignore; echo .env > .worktreeinclude; echo 1 > a.txt"
        )
        for folder in (shop, world.user):  # only a receipt says that these were there before
            self.sh(folder, "mkdir .gemini; echo {} > .gemini/settings.json")
        self.sh(shop, "echo KEY=1 > .env; git add .gitignore .worktreeinclude a.txt; git commit -qm first")
        self.set_up(shop, SHOP_SETTINGS, "--mcp", *(f"--agent={name}" for name in (*AGENTS, "copilot")))
        self.sh(shop, "git add .fmlock/config.toml; git commit -qm settings")
        self.fmlock(self.person, "init", "--user", "--agent=gemini")

        first = started(world, session="first")
        self.fmlock(first.process, "startup", "wait")
        first.prompt()
        assert not first.is_denied()
        self.sh(shop, "echo staged > a.txt; git add a.txt; echo unsaved > a.txt; echo true > new.sh; chmod +x new.sh")
        first.end_turn()
        self.fmlock(self.person, "land", cwd=self.worktree(self.person, shop, "landed", "landed.txt"))
        first.prompt()
        first.end_turn()
        owner = started(world, session="owner")
        self.fmlock(owner.process, "startup", "wait")
        owner.prompt()
        assert not owner.is_denied()
        self.fmlock(owner.process, "startup", "wait")
        self.worktrees(shop)
        self.work(owner)
        self.fmlock((queued := started(world, "codex", "queued")).process, "acquire", "--queue")
        queued.hook("auto-arm")

    def worktrees(self, shop):
        world = self.world
        visitor = started(world, session="visitor")
        search = self.worktree(visitor.process, shop, "search", "search.txt")
        (search / "draft.txt").write_text("left by the person\n")
        assert not visitor.is_denied(tool_input={"file_path": str(search / "search.txt")})
        assert not visitor.is_denied(tool_name="Bash", tool_input={"command": f"touch {search}/search.txt"})

        broken = self.worktree(self.person, shop, "broken", "bug")
        self.fmlock(self.person, "land", cwd=broken, status=1)
        started(world, session="displaced", folder=broken, settings_in=shop)
        started(world, session="heir", folder=broken, settings_in=shop)
        (broken / "bug").write_text("half mended\n")
        self.fmlock(self.person, "takeover", "--for", "heir", "--yes", "--reason", "stuck", cwd=broken)

        self.fmlock(self.person, "worktree", "entered")
        mover, entered = started(world, session="mover"), str(shop / ".worktrees/entered")
        payload = json.dumps({"session_id": "mover", "cwd": entered, "tool_name": "EnterWorktree"})
        self.fmlock(mover.process, "hook", "post-tool", stdin=payload, env={"CLAUDE_PROJECT_DIR": shop})

    def work(self, owner):
        state = self.world.home / ".fmlock/state"
        owner.prompt()
        (state / "gone.meta").touch()
        (state / "gone.status").write_text("done: cleaned up by its program\n")
        self.finish(owner, "told", "echo already heard")
        assert "already heard" in owner.take_wake(owner.start_hook("auto-arm"))
        (state / "gone.meta").unlink()
        self.fmlock(owner.process, "run", "--name", "running", "--", *FOREVER)
        self.finish(owner, "twice", "echo sent twice")
        assert [owner.start_hook("auto-arm").result().status for _ in range(2)] == [2, 2]
        self.finish(owner, "sent", "echo sent and not shown")
        assert owner.start_hook("auto-arm").result().status == 2
        self.finish(owner, "built", "echo compiled; exit 1")
        (state / "theirs.meta").write_text("kind=other\n")
        (state / "theirs.status").write_text("working: looking\nblocked: need a key\n")
        self.fmlock(self.person, "note", "from a person")
        self.fmlock(owner.process, "note", "for my successor")
        assert not owner.is_denied(agent_id="helper")
        self.appears(state, ".cursors/theirs.json")  # the alarm has collected the results
        self.appears(state, ".finished/built.status")
        self.appears(state, ".hooks/notify")
        (self.world.home / ".pi/mcp.json").unlink()
        self.appears(state, ".hooks/keeper")

    def cut(self):
        """One landing that its idle owner has yet to hear of, and one that is killed with the files changed."""
        cut = self.world.root / CUT
        self.sh(cut, "git init -q; echo 1 > a.txt; git add .; git commit -qm first; mkdir .git/hooks")
        self.set_up(cut, '[land]\ncheck = "true"\nkeep = ["cache"]\n')
        (hook := cut / ".git/hooks/reference-transaction").write_text(HOLD_THE_REF)
        hook.chmod(0o755)
        owner = started(self.world, session="resting", folder=cut)
        owner.prompt()
        owner.end_turn()
        whole, halved = (self.worktree(self.person, cut, name, f"{name}.txt") for name in ("whole", "halved"))
        self.fmlock(self.person, "land", cwd=whole)
        (cut / "a.txt").write_text("unsaved\n")
        (cut / ".git/hold").touch()
        landing = self.release.start(self.person, "land", cwd=halved)
        self.appears(cut, ".git/refs/heads/main.lock")
        suspend(psutil.Process(landing.pid), whole=True)
        for path in (hook, cut / ".git/hold"):
            path.unlink()
        # As a taker leaves it that is killed between its claim and its commit.
        idle = self.appears(cut, ".fmlock/state/.turns/*.idle")
        idle.rename(idle.with_suffix(".moving"))
        self.fmlock(self.person, "note", "in a start digest", cwd=whole)
        started(self.world, session="briefed", folder=whole, settings_in=cut)

    def plain(self):
        """Outside git: other programs' locks, a step under its lease, a failing watcher, a named lock and away mode."""
        world, plain = self.world, self.world.root / PLAIN
        plain.mkdir()
        steps = step("network", "echo looked", name="look") + step("network", FOREVER, name="push", mutates=True)
        self.set_up(plain, steps)
        state, owner = plain / ".fmlock/state", Agent(world, session="pusher", folder=plain)
        (state / ".lock").write_text(f"{owner.process.pid}\n")
        self.fmlock(owner.process, "check")
        (state / ".lock").write_text("garbage\n")
        self.fmlock(self.person, "release", "--force", "--yes", cwd=plain)
        owner.begin()
        self.appears(state, ".lock.lease")
        self.fmlock(started(world, session="reader", folder=plain).process, "startup", "wait")
        self.fmlock(self.person, "note", "shown at a prompt", cwd=plain)
        assert "shown at a prompt" in owner.prompt()
        (state / ".wake-times").mkdir()
        self.fmlock(self.person, "note", "never sent", cwd=plain)
        watcher = owner.start_hook("auto-arm", "FileChanged")
        self.appears(state, ".watcher.*.failing")
        suspend(psutil.Process(watcher.pid), whole=True)
        (state / ".wake-times").rmdir()
        self.release.start(self.person, "exec", "--name", "build", "--", *FOREVER, cwd=plain)
        self.appears(state, ".queues/build/[0-9]*")
        self.fmlock(self.person, "away", "on", cwd=plain)

    def crew(self):
        """Beside firstmate's scripts, where the guard has blocked a turn's end."""
        crew = make_checkout(self.world, self.world.root / CREW)
        self.fmlock(self.person, "init", "--firstmate", cwd=crew)
        mate = started(self.world, session="mate", folder=crew)
        self.fmlock(mate.process, "run", "--name", "long", "--", *FOREVER)
        assert mate.start_hook("turn-end").result().status == 2
        self.finish(mate, "beside", "echo ran beside firstmate")
        self.fmlock(self.person, "away", "on", cwd=crew)

    def part(self):
        """A project in a subfolder, handed over between a server's sessions, and a state directory of one's choice."""
        self.sh(
            self.world.root / WHOLE, "git init -q; mkdir part; echo 1 > part/a.txt; git add .; git commit -qm first"
        )
        self.set_up(part := self.world.root / PART, "", "--agent=opencode")
        one = Agent(self.world, "opencode", "one", folder=part, arguments=["serve"])
        two = copy.copy(one)
        two.session = "two"
        for session in (one, two):
            session.begin()
            session.prompt()
        (part / "a.txt").write_text("left by one\n")
        self.fmlock(self.person, "takeover", "--for", "two", "--yes", cwd=part)
        two.prompt()
        (berth := self.world.root / BERTH).mkdir()
        session = self.world.claude(session="berthed").at(part)
        self.fmlock(session, "run", "--home", part, "--state-dir", berth, "--name", "berthed", "--", *FOREVER)

    def team(self):
        """Hooks that are committed, and a project that its last session has left."""
        self.sh(team := self.world.root / TEAM, "git init -q")
        self.fmlock(self.person, "init", "--team", "--from", "git+https://example.com/fmlock.git", cwd=team)
        self.sh(team, "git add .; git commit -qm fmlock")
        session = self.world.claude(session="colleague").at(team)
        for command in ("acquire", "release"):
            self.fmlock(session, command)


def below(root, *folders):
    return sorted(str(path.relative_to(root)) for top in folders for path in (root / top, *(root / top).rglob("*")))


def use(world, release):
    """The frozen files of a world in which the release has been used."""
    scene = Scene(world, release)
    package = Path(world.program("codex")).with_name("package.json")
    package.write_text(json.dumps({"name": "@openai/codex", "version": "9.0.0"}))
    for part in (scene.shop, scene.cut, scene.plain, scene.crew, scene.team, scene.part):
        part()
    for process in psutil.Process(world.terminal.pid).children():
        suspend(process, whole=True)
    paths = below(world.root, "user", SHOP, CUT, PLAIN, CREW, TEAM, WHOLE)
    names = frozen.Names(world.root, paths, python=release.python, packages=release.packages)
    text = json.dumps(frozen.freeze(world.root, names, paths))
    text = text.replace(System({}).processes.place.boot, "00000000-0000-0000-0000-000000000000")
    return json.loads(text.replace(f"{package.parents[1]}/python -IS ", "").replace(str(package.parent), "/usr/bin"))


def report(world, release, files, host):
    """What the release says of a thawed copy, by folder and command."""
    names = frozen.thaw(files, world.root, python=release.python, packages=release.packages, host=host)
    answers = {}
    for folder, commands in REPORTS.items():
        for command in commands:
            answer = release.run(world.terminal, *command.split(), "--json", cwd=world.root / folder)
            answers[f"{folder}: {command}"] = json.loads(names.hide(answer.out))
    return answers


def as_lines(entries):
    """JSON with a line for each entry."""
    return "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()) + "\n}"


def main():
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        (root / ".git").touch()  # ends the search for a home
        build(root / "builds")
        release = Installation(root / "installed", root / "builds", SECOND)
        unpack(SECOND, release.packages / "fmlock", "bin")  # where a wheel has the scripts for firstmate
        with closing(World(root / "used")) as world:
            files = use(world, release)
        parts = {"files": files}
        for view, host in frozen.VIEWS.items():
            with closing(World(root / view)) as world:
                parts[view] = report(world, release, files, host)
    text = "{" + ",\n".join(f'"{name}": {as_lines(part)}' for name, part in parts.items()) + "}\n"
    for path in (root, CHECKOUT, sys.prefix, sys.base_prefix):
        assert f"{path}/" not in text, f"the fixture names {path}"
    (frozen.FIXTURES / f"{SECOND[:7]}.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
