"""Gathers the data for `status --all`: every project and worktree of this user. It changes nothing."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from attrs import Factory, define, evolve, frozen

from fmlock import reports
from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.core.values import DEAD
from fmlock.errors import FmlockError
from fmlock.git.checkout import Checkout
from fmlock.home import Home, index
from fmlock.home.checkouts import has_worktrees
from fmlock.home.locate import locate
from fmlock.landing import scratch
from fmlock.sessions import assignees
from fmlock.system.machine import System
from fmlock.worktrees import origins, placing
from fmlock.worktrees.progress import BranchProgress, Upstream
from fmlock.worktrees.tree import LAND_LOCK, ProjectCheckout, landing_label

_THREADS = 8  # the threads mostly wait for git
_FOLDER_GONE = "its folder is gone; run `git worktree repair PATH` if it has moved, or else `git worktree prune`"


@frozen(slots=False)
class Assigned:
    """The session that asked for a worktree, and holds it only while it works there."""

    harness: str
    pid: int
    idle_seconds: float  # since it asked, or the worktree was last held


@define
class CheckoutRow:
    """One checkout's lock state and outstanding work."""

    path: str
    state_dir: str = ""
    checkout: str = ""  # the top of git's working tree; empty outside git
    is_main: bool = True
    branch: str = ""
    operation: str = ""  # a git command that was left unfinished
    target: str = ""
    state: reports.LockState = "free"
    owner: reports.OwnerReport | None = None  # None if the owner is dead
    assignee: Assigned | None = None
    mine: bool = False
    readers: int = 0
    queue: list[reports.QueueRow] = Factory(list)
    tasks_in_flight: int = 0
    wakes_waiting: int = 0
    unsaved: list[str] = Factory(list)
    unlanded: int | None = None  # commits; None without a target
    unlanded_files: list[str] = Factory(list)
    landing: Literal["", "waiting", "running"] = ""
    problem: str = ""


@frozen(slots=False)
class Overlap:
    """A file with uncommitted or unlanded changes in more than one checkout."""

    file: str
    paths: list[str]  # of the checkouts that are changing it


@frozen(slots=False)
class ProjectRow:
    """One project, with all of its checkouts."""

    path: str
    worktrees: list[CheckoutRow]  # the main checkout first
    overlaps: list[Overlap]


@frozen(slots=False)
class Overview:
    """The result of `status --all`."""

    projects: list[ProjectRow]


@define
class _Repository:
    """Facts that a repository's checkouts share, kept here so that each is looked up once."""

    landings: list[str] = Factory(list)  # the command of each landing in the queue; the first is running
    missing: list[CheckoutRow] = Factory(list)
    tips: dict[str, str] = Factory(dict)
    upstreams: dict[str, Upstream | None] = Factory(dict)
    assigned: dict[str, assignees.Assignee] = Factory(dict)  # by the checkout's root


@frozen(slots=False)
class _Member:
    """A checkout to report on, with the path of the project that it is listed under."""

    project: str
    home: Home
    tree: ProjectCheckout | None = None
    repository: _Repository = Factory(_Repository)


def look(system: System, caller: Caller, places: Mapping[str, str]) -> Overview:
    """Report on every project in the user's index, and on their worktrees.

    The project that `places` or the working directory leads to is included even if the index lacks it.
    """
    system = index.SystemWithCachedIndex(system)
    homes = [each.home(system) for each in sorted(system.entries.values(), key=lambda each: each.state)]
    with suppress(FmlockError):
        homes.append(locate(system, places))
    members: dict[str, _Member] = {}
    for home in (each for each in homes if not scratch.is_in_scratch(system, system.files.real_path(each.path))):
        if system.files.real_path(home.state.root) not in members:
            members |= {system.files.real_path(each.home.state.root): each for each in _members(home)}
    found, missing = defaultdict(list), dict[str, list[CheckoutRow]]()
    with ThreadPoolExecutor(_THREADS) as pool:
        looked = pool.map(lambda each: _checkout_row(each, caller), members.values())
        for member, row in zip(members.values(), looked, strict=True):
            found[member.project].append(row)
            missing[member.project] = missing.get(member.project) or member.repository.missing
    return Overview([ProjectRow(path, found[path] + missing[path], _overlaps(found[path])) for path in sorted(found)])


def _members(home: Home) -> list[_Member]:
    """Every existing checkout of the project that `home` belongs to, or only `home` if no others can be listed."""
    files, path, tree = home.files, home.files.real_path(home.path), None
    with suppress(FmlockError):
        files.info(os.path.join(path, ".git"))  # raises if unreadable, so that no outer checkout is mistaken for it
        tree = ProjectCheckout(home, checkout) if (checkout := Checkout.around(files, path)) else None
        every = tree.every() if tree and has_worktrees(home) else []
        if tree and (trees := [each for each in every if files.kind(each.home.path)]):
            shared = _Repository()
            with suppress(FmlockError):
                shared.missing = list(_missing_worktrees(tree))
                shared.landings = [each.command for each in tree.queue(LAND_LOCK).living()]
                shared.assigned = {
                    each.root: found for each in trees if (found := assignees.living(each.home, each.checkout))
                }
            return [_Member(trees[0].home.path, each.home, each, shared) for each in trees]
    return [_Member(path, home, tree)]


def _missing_worktrees(tree: ProjectCheckout) -> Iterator[CheckoutRow]:
    """A row for each worktree that git has on record but whose folder is gone or unreadable."""
    for checkout in placing.on_record(tree):
        row = CheckoutRow(checkout.root, checkout=checkout.root, is_main=False, state="no home", problem=_FOLDER_GONE)
        try:
            if tree.files.info(os.path.join(checkout.root, ".git"), follow=True):
                continue
        except FmlockError as error:
            row.state, row.problem = "unreadable", error.fact
        yield evolve(row, branch=placing.of_record(tree, checkout).git.branch())


def _checkout_row(member: _Member, caller: Caller) -> CheckoutRow:
    """Build one checkout's row.

    Errors go into its `problem` and are never raised, so trouble with one checkout hides no other, and trouble with its
    lock does not hide its work.
    """
    home = member.home
    row = CheckoutRow(home.path, home.state.root)
    try:
        status = reports.status(home, caller)
        row.state, row.mine, row.problem, row.queue = status.state, status.mine, status.problem, status.queue
        row.owner = status.owner if status.owner and status.owner.liveness != DEAD else None
        row.tasks_in_flight, row.wakes_waiting = status.tasks_in_flight, status.wakes_waiting
        row.readers = _count_readers(member)
    except FmlockError as error:
        row.problem = row.problem or error.fact
    try:
        if member.tree:
            _add_work(row, member.tree, member.repository)
    except FmlockError as error:
        row.problem = row.problem or error.fact
    return row


def _count_readers(member: _Member) -> int:
    """Count the checkout's read-only sessions, except those that started here but have a worktree assigned."""
    apart = {(each.life.pid, each.session) for each in member.repository.assigned.values()}
    rows = (each for each in reports.sessions(member.home) if each.role == "reader")
    return sum(not (each.ended or each.outsider or apart & {(each.pid, ""), (each.pid, each.session)}) for each in rows)


def _add_work(row: CheckoutRow, tree: ProjectCheckout, repository: _Repository) -> None:
    """Fill in the row's branch, assignee, landing state, and uncommitted and unlanded changes."""
    checkout = tree.checkout
    row.checkout, row.is_main, row.branch = checkout.root, not checkout.is_linked, tree.git.branch()
    if assignee := repository.assigned.get(tree.root):
        stamps = filter(None, map(tree.files.info, (tree.state.assignee, tree.home.state.journal)))
        idle = tree.system.now() - max((each.modified for each in stamps), default=0.0)
        row.assignee = Assigned(one_line(assignee.harness), assignee.life.pid, round(max(0.0, idle), 1))
    row.operation = tree.git.operation(tree.files)
    if row.operation == "rebase":  # which detaches the head until it ends
        row.branch = tree.git.suspended_branch(tree.files)
    if (command := landing_label(row.branch)) in repository.landings:
        row.landing = "waiting" if repository.landings.index(command) else "running"
    row.unsaved, row.target = tree.unsaved(), origins.target_of(tree, row.branch)
    if not row.target:
        return
    if not (tip := repository.tips.get(row.target) or tree.git.tip(row.target)):
        row.problem = row.problem or f"its target, {row.target}, is gone; `fmlock land --onto` names another"
        return
    if row.target not in repository.upstreams:
        repository.tips[row.target], repository.upstreams[row.target] = tip, Upstream.of(tree, row.target)
    if not (head := tree.git.commit(f"refs/heads/{row.branch}" if row.branch else "HEAD")):
        return
    remainder = BranchProgress(tree, row.branch, head).overall(tip, repository.upstreams[row.target])
    row.unlanded = len(remainder.commits)
    if remainder.commits:
        span = f"{remainder.after or remainder.tip}...{head}"
        row.unlanded_files = tree.git.rows("diff", "-z", "--name-only", "--no-renames", span, "--")


def _overlaps(rows: list[CheckoutRow]) -> list[Overlap]:
    """The files that more than one of these checkouts is changing."""
    changing = defaultdict(list)
    # Two homes can share a folder, with separate state directories.
    for row in {each.path: each for each in rows}.values():
        for file in {*row.unsaved, *row.unlanded_files}:
            changing[file].append(row.path)
    return [Overlap(file, paths) for file, paths in sorted(changing.items()) if len(paths) > 1]
