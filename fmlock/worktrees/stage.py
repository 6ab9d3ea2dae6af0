"""Putting a landing together in the scratch checkout, so that neither side is touched until it has passed.

There is one for a repository, used under the lock `land`. It stays between landings, and only what differs is written.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

import attrs

from fmlock.core.codec import short_hash
from fmlock.core.text import some
from fmlock.errors import Busy, StateError
from fmlock.git import locks, submodules
from fmlock.git.checkout import as_pattern
from fmlock.git.mirror import Mirror
from fmlock.git.repository import Git
from fmlock.git.runner import GitRefused
from fmlock.system import folders, quoting
from fmlock.system.files import PATH_LIMIT
from fmlock.system.own_command import MARK
from fmlock.system.threads import beside
from fmlock.worktrees import ecosystems, including
from fmlock.worktrees.environment import scripts_in
from fmlock.worktrees.progress import Remainder
from fmlock.worktrees.scratch import Record, Scratch
from fmlock.worktrees.stirred import Stirred
from fmlock.worktrees.tree import Stopped, Tree

T = TypeVar("T")
_SPARSE_BYTES = 1 << 22


class Conflict(Stopped):
    """The commits do not apply on the target's tip."""


class Stage:
    def __init__(self, source: Tree, branch: str, target: str) -> None:
        self._source, self._branch, self._target = source, branch, target
        self.mark = "land-" + source.files.identity(source.checkout.common_dir)  # of every process that it starts
        self._shown: dict[str, tuple[Mirror, str]] = {}  # by path, the checkout and its submodules, with their commits
        self._submodules: list[str] = []
        self._included = beside(including.find, [source, source.main])
        self.end_strays()
        source.files.draft(source.shared.stage_in_use, os.fsencode(target), sync=False)

    def end_strays(self) -> None:
        """Ends what a landing that was cut short has left running, and removes the locks of its git."""
        source, marker = self._source, self._source.shared.stage_in_use
        if not (began := source.files.info(marker)):
            return
        source.system.spawner.end_marked(self.mark)
        target = os.fsdecode(source.files.read(marker, PATH_LIMIT) or b"")
        # A target that is checked out has a plan there, whose mender clears its lock.
        branch = "" if source.using(target) else target
        with suppress(Busy):  # if that git does hold the lock, ours will say so
            locks.clear(source.system, source.checkout, branch, since=began.modified, only_refs=True)

    @cached_property
    def _scratch(self) -> Scratch:
        (scratch := Scratch.of(self._source)).begin(self._source.checkout.common_dir)
        return scratch

    @cached_property
    def _mirror(self) -> Mirror:
        main = self._source.main
        return Mirror(main.git, main.files, self._scratch.root, variables={MARK: self.mark}, sparse=self.sparse)

    @cached_property
    def sparse(self) -> list[str]:
        """The patterns of a sparse partial clone, which would have to download every other file."""
        main = self._source.main
        found = {name.rpartition(".")[2]: value for name, value in main.git.settings(r"sparsecheckout$|\.promisor$")}
        if not found.get("promisor") == found.get("sparsecheckout") == "true":
            return []
        paths = (os.path.join(each.checkout.git_dir, "info", "sparse-checkout") for each in (main, self._source))
        texts = (os.fsdecode(main.files.read(path, _SPARSE_BYTES) or b"") for path in paths)
        return list(dict.fromkeys(line for text in texts for line in text.splitlines()))

    @property
    def included(self) -> dict[str, Tree]:
        return self._included.result()

    def _warm_or_cold(self, work: Callable[[], T]) -> T:
        """Whatever an earlier check has left may be why the work fails, so it gets a second try in a new checkout."""
        if os.path.lexists(self._scratch.root):
            with suppress(GitRefused, StateError):
                return work()
            self._scratch.clear()
        return work()

    def combine(self, head: str, remainder: Remainder) -> str:
        """The commit that holds both the tip and the remainder. Raises Conflict."""
        git, tip = self._source.git, remainder.tip
        if git.contains(head, tip):
            return head
        own = (head, f"^{tip}", f"^{remainder.after or tip}")
        # A rebase would drop a merge with its resolutions, and would copy what others have under a new name.
        rebases = len(git.commits("--no-merges", *own, "--not", "--remotes")) == len(remainder.commits)
        return self._warm_or_cold(lambda: self._apply(head, remainder, rebases=rebases))

    def _apply(self, head: str, remainder: Remainder, *, rebases: bool) -> str:
        mirror, tip = self._mirror, remainder.tip
        mirror.show(head if rebases else tip)
        git = mirror.git.using({}, **self._committer(head))
        try:
            if rebases:
                # A commit that the target once took and then reverted is wanted all the same.
                git.run("rebase", "-q", "--merge", "--reapply-cherry-picks", "--onto", tip, remainder.after or tip)
            else:
                message = f"Merge branch '{self._branch}' into {self._target}"
                git.run("merge", "-q", "--no-ff", "--no-edit", "-m", message, head)
        except GitRefused:
            if not (paths := git.rows("diff", "-z", "--name-only", "--diff-filter=U", "--")):
                raise
            mirror.note_passage(tip, head, is_done=False)
            raise self._conflict(paths, remainder.after, rebases=rebases) from None
        new = git.commit("HEAD")
        mirror.note_passage(head, tip, new, is_done=True)
        return new

    def _conflict(self, paths: list[str], after: str, *, rebases: bool) -> Conflict:
        source, onto = self._source, quoting.quote(self._target)
        verb, rest = ("rebase", f"--onto {onto} {after[:12]}" if after else onto) if rebases else ("merge", onto)
        hint = (
            f"{'Run' if source.is_current else f'In {source.root} run'} `git {verb} {rest}`, resolve each file "
            f"and `git add` it.\nGo on with `GIT_EDITOR=true git {verb} --continue`."
        )
        return Conflict(f"it conflicts with {self._target} in {some(paths, 10)}", hint, files=paths)

    def _committer(self, head: str) -> dict[str, str]:
        """Where git knows no user, as in many containers, the branch's last committer stands in."""
        with suppress(GitRefused):
            self._mirror.git.run("var", "GIT_COMMITTER_IDENT")
            return {}
        user = self._source.git.answer("log", "-1", "--no-show-signature", "--format=%cn%n%ce", head, "--")
        parts = dict(zip(("NAME", "EMAIL"), user.partition("\n")[::2], strict=True))
        return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}

    def lay_out(self, commit: str, *, changes: Sequence[str], commands: Sequence[Sequence[str]]) -> Tree:
        """Makes the checkout as a fresh clone of the commit, with the included files and what the settings keep.

        `changes` are the paths that the landing changes, and `commands` the set-ups and checks that will run.
        """
        return self._warm_or_cold(lambda: self._lay_out(commit, changes, commands))

    def _lay_out(self, commit: str, changes: Sequence[str], commands: Sequence[Sequence[str]]) -> Tree:
        source, mirror = self._source, self._mirror
        last = self._scratch.read() or Record("")
        self._record = Record(source.checkout.common_dir, commit, short_hash(repr(commands)), last.has_python)
        self._scratch.write(self._record)
        tracked = beside(source.git.folders, commit)
        mirror.show(commit, also=changes)
        place = source.at(mirror.checkout)
        self._spared = self._kept(last, commands)
        self._spared += (as_pattern(each) + "/" for each in including.refresh(self.included, place, mirror.git))
        # What is spared may lie anywhere, and changes within.
        self._stirred = Stirred(mirror.root, tracked.result(), {} if self._spared else last.stamps)
        opening = beside(mirror.open_to_others)
        try:
            mirror.clean(self._spared, [self._stirred.name_of(each) for each in self._stirred.entries()])
        finally:
            opening.result()
        self._shown = {"": (mirror, commit)}
        self._fill_submodules("", [source.main.git, source.git])
        including.copy(self.included, place)
        # So that a check's `fmlock exec --name` waits for the same locks as the checkouts' own.
        with suppress(StateError):
            source.files.link(source.shared.root, place.shared.root)
        return place

    def _kept(self, last: Record, commands: Sequence[Sequence[str]]) -> list[str]:
        """Those of `land.keep` that still hold. No install takes out what is no longer asked for, nor does a build."""
        source = self._source
        patterns = source.main.home.settings.land_keep or source.home.settings.land_keep
        if not (patterns and last.commands == self._record.commands and source.git.commit(last.checked)):
            return []
        scripts = {os.path.basename(name) for argv in commands for name in scripts_in(argv)}
        changes = source.git.differences(last.checked, self._record.checked)
        if any(ecosystems.is_manifest(path) or os.path.basename(path) in scripts for path in changes):
            return []
        if "D" not in changes.values():
            return list(patterns)
        root = self._mirror.root
        return [each for each in patterns if ecosystems.holds_dependencies(os.path.join(root, each.strip("/")))]

    def _fill_submodules(self, above: str, clones: list[Git]) -> None:
        """Those that the user has filled, from their clones. The others are empty, as in a fresh clone."""
        files, (outer, commit) = self._source.files, self._shown[above]
        if not files.info(os.path.join(outer.root, ".gitmodules")):
            return
        for path, pointer in submodules.listed(outer.git, commit).items():
            root = os.path.join(outer.root, path)
            self._submodules += [] if above else [path]
            inner = [found for each in clones if (found := submodules.filled(each, files, path))]
            donor = next((each for each in inner if each.commit(pointer)), None)
            donor = donor or next((each for each in inner if submodules.obtain(each, pointer, [])), None)
            if not os.path.isdir(root):  # outside the sparse patterns
                continue
            if donor is None:
                folders.remove(*(os.path.join(root, name) for name in files.names(root)))
                continue
            (mirror := Mirror(donor, files, root, variables={MARK: self.mark})).show(pointer)
            mirror.open_to_others()
            mirror.clean()
            self._shown[f"{above}{path}/"] = (mirror, pointer)
            self._fill_submodules(f"{above}{path}/", inner)

    def unexamined(self) -> Iterator[os.DirEntry[str]]:
        """The files and links that no earlier landing has found to lead nowhere else."""
        return self._stirred.files(self._submodules)

    @property
    def had_python(self) -> bool:
        return self._record.has_python

    def note_examined(self, *, has_python: bool) -> None:
        stamps = {} if self._spared else self._stirred.stamps
        self._scratch.write(attrs.evolve(self._record, has_python=has_python, stamps=stamps))

    def restore(self) -> None:
        """Undoes what a set-up has done to tracked files, such as rewriting a lock file."""
        for mirror, commit in self._shown.values():
            mirror.restore(commit)

    def changed(self) -> list[str]:
        return [above + path for above, (mirror, _) in self._shown.items() for path in mirror.changed()]

    def forget_set_up(self) -> None:
        """After one that failed half way, nothing is kept."""
        self._scratch.write(attrs.evolve(self._record, checked="", commands=""))

    def close(self, *, is_whole: bool) -> None:
        """`is_whole` says that no command in the checkout was cut short."""
        wait([self._included])  # it has a temporary folder to remove
        if is_whole and "_scratch" in vars(self):
            self._scratch.end()
        self._source.files.remove(self._source.shared.stage_in_use)


@contextmanager
def opened(source: Tree, branch: str, target: str) -> Iterator[Stage]:
    stage, is_whole = Stage(source, branch, target), True
    try:
        yield stage
    except KeyboardInterrupt:  # Python has killed the git that it was waiting for
        is_whole = False
        stage.end_strays()
        raise
    finally:
        stage.close(is_whole=is_whole)
