"""Removing the worktrees whose work has landed."""

import filecmp
import os
from contextlib import ExitStack, nullcontext, suppress

import attrs

from fmlock.core.identity import Caller
from fmlock.core.text import count, some
from fmlock.core.values import DEAD
from fmlock.errors import FmlockError
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.home import Home, activity, index
from fmlock.home.locate import Homes, is_within
from fmlock.home.nested import homes_below
from fmlock.home.saves import SUBMODULE_MODE
from fmlock.lock.lock import Lock
from fmlock.lock.refusals import describe_owner
from fmlock.sessions import hosts
from fmlock.system import quoting
from fmlock.system.files import FILE
from fmlock.system.git import Checkout, GitRefused, quoted_paths
from fmlock.worktrees import assignees, commands, including, origins, placing
from fmlock.worktrees.tree import Tree, folder_name

_BEGUN = "fmlock-removing"  # in its record: tells a removal that was killed from a folder that someone moved


@attrs.frozen
class Pruned:
    path: str
    branch: str
    removed: bool
    reason: str = ""  # why not


def prune(here: Tree, caller: Caller, name: str | None, *, dry_run: bool) -> list[Pruned]:
    """Unless it is named, a worktree that has had no work yet stays: a session may be about to enter it."""
    lock = holding(here.queue(placing.LOCK), "fmlock worktree --prune", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None)
    with nullcontext() if dry_run else lock:
        pruning = _Pruning(here, caller, is_named=bool(name), dry_run=dry_run)
        results = [pruning.settle(each) for each in pruning.candidates(name)]
        if not dry_run:
            placing.tidy(here)
    return results


class _Pruning:
    """Each check returns why the worktree stays, or nothing."""

    def __init__(self, here: Tree, caller: Caller, *, is_named: bool, dry_run: bool) -> None:
        self._here, self._caller, self._is_named, self._dry_run = here, caller, is_named, dry_run
        common = here.checkout.common_dir
        # Git runs where no removal reaches.
        self._base = Tree(here.home, Checkout(common, common, common)) if here.main.checkout.is_linked else here.main
        self._gone = list(placing.vanished(here))
        self._checkouts = [*(each.checkout for each in here.every()), *self._gone]
        self._targets = {each: origins.target_of(self._tree(each)) for each in self._checkouts}

    def _tree(self, checkout: Checkout) -> Tree:
        """Of one that is gone only the record can be read, and git runs elsewhere."""
        if checkout in self._gone:
            return Tree(self._here.home, checkout.replace(root=self._base.root))
        return self._here.at(checkout)

    def candidates(self, name: str | None) -> list[Checkout]:
        if not name:
            return [each for each in self._checkouts if each.is_linked]
        gone = [each for each in self._gone if name in (each.branch(self._here.files), os.path.basename(each.root))]
        return gone[:1] if gone and not self._here.named(name) else [self._here.require(name).checkout]

    def settle(self, checkout: Checkout) -> Pruned:
        tree, root = self._tree(checkout), checkout.root
        branch = tree.branch
        try:
            reason = self._remove(checkout, tree) if checkout.is_linked else "it is the main checkout"
        except FmlockError as error:
            reason = error.fact
        if not reason:
            del self._targets[checkout]
        return Pruned(root, branch, not reason, reason)

    def _remove(self, checkout: Checkout, tree: Tree) -> str:
        base, root, branch, is_there = self._base, checkout.root, tree.branch, checkout not in self._gone
        head = base.commit(f"worktrees/{os.path.basename(checkout.git_dir)}/HEAD")
        if reason := self._kept(checkout, tree, head):
            return reason if is_there else f"its folder is gone, but {reason}"
        if self._dry_run or (is_there and (reason := self._set_aside(tree, head))):
            return reason
        is_ours = origins.read(tree).start and folder_name(branch) == os.path.basename(root)
        placing.forget(base, root)
        with suppress(GitRefused):  # the branch is then left, and costs nothing
            if is_ours and base.tip(branch) == head:
                base.git("branch", "-q", "-D", "--", branch)
        return ""

    def _kept(self, checkout: Checkout, tree: Tree, head: str) -> str:
        root, target, is_there = checkout.root, self._targets[checkout], checkout not in self._gone
        if placing.is_half_made(checkout.git_dir):
            return f"it is half made; `{tree.fmlock} worktree {quoting.quote(os.path.basename(root))}` finishes it"
        if tree.files.kind(os.path.join(checkout.git_dir, "locked")):
            return f"it is locked; to lift that: git worktree unlock {quoting.quote(root)}"
        if inner := [each.root for each in self._targets if each != checkout and is_within(each.root, root)]:
            return f"it holds the worktree {inner[0]}"
        if is_there and (reason := _in_use(tree, self._caller) or _unsaved(tree)):
            return reason
        if not (tip := target and tree.tip(target)):
            return f"the branch that it came from, {target}, is gone" if target else "it has no branch to land on"
        if not head:
            return "it has no commit"
        if commits := origins.unlanded(tree, head, tip)[0]:
            return f"{target} lacks {count(len(commits), 'commit')} of it"
        if tree.branch and tree.branch in self._targets.values():
            return "another worktree lands on it"
        if _has_submodules(checkout, tree, head):
            return f"its submodules may hold commits; if not: git worktree remove --force {quoting.quote(root)}"
        if is_there and (paths := _edited_copies(tree, target)):
            return f"it has ignored files of its own, to move or delete first: {some(paths, 3)}"
        if self._is_named or (not is_there and tree.files.kind(os.path.join(checkout.git_dir, _BEGUN))):
            return ""
        if not is_there:
            return "it may have been moved: `git worktree repair PATH` finds it again; or name it to remove it"
        if (assignee := assignees.living(tree)) and not assignee.is_caller(self._caller):
            return f"{assignee} asked for it and is still open; name it to remove it"
        has_worked = origins.last_landing(tree, tip) or origins.read(tree).start not in ("", head)
        return "" if has_worked else "nothing has landed from it; name it to remove it"

    def _set_aside(self, tree: Tree, head: str) -> str:
        """A session that starts now takes the mutex before it owns anything, and after the rename finds no folder."""
        with ExitStack() as mutexes:
            for home in (each for each in _homes(tree) if tree.files.kind(each.path)):
                mutexes.enter_context(home.mutex())
            if reason := _in_use(tree, self._caller) or _unsaved(tree):
                return reason
            if tree.commit("HEAD") != head:
                return "it has changed meanwhile"
            index.drop(tree.home)
            tree.files.overwrite(os.path.join(tree.checkout.git_dir, _BEGUN), b"")
            tree.files.rename(tree.root, placing.aside(tree.root))
        return ""


def _homes(tree: Tree) -> list[Home]:
    homes = Homes(tree.system, tree.home)
    found = [tree.home, homes.around(tree.root), *homes_below(homes, tree.root)]
    return [home for home in dict.fromkeys(found) if home and is_within(home.path, tree.root)]


def _in_use(tree: Tree, caller: Caller) -> str:
    for home in _homes(tree):
        if (decision := Lock(home).judge(caller)).is_owner:
            return f"this session owns it; leave it, and run: {tree.fmlock} release --home {quoting.quote(home.path)}"
        if decision.view.liveness != DEAD:
            return f"it is owned by {describe_owner(home, decision.view)}"
        if activity.any_work(home):
            return "it has a task or an undelivered result"
        if living := [each for each in hosts.every(home) if each.live_sessions and each.source != hosts.VISIT]:
            return f"a session is open in it (pid {living[0].host.pid})"
    if commands.setups(tree).living():
        return "its set-up is running"
    if is_within(tree.system.working_directory(), tree.root):
        return "this command is running in it"
    return ""


def _unsaved(tree: Tree) -> str:
    if operation := tree.checkout.operation(tree.files):
        return f"a `git {operation}` is under way in it"
    # A repository that was cloned into it counts, and so does an edit that git was told to overlook.
    paths = [line[3:] for line in tree.checkout.status(tree.environ, untracked=True)]
    overlooked = [row[2:] for row in tree.git("ls-files", "-z", "-v").split("\0") if row[:1] in ("h", "s", "S")]
    if overlooked := [path for path in overlooked if os.path.isfile(os.path.join(tree.root, path))]:
        now = tree.git("hash-object", "--stdin-paths", text=quoted_paths(overlooked)).split()
        saved = tree.checkout.entries(tree.environ, "HEAD")
        paths += [path for path, blob in zip(overlooked, now, strict=True) if blob not in saved.get(path, ())]
    return f"it has uncommitted work: {some(list(dict.fromkeys(paths)), 3)}" if paths else ""


def _has_submodules(checkout: Checkout, tree: Tree, head: str) -> bool:
    """Their repositories would go with the worktree, and a landing copies none of their commits."""
    links = [path for path, (mode, _) in tree.checkout.entries(tree.environ, head).items() if mode == SUBMODULE_MODE]
    signs = [os.path.join(checkout.git_dir, "modules"), *(os.path.join(checkout.root, each, ".git") for each in links)]
    return any(map(tree.files.kind, signs))


def _edited_copies(tree: Tree, target: str) -> list[str]:
    """Other ignored files are taken for build output. Those that `.worktreeinclude` names may be someone's writing."""
    ready_at = origins.read(tree).ready_at
    sources = {each.root for each in (tree.main, *tree.using(target))} - {tree.root}

    def is_edited(path: str) -> bool:
        found = tree.files.info(own := os.path.join(tree.root, path))
        # Not the time of modification, which a file that was moved here has kept.
        if not found or found.kind != FILE or os.path.getctime(own) <= ready_at:
            return False
        originals = filter(os.path.isfile, (os.path.join(root, path) for root in sources))
        return not any(filecmp.cmp(own, each, shallow=False) for each in originals)

    return list(filter(is_edited, including.named(tree)))
