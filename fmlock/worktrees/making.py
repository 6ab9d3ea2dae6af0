"""`fmlock worktree`: a branch and a worktree that is ready to work in."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import count

from fmlock.core import text
from fmlock.core.codec import short_hash
from fmlock.core.identity import Caller
from fmlock.core.text import comma_list, one_line
from fmlock.errors import GitRefused, Misuse
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.git import stranded
from fmlock.git.repository import switch_in
from fmlock.system import quoting
from fmlock.system.files import lineage
from fmlock.worktrees import commands, commit_hooks, leftovers, origins, owners, placing
from fmlock.worktrees.commands import ProgressOutput
from fmlock.worktrees.origins import Origin
from fmlock.worktrees.progress import Upstream
from fmlock.worktrees.readying import Worktree, again, finish
from fmlock.worktrees.tree import ProjectCheckout, Stopped, folder_name


def make(
    here: ProjectCheckout,
    caller: Caller,
    name: str | None,
    *,
    start: str | None,
    also: Sequence[str],
    reporter: ProgressOutput,
) -> Worktree:
    """Makes or finds the worktree of branch `name`, and makes it ready.

    `also` are ignored files to copy beside those of `.worktreeinclude`.
    """
    if name is None and start is None and _is_own_worktree(here, caller):
        return finish(here, here, caller, created=False, also=also, reporter=reporter)
    wanted = _default_name(caller) if name is None else _valid_name(here, name)
    if placing.half_made(here) and here.files.is_writable(here.checkout.common_dir):
        with _holding_worktree_lock(here):
            placing.clear_half_made(here)
    if not (found := wanted and _existing(here, wanted)):
        words = ["worktree", *([wanted] if wanted else []), *(["--from", start] if start else [])]
        _require_not_owners_branch(here, caller, wanted)
        nearest = next(filter(here.files.kind, lineage(here.folder)))
        here.require_writable(caller, [here.checkout.common_dir, nearest], *words)
        with _holding_worktree_lock(here):
            wanted = wanted or next(each for number in count(1) if _is_free(here, each := f"work-{number}"))
            is_new_branch = not here.git.tip(wanted)
            if not (found := _existing(here, wanted)):
                added = _add(here, wanted, start)
    made = finish(here, found or added, caller, created=not found, also=also, reporter=reporter)
    if start and (found or not is_new_branch) and start != made.target:
        made.warnings.append(f"It was there already, so it does not start from {one_line(start)}.")
    elif not (start or found) and is_new_branch and (remote := _remote_branch_named(here, wanted)):
        made.warnings.append(f"It is a new branch, without the work of {remote}: `git merge {remote}` there gets that.")
    if not found and os.path.ismount(top := here.main.root) and not here.main.home.settings.worktree_folder:
        made.warnings.append(f"It is outside the mount {top}. In a container, commit before that is removed.")
    if not found and is_new_branch:
        made.warnings += _stale_base(here, made)
    return made


def _stale_base(here: ProjectCheckout, made: Worktree) -> list[str]:
    """A warning if the new worktree lacks commits that have been fetched for the branch it starts from."""
    upstream = Upstream.of(here, made.target) if made.target else None
    if not (upstream and (lacking := here.git.commits(upstream.tip, f"^refs/heads/{made.branch}"))):
        return []
    target, name = quoting.quote(made.target), quoting.quote(upstream.name)
    if places := here.using(made.target):
        is_ahead = not here.git.contains(upstream.tip, f"refs/heads/{made.target}")
        update = f"git -C {quoting.quote(places[0].root)} {'rebase' if is_ahead else 'merge --ff-only'} {name}"
    else:
        update = f"git fetch . {quoting.quote(f'{upstream.name}:{made.target}')}"
    fact = f"{made.target} is {text.count(len(lacking), 'commit')} behind {upstream.name}, and so is this worktree"
    return [f"{fact}. To catch up, the user or {made.target}'s owner runs `{update}`; then `git rebase {target}` here."]


def _holding_worktree_lock(here: ProjectCheckout) -> AbstractContextManager[None]:
    """Holds the lock under which worktrees are made and removed."""
    return holding(here.queue(placing.LOCK), "fmlock worktree", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None)


def _require_not_owners_branch(here: ProjectCheckout, caller: Caller, name: str) -> None:
    """Raises Stopped if an agent asks for a branch that the main checkout has used, while another session owns that.

    A branch is in one checkout at a time, so the owner could not go back to it.
    """
    main = here.main
    if not (caller.harness and name and here.git.tip(name) and owners.is_anothers(main.home, caller)):
        return
    if any(switch_in(each)[0] == name for each in main.git.reflog("HEAD")):
        hint = f"Start one of your own from it: {here.fmlock} worktree --from {quoting.quote(name)}"
        raise Stopped(f"{name} is a branch of the main checkout, which another session owns", hint)


def _is_own_worktree(here: ProjectCheckout, caller: Caller) -> bool:
    """Is `here` already a worktree that the caller can work in and land from?

    In a bare repository the trunk's checkout is linked too, but lands nowhere.
    """
    if not here.checkout.is_linked or owners.is_anothers(here.home, caller):
        return False
    return bool(origins.target_of(here, here.git.branch()))


def _remote_branch_named(here: ProjectCheckout, name: str) -> str:
    """A remote branch with this name, quoted for a shell. Empty if there is none."""
    remote = here.git.answer("for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/remotes/*/{name}")
    return remote and quoting.quote(remote)


def _default_name(caller: Caller) -> str:
    """The default branch name for an agent's session, the same each time. Empty for a person, who gets a new name."""
    key = caller.session or (caller.life.key if caller.life else "")
    return f"{caller.harness}-{short_hash(key)[:6]}" if caller.harness and key else ""


def _valid_name(here: ProjectCheckout, name: str) -> str:
    """Returns `name`, or raises Misuse if it cannot be a branch's name."""
    is_reserved = name[:1] in "-@" or name == "HEAD"
    is_usable = name.isprintable() and not is_reserved and len(name.encode()) <= 200
    ref = f"refs/heads/{name}"
    if not is_usable or here.git.answer("check-ref-format", "--normalize", ref, may_say_no=True) != ref:
        raise Misuse(f"{one_line(name)!r} is no name for a branch", "Use one such as `search` or `fix/login`.")
    return name


def _path(here: ProjectCheckout, name: str) -> str:
    return os.path.join(here.folder, folder_name(name))


def _is_free(here: ProjectCheckout, name: str) -> bool:
    """Does no folder, branch or worktree stand in the way of this name?"""
    return not (here.files.info(_path(here, name)) or here.git.tip(name) or here.named(name) or _clash(here, name))


def _clash(here: ProjectCheckout, name: str) -> str:
    """A branch that rules this name out, if any: git cannot have both `fix` and `fix/login`."""
    branches = here.git.branches()
    return next((each for each in branches if each.startswith(f"{name}/") or name.startswith(f"{each}/")), "")


def _existing(here: ProjectCheckout, name: str) -> ProjectCheckout | None:
    """The worktree that already has this name, unless it is half made. Raises if it cannot be used."""
    found = here.named(name)
    if not found or found.checkout in placing.half_made(here):
        return None
    if not found.checkout.is_linked:
        raise Misuse(
            f"{name} is the branch of the main checkout, {found.root}", "Give the new worktree a name of its own."
        )
    if name != (branch := found.git.branch()) and name == folder_name(branch):
        return None  # `fix/login` has the folder that `fix-login` would get, and is another's
    if not found.files.kind(os.path.join(found.checkout.git_dir, "index")):
        raise Stopped(f"{found.root} is a worktree that was made without its files", "Choose another name.")
    return found


def _free_path(here: ProjectCheckout, name: str) -> str:
    """The folder for a new worktree: the usual one, with a number if another branch's worktree has that."""
    usual = _path(here, name)
    taken = {each.root for each in here.every()}
    return next(path for number in count(1) if (path := f"{usual}-{number}" if number > 1 else usual) not in taken)


def _add(here: ProjectCheckout, name: str, start: str | None) -> ProjectCheckout:
    """Adds a worktree for branch `name`, making the branch if need be, and runs git's post-checkout hook."""
    git, files, path, tip = here.git, here.files, _free_path(here, name), here.git.tip(name)
    if other := _clash(here, name):
        raise Misuse(f"git cannot have a branch {name} beside the branch {other}", "Choose another name.")
    if files.info(path) and not (os.path.isdir(path) and not files.names(path)):
        hint = "Choose another name, or move that away."
        if stranded.around(files, path):
            hint = f"Its repository has been moved: run `{here.fmlock} init` where that is now. Or choose another name."
        raise Stopped(f"{path} is in the way", hint)
    has_start, current = bool(start and git.tip(start)), git.branch()
    if start and not (has_start or git.commit(start)):
        raise Misuse(f"there is no branch or commit {one_line(start)!r} to start from")
    # By name, so that the branch's reflog says where it came from.
    source = (f"refs/heads/{start}" if has_start else start) or (current and f"refs/heads/{current}") or "HEAD"
    if not (commit := tip or git.commit(source)):
        raise Stopped(f"{here.root} has no commit to start from", "Make the first commit, and run this again.")
    _forget_deleted(here, name, path)
    target = (start or "") if has_start else "" if start or tip else current
    origin = Origin(target="" if target == name else target, start="" if tip else commit, branch=name)
    try:
        added = placing.add(here, path, origin, "" if tip else source)
    except GitRefused as error:
        hint = f"Nothing was left of it. Put the cause right, then run: {again(here, name, start)}"
        raise GitRefused(f"git could not check {name} out: {error.fact}", hint) from None
    if tip and origin.target:  # the user has named it
        origins.note_target(added, name, origin.target)
    with commands.readying(added, lambda _: None):
        commit_hooks.provide(added)  # its warnings come with the set-up
    try:
        added.git.run_uninterruptibly(
            "hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(commit), commit, "1"
        )
    except GitRefused as error:
        hint = f"Put the cause right, then finish it: {again(here, name, start)}"
        raise GitRefused(f"git's post-checkout hook failed: {error.fact}", hint) from None
    return added


def _forget_deleted(here: ProjectCheckout, name: str, path: str) -> None:
    """Removes git's records of deleted worktrees with this branch or path. Raises Stopped if one may hold work."""
    for gone in placing.vanished(here):
        branch = placing.of_record(here, gone).git.branch()
        if gone.root != path and branch != name:
            continue
        # The record of a detached head may be all that holds its commits.
        if not branch or placing.is_locked(here, gone):
            fact = f"{gone.root} is gone, but git has it on record as locked or with a detached head"
            prune = quoting.join(["worktree", "--prune", os.path.basename(gone.root), "--home", here.home.path])
            raise Stopped(fact, f"Choose another name, or first run: {here.fmlock} {prune}")
        if not placing.is_being_removed(here, gone) and (left := leftovers.in_submodule_repositories(here, gone)):
            hint = "If it was moved, run `git worktree repair` in it. Or choose another name."
            raise Stopped(f"{gone.root} is gone, but git's record of it still holds {comma_list(left)}", hint)
        placing.forget(here, gone)
