"""`fmlock worktree`: a branch and a worktree that is ready to work in."""

import os
from collections.abc import Sequence
from itertools import count

import attrs

from fmlock.core.codec import short_hash
from fmlock.core.identity import Caller
from fmlock.core.text import one_line, some
from fmlock.errors import FmlockError, Misuse
from fmlock.exec.named import DEFAULT_WAIT_SECONDS, holding
from fmlock.home import OWN_STATE
from fmlock.lock.refusals import describe_owner
from fmlock.system import quoting
from fmlock.system.git import Checkout, GitRefused, lineage, reflog
from fmlock.worktrees import assignees, commands, including, origins, owners, placing
from fmlock.worktrees.commands import Voice
from fmlock.worktrees.origins import Origin
from fmlock.worktrees.tree import STAGE, Stopped, Tree, folder_name


@attrs.define
class Worktree:
    path: str
    branch: str
    project: str  # the project's folder in it
    target: str  # where it lands; empty if that is not known
    created: bool
    ready: bool = True
    copied: list[str] = attrs.Factory(list)
    owner: str = ""  # another session that has it
    warnings: list[str] = attrs.Factory(list)


def make(
    here: Tree, caller: Caller, name: str | None, *, start: str | None, also: Sequence[str], voice: Voice
) -> Worktree:
    """`also` are ignored files to copy beside those of `.worktreeinclude`."""
    if name is None and start is None and _is_apart(here, caller):
        return _finish(here, here, caller, created=False, also=also, voice=voice)
    wanted = _own_name(caller) if name is None else _checked(here, name)
    if not (found := wanted and _existing(here, wanted)):
        words = ["worktree", *[wanted] * bool(wanted), *(["--from", start] if start else [])]
        _spare_the_owners(here, caller, wanted)
        nearest = next(filter(here.files.kind, lineage(here.folder)))
        here.require_writable(caller, [here.checkout.common_dir, nearest], *words)
    # One that is not ready may be another command's, which has yet to note where it came from.
    if not found or (not origins.read(found).ready_at and here.files.is_writable(here.checkout.common_dir)):
        with holding(here.queue(placing.LOCK), "fmlock worktree", wait=DEFAULT_WAIT_SECONDS, tell=lambda _: None):
            wanted = wanted or next(each for number in count(1) if _is_free(here, each := f"work-{number}"))
            is_new_branch = not here.tip(wanted)
            if not (found := _existing(here, wanted)):
                added = _add(here, wanted, start)
    made = _finish(here, found or added, caller, created=not found, also=also, voice=voice)
    if start and (found or not is_new_branch) and start != made.target:
        made.warnings.append(f"It was there already, so it does not start from {one_line(start)}.")
    elif not (start or found) and is_new_branch and (remote := _namesake(here, wanted)):
        made.warnings.append(f"It is a new branch, without the work of {remote}: `git merge {remote}` there gets that.")
    return made


def _spare_the_owners(here: Tree, caller: Caller, name: str) -> None:
    """A branch is in one checkout at a time, so the owner of the main one could not go back to it."""
    main = here.main
    if not (caller.harness and name and here.tip(name) and owners.is_anothers(main.home, caller)):
        return
    log = reflog(here.files, os.path.join(main.checkout.git_dir, "logs", "HEAD"))
    if any(message.startswith(f"checkout: moving from {name} to ") for _, message in log):
        hint = f"Start one of your own from it: {here.fmlock} worktree --from {quoting.quote(name)}"
        raise Stopped(f"{name} is a branch of the main checkout, which another session owns", hint)


def _is_apart(here: Tree, caller: Caller) -> bool:
    """In a bare repository the trunk's checkout is linked too, but lands nowhere."""
    return here.checkout.is_linked and bool(origins.target_of(here)) and not owners.is_anothers(here.home, caller)


def _namesake(here: Tree, name: str) -> str:
    remote = here.git("for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/remotes/*/{name}")
    return remote and quoting.quote(remote)


def _own_name(caller: Caller) -> str:
    """The same each time that a session asks. A person gets a new one."""
    key = caller.session or (caller.life.key if caller.life else "")
    return f"{caller.harness}-{short_hash(key)[:6]}" if caller.harness and key else ""


def _checked(here: Tree, name: str) -> str:
    is_reserved = name[:1] in "-@" or name == "HEAD" or folder_name(name) == STAGE
    is_usable = name.isprintable() and not is_reserved and len(name.encode()) <= 200
    ref = f"refs/heads/{name}"
    if not is_usable or here.git("check-ref-format", "--normalize", ref, may_say_no=True) != ref:
        raise Misuse(f"{one_line(name)!r} is no name for a branch", "Use one such as `search` or `fix/login`.")
    return name


def _path(here: Tree, name: str) -> str:
    return os.path.join(here.folder, folder_name(name))


def _is_free(here: Tree, name: str) -> bool:
    return not (here.files.info(_path(here, name)) or here.tip(name) or here.named(name) or _clash(here, name))


def _clash(here: Tree, name: str) -> str:
    """Git cannot have both `fix` and `fix/login`."""
    branches = here.git("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{name.partition('/')[0]}")
    return next((each for each in branches.split() if each.startswith(f"{name}/") or name.startswith(f"{each}/")), "")


def _existing(here: Tree, name: str) -> Tree | None:
    found = here.named(name)
    if found and not found.checkout.is_linked:
        raise Misuse(
            f"{name} is the branch of the main checkout, {found.root}", "Give the new worktree a name of its own."
        )
    return found if found and not placing.is_half_made(found.checkout.git_dir) else None


def _add(here: Tree, name: str, start: str | None) -> Tree:
    files, path, tip = here.files, _path(here, name), here.tip(name)
    record = os.path.join(here.checkout.common_dir, "worktrees", os.path.basename(path))
    # A git that outlived its fmlock may still be at it.
    here.system.wait_until(lambda: not placing.is_half_made(record), 5.0, 0.05)
    is_abandoned = placing.is_half_made(record) and not files.kind(os.path.join(path, OWN_STATE))
    if is_abandoned and (root := placing.root_on_record(here, record)) in ("", path):
        placing.discard(*filter(None, [root, record]))
    if found := _existing(here, name):
        return found
    if other := _clash(here, name):
        raise Misuse(f"git cannot have a branch {name} beside the branch {other}", "Choose another name.")
    if files.info(path) and not (os.path.isdir(path) and not files.names(path)):
        hint = "Choose another name, or move that away."
        if files.info(os.path.join(path, ".git")) and not Checkout.around(files, path):
            hint = f"If the repository was moved, run: git worktree repair {quoting.quote(path)}"
        raise Stopped(f"{path} is in the way", hint)
    has_start = bool(start and here.tip(start))
    if start and not (has_start or here.commit(start)):
        raise Misuse(f"there is no branch or commit {one_line(start)!r} to start from")
    # By name, so that the branch's reflog says where it came from even if we are killed.
    origin = (f"refs/heads/{start}" if has_start else start) or (here.branch and f"refs/heads/{here.branch}") or "HEAD"
    if not (commit := tip or here.commit(origin)):
        raise Stopped(f"{here.root} has no commit to start from", "Make the first commit, and run this again.")
    placing.hide(here, path)
    _forget_deleted(here, name, path)
    arguments = ["--", path, name] if tip else ["--no-track", "-b", name, "--", path, origin]
    try:
        here.checkout.git_to_its_end(here.environ, "worktree", "add", "-q", *arguments)
    except GitRefused as error:
        hint = f"Put the cause right, then finish it: {_again(here, name, start)}"
        raise GitRefused(f"`git worktree add` or its post-checkout hook failed: {error.fact}", hint) from None
    checkout = Checkout.around(files, path)
    assert checkout
    added = here.at(checkout)
    target = start if has_start else "" if start or tip else here.branch
    target = target if target and target != name else origins.target_of(added)
    origins.write(added, Origin(target=target, start="" if tip else commit))
    return added


def _forget_deleted(here: Tree, name: str, path: str) -> None:
    for gone in (each for each in placing.vanished(here) if each.root == path or each.branch(here.files) == name):
        # The record of a detached head may be all that holds its commits.
        if not gone.branch(here.files) or here.files.kind(os.path.join(gone.git_dir, "locked")):
            fact = f"{gone.root} is gone, but git has it on record as locked or with a detached head"
            prune = quoting.join(["worktree", "--prune", os.path.basename(gone.root), "--home", here.home.path])
            raise Stopped(fact, f"Choose another name, or first run: {here.fmlock} {prune}")
        placing.forget(here, gone.root)


def _finish(here: Tree, tree: Tree, caller: Caller, *, created: bool, also: Sequence[str], voice: Voice) -> Worktree:
    made = Worktree(tree.root, tree.branch, tree.home.path, origins.target_of(tree), created)
    if view := owners.is_anothers(tree.home, caller):
        made.owner = describe_owner(tree.home, view)
    elif other := assignees.assign(tree, caller):
        made.warnings.append(f"{other} asked for it earlier and is still open. Another name gives one of your own.")
    origin, may_write = origins.read(tree), not made.owner and tree.files.is_writable(tree.checkout.git_dir)
    if not (origin.ready_at or origin.start or tree.root == _path(here, tree.branch)):
        return made  # another tool's
    if not may_write:
        who = "Its owner" if made.owner else "The user"
        made.ready = bool(origin.ready_at)
        made.warnings += [] if made.ready else [f"Its set-up is not complete. {who} can finish it: {_again(tree)}"]
        return made
    with holding(commands.setups(tree), "fmlock worktree", wait=DEFAULT_WAIT_SECONDS, tell=voice.tell):
        if origins.read(tree).ready_at:  # an agent may have been set up since
            made.copied = including.copy([here, here.main], tree, also, listed=False)[0]
            return made
        try:
            _prepare(here, tree, made, also=also, voice=voice)
        except FmlockError as error:
            hint = f"{error.hint} The worktree is at {tree.root}. Put the cause right, then finish it: {_again(tree)}"
            raise Stopped(error.fact, hint.strip(), output=getattr(error, "output", "")) from None
    return made


def _again(tree: Tree, name: str = "", start: str | None = None) -> str:
    """Runs wherever the user's shell is."""
    words = [name or tree.branch or os.path.basename(tree.root), *(["--from", start] if start else [])]
    return (
        f"{tree.fmlock} {quoting.join(['worktree', *words, '--home', tree.home.path if name else tree.main.home.path])}"
    )


def _prepare(here: Tree, tree: Tree, made: Worktree, *, also: Sequence[str], voice: Voice) -> None:
    tree.files.make_directory(tree.home.path)  # the project's folder may have no tracked file
    made.copied, visible = including.copy([here, here.main], tree, also)
    made.warnings += [f"Not copied, since this branch does not ignore them: {some(visible)}."] * bool(visible)
    made.warnings += [f"Settings: {problem}" for problem in tree.home.settings.problems[:3]]
    if setup := tree.home.settings.worktree_setup:
        before = tree.unsaved()
        try:
            commands.require_approved(tree, tree.home, "the set-up command")
        except Stopped as error:
            made.ready = False
            made.warnings.append(f"Not set up: {error}\nThen finish it: {_again(tree)}")
            return
        commands.run(setup, tree, purpose="the set-up", behalf=tree, seconds=commands.SETUP_SECONDS, voice=voice)
        if left := [path for path in tree.unsaved() if path not in before]:
            made.warnings.append(f"The set-up left changes that git does not ignore: {some(left)}.")
    elif tree.home.settings.problems:  # they may be why there is no set-up
        made.ready = False
        made.warnings.append(f"Correct that, then finish it: {_again(tree)}")
        return
    elif tree.files.kind(os.path.join(tree.root, ".gitmodules")):
        made.warnings.append("Its submodules are empty: `git submodule update --init --recursive` there fills them.")
    origins.write(tree, origins.read(tree).replace(ready_at=tree.system.now()))
