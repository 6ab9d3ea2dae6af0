"""Real accidents strike real hooks and tasks at random moments: python -m tests.proof.accident_stress --help

In each round the owner starts a task, always of one name and with an exit status of its own, and an accident follows.
A second session tries to write all the while. The project and the user's folder are on one small file system.
"""

import os
import random
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress

import click

from fmlock.system.own_command import own_command
from tests.support.commands import git, make_repository
from tests.support.world import World, eventually, warm_puppet

_INSIDE = "ACCIDENTS_HAVE_THEIR_MOUNTS"


def misreported(text, code, earlier):
    """What is false in a wake, given the status of this round's run. An earlier round's result may be told again."""
    for told in re.split(r"^- ", text, flags=re.M)[1:]:
        status, output = re.search(r"failed: exit (\d+)", told), re.search(r"\| output of (\d+)", told)
        if not status or int(status[1]) not in (code, earlier) or (output and output[1] != status[1]):
            yield f"a false result in the round of exit {code}: {told}"


class Trial:
    def __init__(self, world, seed):
        self.world, self.chance, self.counts, self.violations = world, random.Random(seed), Counter(), []
        make_repository(world)
        world.terminal.fmlock("init")
        self.owner, self.rival, self.newcomer = world.owner(), world.claude(), world.claude()
        self.stale = {"env": {"CLAUDE_PROJECT_DIR": world.home}, "cwd": str(world.home)}  # as an agent goes on saying
        self.moving, self.over = threading.Lock(), False

    def contend(self):
        while not self.over:
            with self.moving:
                answer = self.rival.at(self.world.home).write()
            self.counts["writes tried by the second session"] += 1
            if answer.status == 0 and answer.decision != "deny":
                self.violations.append(f"two writers: {answer}")
            time.sleep(0.02)

    def shell(self, script):
        return self.world.terminal.run("sh", "-c", script, cwd=self.world.home)

    def clean(self):
        git(self.world, "clean", self.chance.choice(("-xfd", "-Xfd")))

    def stash(self):
        (self.world.home / "scrap").touch()
        if (result := self.shell("git stash -a && git stash pop")).status:
            self.violations.append(f"the stash did not pop: {result}")

    def wipe(self):
        self.shell(self.chance.choice(("rm -rf .fmlock", "git clean -xffd", "rm -rf .fmlock/state/*")))

    def rename(self):
        world = self.world
        with self.moving:  # or the second session would aim at where the project no longer is
            world.home = world.home.rename(world.root / f"project-{next(world.counter)}")
            for puppet in (world.terminal, self.owner):
                puppet.at(world.home)

    def copy(self):
        copy = self.world.root / f"copy-{next(self.world.counter)}"
        self.shell(f"cp -a . {copy}")
        self.world.terminal.fmlock("tasks", "cancel", "make", cwd=copy)
        context = self.newcomer.at(copy).begin().context
        if "this session owns" not in context or "exit" in context:
            self.violations.append(f"a copy is not new and free: {context}")
        self.newcomer.hook("session-end", reason="other")
        self.shell(f"rm -rf {copy}")

    def fill(self):
        self.shell(f"cat /dev/zero > ../big.bin; sleep {self.chance.uniform(0, 1):.2f}; rm ../big.bin")

    def lose_output(self):
        """Returns what a hook that was killed had printed, if its agent would have read it."""
        if self.chance.random() < 0.5:
            self.shell("sleep 0.4")
            script = f"{shlex.join(own_command('hook', 'prompt'))} >/dev/full"
            self.owner.run("sh", "-c", script, stdin=f'{{"session_id": "{self.owner.session}", "prompt": "go"}}')
            return ""
        hook = self.owner.start_hook("prompt", prompt="go", **self.stale)
        time.sleep(self.chance.uniform(0, 0.1))
        if not hook.done:
            with suppress(ProcessLookupError):
                os.kill(hook.pid, signal.SIGKILL)
        return hook.result().context if hook.result().status == 0 else ""

    def end_turn(self):
        self.owner.hook("turn-end", **self.stale)

    def round(self, code, earlier):
        owner, chance = self.owner, self.chance
        script = f"sleep {chance.uniform(0, 0.4):.2f}; echo output of {code}; exit {code}"
        started = owner.fmlock("run", "--name", "make", "--", "sh", "-c", script)
        assert started.status == 0, started
        accident = chance.choice((self.clean, self.stash, *[self.wipe] * 3, self.rename, self.copy, self.fill, None))
        watcher = owner.start_hook("auto-arm", **self.stale) if accident and chance.random() < 0.5 else None
        time.sleep(chance.uniform(0, 0.5))
        self.counts[(accident := accident or self.lose_output).__name__] += 1
        told = [accident() or ""]

        def has_heard():
            if f"exit {code}" not in "".join(told):
                told.append(owner.hook("prompt", prompt="go", **self.stale).context)
            return f"exit {code}" in "".join(told)

        if watcher and (wake := watcher.result()).status == 2:
            self.counts["results that came as a wake"] += f"exit {code}" in wake.err
            owner.hook("prompt", prompt=wake.err, **self.stale)
            told.append(wake.err)
        elif watcher:
            self.counts[f"no wake after {accident.__name__}"] += 1
        eventually(has_heard, f"the result of exit {code}, after {accident.__name__}")
        self.end_turn()
        self.violations += [each for text in told for each in misreported(text, code, earlier)]
        self.counts["results told again"] += f"exit {earlier} " in "".join(told)
        if not owner.write(**self.stale).silent:
            self.violations.append(f"the owner was turned away after {accident.__name__}")

    def run(self, rounds):
        (rival := threading.Thread(target=self.contend)).start()
        try:
            for number in range(rounds):
                self.round(10 + number % 80, 10 + (number - 1) % 80)
        finally:
            self.over = True
            rival.join()


@click.command()
@click.option("--rounds", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", type=int, default=1, help="For the accidents; the kernel's scheduling still varies.")
def main(rounds, seed):
    """Check for a second writer, and for a result that is false or never told."""
    if _INSIDE not in os.environ:
        again = ["unshare", "-rm", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        os.execvpe(again[0], again, {**os.environ, _INSIDE: "1"})
    with tempfile.TemporaryDirectory() as folder, warm_puppet() as warm:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", folder], check=True)
        world = World(folder, warm=warm)
        try:
            (trial := Trial(world, seed)).run(rounds)
        finally:
            world.close()
            subprocess.run(["umount", "--lazy", folder], check=True)
    for what, number in sorted(trial.counts.items()):
        click.echo(f"{what}: {number:,}")
    click.echo("\n".join([f"{rounds} rounds; {len(trial.violations)} violations", *trial.violations[:20]]))
    sys.exit(bool(trial.violations))


if __name__ == "__main__":
    main()
