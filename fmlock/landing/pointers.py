"""A landing that moves a submodule's pointer: anyone must be able to get the commit, and each checkout follows it."""

from collections.abc import Iterator, Mapping, Sequence

from fmlock.git import submodules
from fmlock.git.repository import SUBMODULE_MODE, Change, Git
from fmlock.git.submodules import Pointer
from fmlock.system import quoting
from fmlock.worktrees.tree import ProjectCheckout, Stopped


def update_command(tree: ProjectCheckout) -> str:
    """The command that puts the checkout's submodules at their pointers' commits."""
    return quoting.join(["git", "-C", tree.root, "submodule", "update", "--recursive"])


def _clones(tree: ProjectCheckout, path: str) -> list[Git]:
    """Git in the submodule at `path`, in every checkout that has filled it."""
    return [found for each in (tree, *tree.every()) if (found := submodules.filled(each.git, tree.files, path))]


def require_published(tree: ProjectCheckout, changes: Mapping[str, Change], above: str = "") -> None:
    """Raises Stopped if the changes point a submodule at a commit that none of its remotes has.

    A commit that was made in one checkout's clone of a submodule is in no other, and no fresh clone could get it.
    """
    for path, change in ((above + path, each) for path, each in changes.items() if each.new_mode == SUBMODULE_MODE):
        if not (clones := _clones(tree, path)):
            continue
        clone = next((each for each in clones if each.commit(change.new)), clones[0])
        if not (submodules.obtain(clone, change.new, []) and submodules.is_published(clone, change.new)):
            push = ["git", "-C", clone.checkout.root, "push", "origin", f"{change.new[:12]}:refs/heads/BRANCH"]
            fact = f"it points the submodule {path} at {change.new[:12]}, which no remote of that has"
            raise Stopped(
                fact, f"No other clone could get it. With the user's consent, push it: `{quoting.join(push)}`."
            )
        if change.old_mode == SUBMODULE_MODE and clone.commit(change.old):
            require_published(tree, clone.compare(change.old, change.new), f"{path}/")


def to_follow(tree: ProjectCheckout, changes: Mapping[str, Change]) -> Iterator[Pointer]:
    """Yields the filled submodules that have yet to move, after fetching each one's new commit. Raises Stopped."""
    for each in submodules.moved(tree.git, tree.files, changes):
        if not submodules.obtain(each.git, each.new, _clones(tree, each.path)):
            fact = f"the submodule {each.path} in {tree.root} cannot get the commit {each.new[:12]}"
            raise Stopped(fact, "Fetch it there, or push it from where it was made.")
        if (head := each.git.commit("HEAD")) == each.old:
            yield each
        elif head != each.new:
            fact = f"the submodule {each.path} in {tree.root} is not at the commit that its pointer names"
            raise Stopped(
                fact, f"If nobody is working in it, `{update_command(tree)}` puts it there.", files=[each.path]
            )


def behind(tree: ProjectCheckout, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that are submodules behind their pointers, as a rebase or a pull leaves them."""
    found = []
    for path in paths:
        inner = submodules.filled(tree.git, tree.files, path)
        if inner and (pointer := tree.git.answer("rev-parse", "-q", "--verify", f"HEAD:{path}", may_say_no=True)):
            head = inner.commit("HEAD")
            found += [path] if head != pointer and (not inner.commit(pointer) or inner.contains(pointer, head)) else []
    return found


def left_to_the_user(tree: ProjectCheckout, changes: Mapping[str, Change]) -> Sequence[str]:
    """Warnings about added and dropped submodules, which git itself neither fills nor deletes."""
    notes = []
    for path, change in changes.items():
        if (change.old_mode == SUBMODULE_MODE) == (change.new_mode == SUBMODULE_MODE):
            continue
        is_filled = submodules.filled(tree.git, tree.files, path)
        if change.new_mode == SUBMODULE_MODE and not is_filled:
            fill = quoting.join(["git", "-C", tree.root, "submodule", "update", "--init", "--recursive", "--", path])
            notes.append(f"The new submodule {path} is empty in {tree.root}: `{fill}` fills it.")
        elif change.how == "D" and is_filled:
            notes.append(f"The dropped submodule {path} is still in {tree.root}, as an untracked folder.")
    return notes
