"""A landing that moves a submodule's pointer: anyone must be able to get the commit, and each checkout follows it."""

from collections.abc import Iterator, Mapping, Sequence

from fmlock.git import submodules
from fmlock.git.repository import SUBMODULE_MODE, Change, Git
from fmlock.system import quoting
from fmlock.worktrees.tree import Stopped, Tree


def require_published(tree: Tree, git: Git, changes: Mapping[str, Change]) -> None:
    """A commit that was made in the worktree's clone of a submodule is in no other, and no fresh clone could get it."""
    for path, change in changes.items():
        inner = submodules.filled(git, tree.files, path) if change.new_mode == SUBMODULE_MODE else None
        if not (inner and inner.commit(change.new)):
            continue
        if not submodules.is_published(inner, change.new):
            push = ["git", "-C", inner.checkout.root, "push", "origin", f"{change.new[:12]}:refs/heads/BRANCH"]
            fact = f"it points the submodule {path} at {change.new[:12]}, which no remote of that has"
            raise Stopped(
                fact, f"No other clone could get it. With the user's consent, push it: `{quoting.join(push)}`."
            )
        if change.old_mode == SUBMODULE_MODE and inner.commit(change.old):
            require_published(tree, inner, inner.compare(change.old, change.new))


def in_the_way(tree: Tree, changes: Mapping[str, Change]) -> Iterator[str]:
    """Fetches the new commits into the tree's filled submodules, and yields what keeps those from following."""
    for each in submodules.moved(tree.git, tree.files, changes):
        donors = (found for other in tree.every() if (found := submodules.filled(other.git, tree.files, each.path)))
        if not submodules.obtain(each.git, each.new, donors):
            fact = f"the submodule {each.path} in {tree.root} cannot get the commit {each.new[:12]}"
            raise Stopped(fact, "Fetch it there, or push it from where it was made.")
        if (head := each.git.commit("HEAD")) not in (each.old, each.new):
            yield each.path
        elif head == each.old:
            changing = each.git.differences(each.old, each.new)
            unsaved = (line[3:] for line in each.git.changes(untracked=True))
            yield from (f"{each.path}/{path}" for path in unsaved if path in changing)


def left_to_the_user(tree: Tree, changes: Mapping[str, Change]) -> Sequence[str]:
    """Git itself neither fills a new submodule nor deletes one that is dropped."""
    notes = []
    for path, change in changes.items():
        is_filled = SUBMODULE_MODE in (change.old_mode, change.new_mode) and submodules.filled(
            tree.git, tree.files, path
        )
        if change.new_mode == SUBMODULE_MODE != change.old_mode and not is_filled:
            fill = quoting.join(["git", "-C", tree.root, "submodule", "update", "--init", "--recursive", "--", path])
            notes.append(f"The new submodule {path} is empty in {tree.root}: `{fill}` fills it.")
        elif change.how == "D" and is_filled:
            notes.append(f"The dropped submodule {path} is still in {tree.root}, untracked. Delete it when you like.")
    return notes
