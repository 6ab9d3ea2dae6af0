"""One landing's use of the scratch checkout: making it as a fresh clone would be, and leaving it fit for the next.

A repository has one scratch checkout, used under the lock `land`. It stays between landings, and only what differs is
written.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

from attrs import evolve

from fmlock.core.codec import short_hash
from fmlock.errors import Busy, GitRefused, StateError
from fmlock.git import locks, submodules
from fmlock.git.checkout import as_pattern
from fmlock.git.mirror import Mirror
from fmlock.git.repository import Git
from fmlock.landing.changed_folders import ChangedFolders
from fmlock.landing.scratch import Scratch, ScratchRecord
from fmlock.recipes import ecosystems
from fmlock.recipes.scripts import CalledScripts
from fmlock.system import folders
from fmlock.system.files import PATH_LIMIT
from fmlock.system.own_command import MARK
from fmlock.system.threads import start_in_thread
from fmlock.worktrees import including
from fmlock.worktrees.tree import ProjectCheckout

T = TypeVar("T")
_SPARSE_BYTES = 1 << 22


class ScratchUse:
    """The scratch checkout, for the length of one landing of the worktree `source` on the branch `target`."""

    def __init__(self, source: ProjectCheckout, target: str) -> None:
        self._source = source
        self.mark = "land-" + source.files.identity(source.checkout.common_dir)  # on each process that it starts
        self._shown: dict[str, tuple[Mirror, str]] = {}  # by path, the checkout and its submodules, with their commits
        self._submodules: list[str] = []
        self.not_copied: list[str] = []  # included folders of dependencies
        self._included = start_in_thread(including.find, [source, source.main])
        self.end_strays()
        source.files.draft(source.shared.scratch_in_use, os.fsencode(target), sync=False)

    def end_strays(self) -> None:
        """Ends what a landing that was cut short has left running, and removes the locks of its git."""
        source, marker = self._source, self._source.shared.scratch_in_use
        if not (began := source.files.info(marker)):
            return
        source.system.spawner.end_marked(self.mark)
        target = os.fsdecode(source.files.read(marker, PATH_LIMIT) or b"")
        # If the target is checked out, whoever mends the update plan there clears the branch's lock.
        branch = "" if source.using(target) else target
        with suppress(Busy):  # if that git does hold the lock, ours will say so
            locks.clear(source.system, source.checkout, branch, since=began.modified, only_refs=True)

    @cached_property
    def _scratch(self) -> Scratch:
        (scratch := Scratch.of(self._source)).begin(self._source.checkout.common_dir)
        return scratch

    @cached_property
    def mirror(self) -> Mirror:
        main = self._source.main
        return Mirror(main.git, main.files, self._scratch.root, variables={MARK: self.mark}, sparse=self.sparse)

    @cached_property
    def sparse(self) -> list[str]:
        """The sparse patterns, if the repository is a sparse partial clone.

        Showing any other file would download it.
        """
        main = self._source.main
        found = {name.rpartition(".")[2]: value for name, value in main.git.settings(r"sparsecheckout$|\.promisor$")}
        if not found.get("promisor") == found.get("sparsecheckout") == "true":
            return []
        paths = (os.path.join(each.checkout.git_dir, "info", "sparse-checkout") for each in (main, self._source))
        texts = (os.fsdecode(main.files.read(path, _SPARSE_BYTES) or b"") for path in paths)
        return list(dict.fromkeys(line for text in texts for line in text.splitlines()))

    def _to_copy(self, changes: Sequence[str]) -> dict[str, ProjectCheckout]:
        """The included files to copy, each with its source.

        If a manifest changes, folders of dependencies are left out, since they may hold what it has dropped.
        """
        found = self._included.result()
        if not any(map(ecosystems.is_manifest, changes)):
            return found
        roots = {each.root for each in found.values()}
        names = sorted(including.folders_of(found))
        self.not_copied = [
            name for name in names if any(ecosystems.holds_dependencies(os.path.join(root, name)) for root in roots)
        ]
        stale = tuple(f"{name}/" for name in self.not_copied)
        return {path: source for path, source in found.items() if not path.startswith(stale)}

    def warm_or_cold(self, work: Callable[[], T]) -> T:
        """Runs `work`, and if it fails in a reused checkout, runs it again in a new one.

        Whatever an earlier check left may be the cause.
        """
        if os.path.lexists(self._scratch.root):
            with suppress(GitRefused, StateError):
                return work()
            self._scratch.clear()
        return work()

    def lay_out(self, commit: str, *, changes: Sequence[str], commands: Sequence[Sequence[str]]) -> ProjectCheckout:
        """Makes the checkout as a fresh clone of the commit, with the included files and what the settings keep.

        `changes` are the paths that the landing changes, and `commands` the set-ups and checks that will run.
        """
        return self.warm_or_cold(lambda: self._lay_out(commit, changes, commands))

    def _lay_out(self, commit: str, changes: Sequence[str], commands: Sequence[Sequence[str]]) -> ProjectCheckout:
        source, mirror = self._source, self.mirror
        last = self._scratch.read() or ScratchRecord("")
        self._record = ScratchRecord(source.checkout.common_dir, commit, short_hash(repr(commands)), last.has_python)
        self._scratch.write(self._record)
        tracked = start_in_thread(source.git.folders, commit)
        mirror.show(commit, also=changes)
        place, included = source.at(mirror.checkout), self._to_copy(changes)
        folder_list = [path for path, pointer in tracked.result().items() if not pointer]
        since = source.git.differences(last.checked, commit) if source.git.commit(last.checked) else None
        _touch_python_projects(mirror.root, including.folders_of(since) if since is not None else folder_list)
        self._spared = (
            self._kept(since, commands) if since is not None and last.commands == self._record.commands else []
        )
        self._spared += (as_pattern(each + "/") for each in including.refresh(included, place, mirror.git))
        # Spared files may lie anywhere and change, so with any of them every folder counts as changed.
        self._changed_folders = ChangedFolders(mirror.root, folder_list, {} if self._spared else last.stamps)
        opening = start_in_thread(mirror.prepare_for_other_programs)
        try:
            entries = list(self._changed_folders.entries())
            folders.remove(*(each.path for each in entries if each.name == ".git"))  # which git never cleans
            mirror.clean(self._spared, [self._changed_folders.name_of(each) for each in entries if each.name != ".git"])
            mirror.reset_modes(entries)
        finally:
            opening.result()
        self._shown = {"": (mirror, commit)}
        self._fill_submodules("", [source.main.git, source.git])
        including.copy(included, place, is_refreshed=True)
        # So that a check's `fmlock exec --name` waits for the same locks as the checkouts' own.
        with suppress(StateError):
            source.files.link(source.shared.root, place.shared.root)
        return place

    def _kept(self, changes: Mapping[str, str], commands: Sequence[Sequence[str]]) -> list[str]:
        """The patterns of `land.keep` whose files can still be kept after these changes.

        An install or a build does not remove what is left over from a dropped dependency or a deleted file.
        """
        source = self._source
        if not (patterns := source.main.home.settings.land_keep or source.home.settings.land_keep):
            return []
        folder = source.at(self.mirror.checkout).home.path
        scripts = {name for argv in commands if argv for name in CalledScripts(folder, argv).files}
        if any(ecosystems.is_manifest(path) or os.path.basename(path) in scripts for path in changes):
            return []
        if "D" not in changes.values():
            return list(patterns)
        root = self.mirror.root
        return [each for each in patterns if ecosystems.holds_dependencies(os.path.join(root, each.strip("/")))]

    def _fill_submodules(self, above: str, clones: list[Git]) -> None:
        """Fills the submodules that the user has filled, from their clones.

        The others stay empty, as in a fresh clone.
        """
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
            mirror.prepare_for_other_programs()
            mirror.clean()
            self._shown[f"{above}{path}/"] = (mirror, pointer)
            self._fill_submodules(f"{above}{path}/", inner)

    def unexamined(self) -> Iterator[os.DirEntry[str]]:
        """The files and links still to search for a way into another checkout: those no earlier landing cleared."""
        return self._changed_folders.files(self._submodules)

    @property
    def had_python(self) -> bool:
        """Did an earlier search of the checkout find a Python file?"""
        return self._record.has_python

    def note_examined(self, *, has_python: bool) -> None:
        """Records that the search found no way into another checkout, so the next landing skips unchanged folders."""
        stamps = {} if self._spared else self._changed_folders.stamps
        self._scratch.write(evolve(self._record, has_python=has_python, stamps=stamps))

    def accept_changes(self) -> None:
        """Accepts what a set-up did to tracked files, such as rewriting a lock file, so the check is not blamed."""
        for mirror, _ in self._shown.values():
            mirror.accept_changes()

    def changed(self) -> list[str]:
        """The tracked files, in submodules too, that have changed since `lay_out` or `accept_changes`."""
        return [above + path for above, (mirror, _) in self._shown.items() for path in mirror.changed()]

    def forget_set_up(self) -> None:
        """Has the next landing keep no files of `land.keep`. For a set-up that failed half way."""
        self._scratch.write(evolve(self._record, commands=""))

    def close(self, *, is_whole: bool) -> None:
        """Ends this use. `is_whole` says that no command in the checkout was cut short."""
        wait([self._included])  # it has a temporary folder to remove
        if is_whole and "_scratch" in vars(self):
            self._scratch.end()
        self._source.files.remove(self._source.shared.scratch_in_use)


def _touch_python_projects(root: str, changed: Iterable[str]) -> None:
    """Touches the Python project files in these folders, as a clone would.

    Only by their time does uv know to build again.
    """
    for folder in ("", *changed):
        for name in ecosystems.PYTHON_PROJECTS:
            if not os.path.islink(path := os.path.join(root, folder, name)):
                with suppress(OSError):
                    os.utime(path)


@contextmanager
def opened(source: ProjectCheckout, target: str) -> Iterator[ScratchUse]:
    """Gives one landing the use of the scratch checkout, and ends its stray processes after Ctrl-C."""
    use, is_whole = ScratchUse(source, target), True
    try:
        yield use
    except KeyboardInterrupt:  # Python has killed the git that it was waiting for
        is_whole = False
        use.end_strays()
        raise
    finally:
        use.close(is_whole=is_whole)
