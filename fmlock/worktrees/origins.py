"""What fmlock has on record of a worktree, and which branch each of its branches lands on."""

import os
import re

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.git.repository import DETACHED, LogEntry, switch_in
from fmlock.worktrees.tree import ProjectCheckout, folder_name

_LANDINGS = 4
_TARGET_SETTING = "fmlocktarget"  # in a branch's section, which git renames and deletes with the branch
_SAME_MOMENT_SECONDS = 2


@frozen(slots=False)
class Origin(Stored):
    """fmlock's record of one worktree: how it was made, whether it is ready, and its attempts to land."""

    target: str = ""  # the branch that `branch` lands on
    start: str = ""  # the commit at which fmlock made the branch, if it did
    ready_at: float = 0.0
    # The latest attempts, as HEAD:RESULT:BRANCH. One has landed if the target holds RESULT, even if it was killed.
    landings: str = ""
    branch: str = ""  # the one that fmlock made the worktree for. Older records lack it, and BRANCH too
    prepared_at: float = 0.0  # in place of `ready_at`, in a worktree that another tool has made
    name: str = ""  # FMLOCK_NAME, once the path that it came from has changed
    torn_down: bool = False  # its teardown has begun since it was made ready

    @property
    def is_ready(self) -> bool:
        return bool(self.ready_at or self.prepared_at) and not self.torn_down


def read(tree: ProjectCheckout) -> Origin:
    return tree.files.read_record(tree.state.origin, Origin) or Origin()


def write(tree: ProjectCheckout, origin: Origin) -> None:
    tree.files.make_directory(tree.state.root, parents=False)
    tree.files.publish(tree.state.origin, origin.to_bytes())


def is_ours(tree: ProjectCheckout) -> bool:
    """Did `fmlock worktree` make it?"""
    origin = read(tree)
    return bool(origin.branch or origin.start or origin.ready_at or (origin.target and not origin.landings))


def has_made(tree: ProjectCheckout, branch: str) -> bool:
    """Did `fmlock worktree` make this branch, together with the worktree?"""
    origin = read(tree)
    named = origin.branch == branch if origin.branch else folder_name(branch) == os.path.basename(tree.checkout.git_dir)
    return bool(origin.start) and named


def _is_first_branch(tree: ProjectCheckout, branch: str) -> bool:
    """Is this the branch that the worktree began with? An older record, which names no branch, refers to that one."""
    return next((left for left, _ in map(switch_in, tree.git.reflog("HEAD")) if left), branch) == branch


def attempts(tree: ProjectCheckout, branch: str) -> list[tuple[str, str]]:
    """Each head with which the branch has tried to land, and the commit that it became. Oldest first."""
    rows = [f"{each}::".split(":") for each in read(tree).landings.split(" ") if each]
    names = (branch, "") if any(not row[2] for row in rows) and _is_first_branch(tree, branch) else (branch,)
    return [(row[0], row[1]) for row in rows if row[2] in names]


def note_attempt(tree: ProjectCheckout, branch: str, *, head: str, result: str, landed: str) -> None:
    """Records an attempt to land, before the target moves.

    The attempt that landed the commit `landed` is kept, however many fail after it.
    """
    origin, latest = read(tree), f"{head}:{result}:{branch}"
    earlier = [each for each in origin.landings.split(" ") if each not in ("", latest)]
    kept = dict.fromkeys(
        [*(each for each in earlier if each.partition(":")[0] == landed), *earlier[-_LANDINGS:], latest]
    )
    write(tree, evolve(origin, landings=" ".join(kept)))


def note_target(tree: ProjectCheckout, branch: str, target: str) -> None:
    """Records in git's config the target that the user has named for a branch."""
    tree.git.run("config", f"branch.{branch}.{_TARGET_SETTING}", target)


def chosen_target(tree: ProjectCheckout, branch: str) -> str:
    """The target that `--onto` or `--from` has named for this branch, if any."""
    return tree.git.answer("config", f"branch.{branch}.{_TARGET_SETTING}", may_say_no=True)


def target_of(tree: ProjectCheckout, branch: str) -> str:
    """The branch on which this branch of the worktree lands. Empty if nothing says."""
    if not tree.checkout.is_linked:
        return ""
    origin = read(tree)
    if not branch:
        return origin.target or tree.main.git.branch()
    if chosen := chosen_target(tree, branch):
        return chosen
    if origin.target and (origin.branch == branch if origin.branch else _is_first_branch(tree, branch)):
        return origin.target
    log = tree.git.reflog(f"refs/heads/{branch}")
    if source := _named_source(tree, branch, log):
        return _target_for_source(tree, source)
    return _likely_source(tree, branch, log[0] if log else None, origin)


def _start_in(entry: LogEntry) -> str:
    """What the user named as the branch's start, if this entry made it."""
    found = re.fullmatch(r"branch: Created from (?:refs/(?:heads|remotes)/)?(.+)", entry.message)
    return found[1] if found else ""


def _named_source(tree: ProjectCheckout, branch: str, log: list[LogEntry]) -> str:
    """The existing branch that this branch's reflog says it was created from, if any."""
    others = {*tree.git.branches()} - {branch}
    for start in filter(None, map(_start_in, reversed(log))):
        # A remote's copy, such as `origin/main`, stands for a branch.
        for name in (start, start.partition("/")[2]):
            if name in others:
                return name
    return ""


def _likely_source(tree: ProjectCheckout, branch: str, first: LogEntry | None, origin: Origin) -> str:
    """Infers the source of a branch that was started from `HEAD`, a tag or a commit. Empty if in doubt."""
    start = _start_in(first) if first else ""
    if first and start == "HEAD":
        here = (each for each in tree.git.reflog("HEAD") if abs(each.time - first.time) <= _SAME_MOMENT_SECONDS)
        left = next((left for left, to in map(switch_in, here) if to == branch), "")
        if left not in ("", DETACHED) and tree.git.tip(left):
            return _target_for_source(tree, left)
    main = tree.main.git
    found = {origin.target} if origin.target else main.branches_at(first.time) if first else {main.branch()}
    found -= {branch}
    return found.pop() if len(found) == 1 and DETACHED not in found else ""


def _target_for_source(tree: ProjectCheckout, source: str) -> str:
    """The target of a branch that was started from `source`.

    That is `source` itself, unless it was made with the worktree: then it is the target of `source`.
    """
    if read(tree).branch or read(tree).start:
        return target_of(tree, source) if has_made(tree, source) else source
    head, own = tree.git.reflog("HEAD"), tree.git.reflog(f"refs/heads/{source}")
    was_first = any(switch_in(each)[0] for each in head) and _is_first_branch(tree, source)
    is_as_old = own and was_first and abs(own[0].time - head[0].time) <= _SAME_MOMENT_SECONDS
    return target_of(tree, source) if is_as_old else source
