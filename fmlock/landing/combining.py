"""Putting a branch's commits on its target's tip. That happens in the scratch checkout, so neither side is touched."""

import os
from contextlib import suppress

from fmlock.core.text import comma_list
from fmlock.errors import GitRefused
from fmlock.git.mirror import Mirror
from fmlock.git.repository import Git
from fmlock.landing import pointers
from fmlock.landing.scratch_use import ScratchUse
from fmlock.system import quoting
from fmlock.worktrees.progress import Remainder
from fmlock.worktrees.tree import ProjectCheckout, Stopped


class Conflict(Stopped):
    """The commits do not apply on the target's tip."""


def combine(
    source: ProjectCheckout, scratch: ScratchUse, remainder: Remainder, *, head: str, branch: str, target: str
) -> str:
    """The commit that holds both the tip and the remainder. Raises Conflict."""
    tip, after = remainder.tip, remainder.after
    if source.git.contains(head, tip):
        return head
    # A rebase would drop a merge with its resolutions, and would give pushed commits new ids.
    private = source.git.commits("--no-merges", head, f"^{tip}", f"^{after or tip}", "--not", "--remotes")
    if len(private) == len(remainder.commits):
        # A commit that the target once took and then reverted is wanted all the same.
        start, steps = head, [["rebase", "-q", "--merge", "--reapply-cherry-picks", "--onto", tip, after or tip]]
    else:
        merge = ["merge", "-q", "--no-ff", "--no-edit", "-m", f"Merge branch '{branch}' into {target}"]
        # First mark as merged the commits that the tip has copies of, or the rest would conflict with the copies.
        start, steps = tip, [*([[*merge, "--strategy=ours", after]] if after else []), [*merge, head]]
    result = scratch.warm_or_cold(lambda: _apply(scratch.mirror, start, steps, head=head, tip=tip))
    if isinstance(result, str):
        return result
    verb, onto = steps[0][0], quoting.quote(target)
    rest = f"--onto {onto} {after[:12]}" if after and verb == "rebase" else onto
    hint = (
        f"{'Run' if source.is_current else f'In {source.root} run'} `git {verb} {rest}`, resolve each file "
        f"and `git add` it.\nGo on with `GIT_EDITOR=true git {verb} --continue`."
    )
    if source.files.info(os.path.join(source.root, ".gitmodules")):
        hint += f" Afterwards run `{pointers.update_command(source)}`."
    raise Conflict(f"it conflicts with {target} in {comma_list(result, 10)}", hint, files=result)


def _apply(mirror: Mirror, start: str, steps: list[list[str]], *, head: str, tip: str) -> str | list[str]:
    """Runs these git commands from `start` in the mirror. Returns the new commit, or the files that conflict."""
    mirror.show(start)
    git = _with_committer(mirror.git, head)
    try:
        for step in steps:
            git.run(*step)
    except GitRefused:
        if not (paths := git.rows("diff", "-z", "--name-only", "--diff-filter=U", "--")):
            raise
        mirror.note_checkouts(tip, head, is_done=False)
        return paths
    mirror.note_checkouts(head, tip, new := git.commit("HEAD"), is_done=True)
    return new


def _with_committer(git: Git, head: str) -> Git:
    """A git that can commit. Where it knows no user, as in many containers, the committer of `head` stands in."""
    with suppress(GitRefused):
        git.run("var", "GIT_COMMITTER_IDENT")
        return git
    user = git.answer("log", "-1", "--no-show-signature", "--format=%cn%n%ce", head, "--")
    parts = dict(zip(("NAME", "EMAIL"), user.partition("\n")[::2], strict=True))
    return git.using({}, **{f"GIT_{role}_{part}": parts[part] for role in ("AUTHOR", "COMMITTER") for part in parts})
