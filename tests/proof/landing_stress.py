"""Real landings under SIGKILL, beside an owner that keeps editing: python -m tests.proof.landing_stress --help

The verdict comes from git's reflog, the files on disk and a log that the check keeps of the trees it saw. Every commit
has a token, which is its subject and a line in its lane's file. The run ends at the first violation.
"""

import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click
import psutil

from tests.proof.safeguards import Safeguard, checkout_without
from tests.support.world import FMLOCK, PATIENCE_FOR_A_SUITE, World, eventually, is_gone, warm_puppet

# It hashes the files that it finds, not what git says is checked out. Two migrations may not share a number.
CHECK = """
export GIT_INDEX_FILE="$1/index.$$"
: > "$1/$FMLOCK_BRANCH"
git add -A 2>/dev/null && tree=$(git write-tree) || exit 2
for each in modules/*; do
  (cd "$each"; rm "$GIT_INDEX_FILE"; git add -A; [ "$(git write-tree)" = "$(git rev-parse HEAD^{tree})" ]) || exit 3
done
sleep 0.03
rm -f "$GIT_INDEX_FILE" "$1/$FMLOCK_BRANCH"
[ -e broken ] && exit 1
[ -z "$(ls migrations | cut -d- -f1 | uniq -d)" ] || exit 1
echo "$tree" >> "$1/passed"
"""
# These two hold git for a moment among the files and before the ref, so that a kill can be aimed there.
SMUDGE = "sleep 0.03; exec cat"
REF_HOOK = '#!/bin/sh\ncase "$1 $(cat)" in prepared*refs/heads/*) sleep 0.02;; esac\n'
BULK = ["a.txt", "b.txt", "c.txt", "m.slow", "x.txt", "y.txt", "z.txt"]
GOOD, SHARED, BROKEN, MIGRATION, CONFLICT = "good", "shared", "broken", "migration", "conflict"
MERGE, SUBMODULE = "merge", "submodule"
KINDS = {GOOD: 6, SHARED: 3, BROKEN: 1, MIGRATION: 4, CONFLICT: 4, MERGE: 3, SUBMODULE: 4}

# fmt: off
# A kill waits for a phase whose name starts so, and then for up to this many seconds.
AIMS = [
    ("", 0.5), ("the rebase", 0.0), ("the rebase", 0.01), ("the rebase", 1.0), ("the check", 0.01), ("the check", 0.4),
    ("update", 0.01), ("update", 0.15), ("update, among", 0.01), ("update, among", 0.04),
    ("update, between", 0.01), ("update, after", 0.0), ("the worktree", 0.1), ("the worktree", 0.03),
    ("the warm", 0.0), ("the warm", 0.03), ("update, in a submodule", 0.01),
]
FAULTS = [Safeguard(*row, "", "") for row in [
    ("no check after a rebase", "landing/landing.py", "if new != tip:\n            self._check(",
     "if new == head:\n            self._check("),
    ("unsaved files are ignored", "landing/moving.py", "if paths := self._in_the_way():", "if paths := []:"),
    ("no wait for the owner", "landing/moving.py", 'not idleness.OwnerFacts(home, view).is_idle', "False"),
    ("no undo", "lock/updates.py", "undoing.put_back(self._git", "(lambda *_, **__: None)(self._git"),
    ("git's locks are left", "lock/updates.py", "locks.clear(self.", "(lambda *_, **__: None)(self."),
    ("a submodule is left behind", "lock/updates.py", "!= each.old:", "!= None:"),
    ("the warm checkout is not updated", "landing/scratch_use.py", "mirror.show(commit, also=changes)",
     "os.path.isdir(mirror.root) or mirror.show(commit)"),
    ("the owner is not told", "hooks/landed.py", "in notices.values() if each]", "in ()]"),
    ("exit 0 without landing", "landing/landing.py", "            except Overtaken:\n",
     "            except Unsaved:\n                return Landed(self._branch, target, self._head, self._head)\n"
     "            except Overtaken:\n"),
]]
# fmt: on


class Violation(Exception):
    pass


def require(condition, what):
    if not condition:
        raise Violation(what)


def _children(process):
    try:  # far quicker than psutil, which reads every process
        listed = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")]
        pids = list(map(int, " ".join(listed).split())) if listed else [each.pid for each in process.children()]
    except (OSError, psutil.Error):
        return
    for pid in pids:
        with suppress(psutil.Error):
            yield psutil.Process(pid)


def freeze(process, *, whole):
    """Stops it, or with `whole` all below it too, so that a kill takes them at one moment. Returns them."""
    try:
        process.suspend()
        if not whole:
            return [process]
        # One that waits in vfork shows as sleeping on a disk, and starts nothing more.
        eventually(lambda: process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING))
    except psutil.NoSuchProcess:
        return []
    return [process, *(each for child in _children(process) for each in freeze(child, whole=True))]


def kill(processes):
    for process in reversed(processes):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: all(is_gone(each.pid) for each in processes))


def history_violations(moves, *, history, trees, passed, owners):
    """`moves` are the reflog's (old, new), and `history` the target's commits at the end, oldest first."""
    for old, new in moves:
        if new not in owners and trees[new] not in passed:
            yield f"the target moved to {new}, whose tree no check passed"
        if old not in history:
            yield f"the target lost {old}"
        elif new in history and history.index(new) <= history.index(old):
            yield f"the target went back from {old} to {new}"
    # Git logs a move before it makes it, so a kill can leave a line for one that never was.
    tips = {new for _, new in moves} | {history[0]}
    yield from (f"the target was at {tip}, unlogged" for tip in {history[-1], *dict(moves)} - tips)


def content_violations(found, expected, where):
    found, expected = Counter(found), Counter(expected)
    yield from (f"{each} is lost from {where}" for each in expected - found)
    yield from (f"{each} is in {where} {'twice' if each in expected else 'unasked'}" for each in found - expected)


def append(path, line):
    with path.open("a") as file:
        file.write(line + "\n")


def set_slot(folder, name, text):
    """Each writer has a line of shared.txt, far enough from the others to merge."""
    path = folder / "shared.txt"
    path.write_text(re.sub(rf"(?m)^{name}:.*$", f"{name}: {text}", path.read_text()))


def write_bulk(folder, token):
    """Rewrites some files of several blocks, moves a link, and turns a file into a folder or back."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in BULK:
        (folder / name).write_text(f"{token}\n" * 1500)
    (folder / "link").unlink(missing_ok=True)
    (folder / "link").symlink_to(token)
    if (flip := folder / "flip").is_dir():
        shutil.rmtree(flip)
        flip.write_text(token)
    else:
        flip.unlink(missing_ok=True)
        flip.mkdir()
        (flip / f"{token}.txt").write_text(token)


class Owner:
    """Of the main checkout. `unsaved` has the text that each of its uncommitted files must have, or None if deleted."""

    def __init__(self, trial):
        self.trial, self.home, self.chance = trial, trial.world.home, random.Random(trial.chance.random())
        self.session, self.tip = trial.world.owner(), trial.tip()
        self.unsaved, self.ever_unsaved, self.commits, self.tokens, self.drafts = {}, set(), set(), [], []

    def require_whole(self, when):
        for path, text in self.unsaved.items():
            found = (self.home / path).read_text() if (self.home / path).exists() else None
            require(found == text, f"the unsaved change to {path} is lost {when}")
        changed = self.trial.changed(self.home)
        require(changed == set(self.unsaved), f"the checkout is not whole {when}: {changed ^ set(self.unsaved)}")
        require(self.trial.tip() == self.tip, "the target moved while its owner was working")
        require(not (self.home / ".git/index.lock").exists(), f"the owner cannot commit {when}: index.lock is there")

    def turn(self):
        trial, session = self.trial, self.session
        trial.count("owner: turns that began in an update, or after a killed one", trial.plan(self.home / ".git") != "")
        # A turn that a wake begins has no prompt.
        told = session.hook("prompt", prompt="go").context if self.chance.random() < 0.8 else ""
        answer = session.write("draft.txt")
        require(answer.status == 0 and not answer.decision, f"the owner was refused: {answer}")
        require(trial.world.lock_pid == session.pid, "the owner lost the project")
        old, self.tip, told = self.tip, trial.tip(), told + answer.context
        self.require_whole("as the owner may write")
        if old == self.tip:
            require("landed" not in told, f"the owner was told of a landing that never was: {told}")
        else:
            paths = trial.git("diff", "--name-only", "--no-renames", old, self.tip).split()
            facts = (f"{old[:12]} {self.tip[:12]}", f" {len(paths)} files", paths[0])
            require(all(each in told for each in facts), f"the owner was not told of a landing: {facts} in {told!r}")
            trial.count("owner: turns that were told of landings")
            trial.count("owner: of those, with unsaved work", bool(self.unsaved))
        self.work()
        time.sleep(self.chance.uniform(0, 0.2))
        self.require_whole("at the end of a turn")
        require((ended := session.hook("turn-end", background_tasks=[])).status == 0, f"its turn went on: {ended}")
        trial.count("owner: turns")

    def work(self):
        trial, chance, token = self.trial, self.chance, f"owner-{next(self.trial.world.counter)}"
        for path in [path for path in self.unsaved if path.startswith(("bulk", "shared")) and chance.random() < 0.4]:
            trial.git("checkout", "-q", "HEAD", "--", path)
            del self.unsaved[path]
        append(self.home / "draft.txt", token)
        self.drafts.append(token)
        paths, luck = ["draft.txt"], chance.random()
        if luck < 0.12:
            set_slot(self.home, "owner", token)
            paths.append("shared.txt")
        elif luck < 0.2:  # git itself would bring this back without a word
            paths.append(f"bulk/{chance.choice(trial.names)}/a.txt")
            (self.home / paths[-1]).unlink(missing_ok=True)
        elif luck < 0.3:
            paths.append(f"{token}.txt")
            (self.home / paths[-1]).write_text(token)
        elif luck < 0.4:
            trial.git("add", "draft.txt")
        self.ever_unsaved.update(paths)
        self.unsaved |= {
            path: (self.home / path).read_text() if (self.home / path).exists() else None for path in paths
        }
        if luck > 0.93:
            paths = [path for path in self.unsaved if not path.startswith("bulk")]
            trial.git("add", "--", *paths)
            trial.git("commit", "-qm", token)
            self.tip = trial.tip()
            self.commits.add(self.tip)
            self.tokens.append(token)
            self.unsaved = {path: text for path, text in self.unsaved.items() if path not in paths}
            trial.count("owner: commits")

    def run(self):
        trial = self.trial
        while not trial.over.is_set():
            self.turn()
            until, is_aimed = time.monotonic() + self.chance.uniform(0.2, 2.5), self.chance.random() < 0.5
            while time.monotonic() < until and not (is_aimed and trial.plan(self.home / ".git")):
                time.sleep(0.005)


class Worker:
    """A session that owns its worktree, or a person."""

    def __init__(self, trial, name, *, is_session):
        self.trial, self.name, self.chance = trial, name, random.Random(trial.chance.random())
        made = trial.world.terminal.fmlock("worktree", name, "--json")
        self.folder = Path(made.json["path"])
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        self.git("submodule", "-q", "update", "--init")
        self.session = trial.world.owner(self.folder) if is_session else None
        self.pending, self.landed, self.kind = [], [], GOOD
        self.is_sure = True  # that no killed landing's git is still moving its branch

    def git(self, *arguments, **options):
        return self.trial.git(*arguments, cwd=self.folder, **options)

    def require_whole(self, when):
        changed = self.trial.changed(self.folder)
        require(not changed, f"the worktree {self.name} is not whole {when}: {changed}")

    def commit(self):
        if self.session:
            answer = self.session.write(self.folder / "shared.txt")
            require(answer.status == 0 and not answer.decision, f"{self.name} was refused in its worktree: {answer}")
        self.require_whole("as its owner may write")
        folder, token = self.folder, f"{self.name}-{next(self.trial.world.counter)}"
        self.kind = self.chance.choices(list(KINDS), list(KINDS.values()))[0]
        append(folder / "lanes" / self.name, token)
        write_bulk(folder / "bulk" / self.name, token)
        if self.kind == SHARED:
            set_slot(folder, self.name, token)
        elif self.kind == BROKEN:
            (folder / "broken").touch()
        elif self.kind == MIGRATION:
            (folder / "migrations" / f"{len(os.listdir(folder / 'migrations'))}-{token}").touch()
        elif self.kind == CONFLICT:
            append(folder / "changelog.txt", token)
            self.trial.changelog.append(token)
        elif self.kind == SUBMODULE:
            self.trial.commit_in(folder / "modules" / self.name, token)
        self.git("add", "-A")
        self.git("commit", "-qm", token)
        if self.kind == MERGE:
            self.git("reset", "-q", "--hard", "HEAD~")
            self.git("merge", "-q", "--no-ff", "-m", "Merge", "ORIG_HEAD")
        self.pending.append(token)

    def phase(self):
        """Where its landing is, by what is on disk."""
        trial, main = self.trial, self.trial.world.home / ".git"
        if f'"{self.name}"' in (plan := trial.plan(main)):
            if re.search(rf'"new": ?"{trial.tip()}"', plan):
                in_submodule = any(main.glob("modules/modules/*/index.lock"))
                return "update, in a submodule" if in_submodule else "update, after the ref"
            if (main / "refs/heads/main.lock").exists():
                return "update, between the files and the ref"
            return "update, among the files" if (main / "index.lock").exists() else "update, elsewhere"
        if trial.plan(self.git_dir):
            return "the worktree's catching up"
        said = self.running.output
        if said.count("queue") and not said.count("got land"):
            return "the queue"
        for scratch in (trial.world.user / ".local/state/fmlock/landings").glob("*/fmlock-landing-*/.git"):
            with suppress(FileNotFoundError):
                if self.head in (scratch / "rebase-merge/orig-head").read_text():
                    return "the rebase"
            if (scratch / "mirror-index.lock").exists() and trial.lander() == self.name:
                return "the warm checkout's update"
        return "the check" if (trial.checks / self.name).exists() else "elsewhere"

    def strike(self, process):
        """False if the landing ended first."""
        chance, running = self.chance, self.running
        aim, delay = chance.choice(AIMS)
        while not running.done and not (phase := self.phase()).startswith(aim):
            time.sleep(0.03 if phase == "the queue" else 0.002)
        time.sleep(chance.uniform(0, delay))
        is_whole = chance.random() < 0.65
        if running.done or not (frozen := freeze(process, whole=is_whole)):
            return False
        phase = self.phase()
        kill(frozen)
        if was_killed := running.result().status < 0:
            self.trial.count(f"kills of {'the whole tree' if is_whole else 'land alone'}: {phase}")
        return was_killed

    def land(self):
        """Returns whether it may commit again."""
        trial, head = self.trial, self.git("rev-parse", "HEAD")
        self.head = head
        (trial.checks / self.name).unlink(missing_ok=True)
        self.running = (self.session or trial.world.terminal).start(FMLOCK, "land", cwd=self.folder)
        with suppress(psutil.NoSuchProcess):
            if self.chance.random() < trial.kills and self.strike(psutil.Process(self.running.pid)):
                self.is_sure = False
                # Only a session has hooks, which make its worktree whole before it writes.
                return bool(self.session) and self.kind in (GOOD, SHARED) and self.chance.random() < 0.3
        result, was_sure, self.is_sure = self.running.result(PATIENCE_FOR_A_SUITE), self.is_sure, True
        there = trial.git("show", f"main:lanes/{self.name}").split()
        self.require_whole(f"after {result}")
        if result.status == 0:
            require(set(self.pending) <= set(there), f"exit 0, and {self.pending} did not land: {result}")
            require(not self.git("rev-list", "main..HEAD"), f"the worktree was left behind: {result}")
            trial.count("exit 0: " + ("it had landed before a kill" if "already" in result.out else "landed"))
            if self.kind in (MERGE, SUBMODULE):
                trial.count(f"exit 0: of those, with a {self.kind}")
            self.landed, self.pending = self.landed + self.pending, []
            return True
        require(self.pending[-1] not in there, f"it landed, and said otherwise: {result}")
        require(not was_sure or self.git("rev-parse", "HEAD") == head, f"a refusal moved the worktree: {result}")
        return self.recover(result)

    def recover(self, result):
        """Does what the refusal says. Any that the work does not explain is a landing that did not proceed."""
        trial, said = self.trial, result.err
        if self.kind in (BROKEN, MIGRATION) and "failed (exit 1 " in said:
            trial.count("refused: fails " + ("alone" if self.kind == BROKEN else "only on the new tip"))
            self.git("reset", "-q", "--hard", "HEAD~")
            self.pending.pop()
            return True
        if self.kind == CONFLICT and "conflicts with main in changelog.txt" in said:
            trial.count("refused: a conflict")
            self.git(*shlex.split(re.search(r"[Rr]un `git (rebase [^`]*)`", said)[1]), check=False)
            path = self.folder / "changelog.txt"
            path.write_text(re.sub(r"(?m)^[<=>]{7}.*\n", "", path.read_text()))
            self.git("add", "changelog.txt")
            self.git("-c", "core.editor=true", "rebase", "--continue")
            self.git(*shlex.split(re.search(r"Afterwards run `git ([^`]*)`", said)[1]))
        elif "unsaved changes" in said and any(path in said for path in list(trial.owner.ever_unsaved)):
            trial.count("refused: the owner's unsaved file")
            time.sleep(1)
        else:
            require("moved during each" in said, f"a landing did not proceed: {result}")
            trial.count("refused: overtaken by the owner's commits")
        return False

    def run(self):
        trial, may_commit = self.trial, True
        while not trial.over.is_set() and (self.pending or trial.landings() < trial.wanted):
            if may_commit:
                self.commit()
            may_commit = self.land()


class Trial:
    def __init__(self, world, *, landings, worktrees, kills, seed):
        self.world, self.wanted, self.kills, self.chance = world, landings, kills, random.Random(seed)
        self.counts, self.violations, self.changelog = Counter(), [], []
        self.over, self._counting = threading.Event(), threading.Lock()
        self.names, self.checks = [f"w{number}" for number in range(worktrees)], world.root / "checks"
        self._make_project()
        self.owner = Owner(self)
        self.workers = [Worker(self, name, is_session=index % 2 == 0) for index, name in enumerate(self.names)]

    def _make_project(self):
        world, home = self.world, self.world.home
        self.git("init", "-qb", "main")
        settings = {"user.name": "t", "user.email": "t@example.com", "gc.auto": "0", "protocol.file.allow": "always"}
        for setting in (settings | {"filter.slow.smudge": SMUDGE}).items():
            self.git("config", "--global", *setting)
        for name in self.names:
            self.git("init", "-q", library := world.root / "libraries" / name)
            (library / ".gitattributes").write_text("*.slow filter=slow\n")
            self.commit_in(library, "first", is_pushed=False)
            self.git("submodule", "-q", "add", library, f"modules/{name}")
        for folder in (self.checks, home / "lanes", home / "migrations", home / ".git/hooks"):
            folder.mkdir(exist_ok=True)
        for path in ("draft.txt", "changelog.txt", "migrations/0-first", *(f"lanes/{name}" for name in self.names)):
            (home / path).touch()
        for name in self.names:
            write_bulk(home / "bulk" / name, "first")
        (home / "shared.txt").write_text("".join(f"{name}:\n1\n2\n3\n4\n" for name in ("owner", *self.names)))
        (home / ".gitattributes").write_text("*.slow filter=slow\n")
        (home / ".git/hooks/reference-transaction").write_text(REF_HOOK)
        (home / ".git/hooks/reference-transaction").chmod(0o755)
        (world.root / "check").write_text(CHECK)
        (self.checks / "passed").touch()
        world.settings(f'[land]\ncheck = ["sh", "{world.root}/check", "{self.checks}"]\n')
        self.git("add", "-A")
        self.git("commit", "-qm", "first")

    def commit_in(self, submodule, token, *, is_pushed=True):
        write_bulk(submodule, token)
        self.git("add", "-A", cwd=submodule)
        self.git("commit", "-qm", token, cwd=submodule)
        if is_pushed:
            self.git("push", "-q", "origin", f"HEAD:refs/heads/{token}", cwd=submodule)

    def lander(self):
        """Whose landing holds the lock. Only for aiming and counting."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            tickets = (self.world.home / ".git/fmlock/.queues/land").iterdir()
            first = min(tickets, key=lambda each: int(each.name.partition(".")[0]))
            return re.search(r"fmlock land (\w+)", first.read_text())[1]
        return ""

    def git(self, *arguments, cwd=None, check=True):
        arguments = list(map(str, arguments))
        env = {"HOME": str(self.world.user), "PATH": "/usr/bin:/bin", "GIT_OPTIONAL_LOCKS": "0"}
        done = subprocess.run(["git", *arguments], cwd=cwd or self.world.home, env=env, capture_output=True, text=True)
        require(not (check and done.returncode), f"`git {shlex.join(arguments)}` failed: {done.stdout}{done.stderr}")
        return done.stdout.rstrip("\n")

    def changed(self, folder):
        return {
            line[3:] for line in self.git("status", "--porcelain", "--no-renames", "-uall", cwd=folder).splitlines()
        }

    def tip(self):
        return (self.world.home / ".git/refs/heads/main").read_text().strip()

    def plan(self, git_dir):
        """Only for aiming and counting."""
        with suppress(FileNotFoundError):
            return (git_dir / "fmlock/.update.plan").read_text()
        return ""

    def count(self, what, number=1):
        with self._counting:
            self.counts[what] += number

    def moves(self):
        lines = (self.world.home / ".git/logs/refs/heads/main").read_text().splitlines()
        return [tuple(line.split()[:2]) for line in lines[1:]]

    def landings(self):
        moves = [*self.moves(), (self.tip(), "")]
        return len({new for (_, new), (then, _) in pairwise(moves) if new == then} - self.owner.commits)

    def judge(self):
        self.owner.turn()
        history, moves, home = (
            self.git("rev-list", "--reverse", "--topo-order", "main").split(),
            self.moves(),
            self.world.home,
        )
        tips = [new for _, new in moves]
        trees = dict(zip(tips, self.git("rev-parse", *(f"{tip}^{{tree}}" for tip in tips)).split(), strict=True))
        passed = set((self.checks / "passed").read_text().split())
        found = list(history_violations(moves, history=history, trees=trees, passed=passed, owners=self.owner.commits))
        tokens = ["first", *self.owner.tokens, *(token for each in self.workers for token in each.landed)]
        found += content_violations(
            self.git("log", "--no-merges", "--format=%s", "main").split(), tokens, "the history"
        )
        made = ((old, new) for old, new in moves if new in history)
        found += [f"the target left {old} behind" for old, new in made if self.git("rev-list", "-1", old, f"^{new}")]
        lines = {f"lanes/{each.name}": each.landed for each in self.workers}
        for path, expected in (lines | {"changelog.txt": self.changelog, "draft.txt": self.owner.drafts}).items():
            found += content_violations((home / path).read_text().split(), expected, path)
        found += [f"{path} was left behind" for path in (home / ".git").rglob("*.lock") if "fmlock" not in path.parts]
        self.git("fsck", "--connectivity-only")
        self.count("commits landed", sum(len(each.landed) for each in self.workers))
        self.violations += found

    def watch_trees(self):
        """Finds an unchecked tree early; `judge` looks at them all."""
        while not self.over.wait(2):
            tip = self.tip()
            subject, tree = self.git("log", "-1", "--format=%s %T", tip).rsplit(" ", 1)
            is_checked = subject.startswith(("owner", "first")) or tree in (self.checks / "passed").read_text()
            require(is_checked, f"the target moved to {tip}, whose tree no check passed")

    def guarded(self, function):
        try:
            function()
        except Exception as error:
            self.violations.append(str(error) if isinstance(error, Violation) else traceback.format_exc())
            self.over.set()

    def run(self):
        functions = [self.owner.run, self.watch_trees, *(each.run for each in self.workers)]
        threads = [threading.Thread(target=self.guarded, args=[each], daemon=True) for each in functions]
        for thread in threads:
            thread.start()
        while any(each.is_alive() for each in threads[2:]) and not self.over.wait(0.1):
            continue
        self.over.set()
        if not self.violations:
            for thread in threads:
                thread.join()
            self.guarded(self.judge)
        return list(self.violations)  # closing the world makes more


def plant(fault, arguments):
    """The first violation of a run with this fault, or nothing."""
    with checkout_without(fault) as copy:
        argv = [sys.executable, "-m", __spec__.name, *arguments]
        said = subprocess.run(argv, cwd=copy, capture_output=True, text=True).stdout
    return said.partition(" violations\n")[2].partition("\n")[0]


@click.command()
@click.option("--landings", type=click.IntRange(1), default=200, show_default=True)
@click.option("--worktrees", type=click.IntRange(1), default=4, show_default=True)
@click.option("--kills", type=click.FloatRange(0, 0.9), default=0.5, show_default=True, help="The share of attempts.")
@click.option("--seed", type=int, default=1, help="For the choices; the kernel's scheduling still varies.")
@click.option(
    "--faults", is_flag=True, help="Instead, plant each fault in a copy of the source and expect a violation."
)
def main(faults, **options):
    """Check for an unchecked tree, a lost commit or edit, a half-updated checkout and a landing that is stuck."""
    if faults:
        missed = 0
        for fault in FAULTS:
            found = plant(fault, [f"--{name}={value}" for name, value in options.items()])
            missed += not found or found.startswith("Traceback")
            click.echo(f"{fault.name}: {found[:200] or 'NOT NOTICED'}")
        sys.exit(bool(missed))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, warm_puppet() as warm:
        world = World(folder, warm=warm)
        try:
            violations = (trial := Trial(world, **options)).run()
            landings, counts = trial.landings(), dict(trial.counts)
        finally:
            world.close()
    for what, number in sorted(counts.items()):
        click.echo(f"{what}: {number:,}")
    kills = sum(number for what, number in counts.items() if what.startswith("kills"))
    click.echo("\n".join([f"{landings} landings, {kills} kills; {len(violations)} violations", *violations[:20]]))
    sys.exit(bool(violations))


if __name__ == "__main__":
    main()
