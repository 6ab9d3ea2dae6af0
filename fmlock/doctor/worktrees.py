"""Whether the project's worktrees are out of the main checkout's way, in working order, and open to the agents."""

import os
from collections.abc import Iterator

from fmlock.agents import by_name
from fmlock.core.findings import PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.git import stranded
from fmlock.home import Home
from fmlock.home.checkouts import has_worktrees
from fmlock.install import granting, survey
from fmlock.install.plan import Plan
from fmlock.system import quoting
from fmlock.worktrees import location, relocating
from fmlock.worktrees.tree import ProjectCheckout


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check for worktrees broken by a move or nested in the main checkout, and for missing agent permissions."""
    if not (has_worktrees(home) and (checkout := survey.checkout_of(home.system, home.path))):
        return
    main = ProjectCheckout(home, checkout).main
    init = f"{main.fmlock} init {quoting.quote(main.home.path)}"
    for each in stranded.find_all(home.files, main.checkout, location.SUFFIX):
        fact = f"git does not work in {each.checkout.root} since the project was moved"
        yield Finding(PROBLEM, "worktrees", fact, f"Unless this is a copy of the project, run `{init}`.")
    for tree in relocating.nested(main):
        fact = f"{tree.root} is inside the main checkout, where test runners, formatters and packagers find it"
        words = ["worktree", "--move", tree.git.branch() or os.path.basename(tree.root), "--home", main.home.path]
        yield Finding(WARNING, "worktrees", fact, f"Run `{main.fmlock} {quoting.join(words)}`.")
    given = granting.accepted_grants(main)
    for folder in dict.fromkeys(each.value for each in given if location.is_chosen_by_us(each.value)):
        if not os.path.isdir(folder):
            yield Finding(PROBLEM, "worktrees", f"{folder} is gone, which stops or hampers agents", f"Run `{init}`.")
    agents = {by_name(each.agent) for each in given}
    if len(main.every()) > 1:
        agents |= set(Plan(home.system, main.home.path, user=False).agents)
    for harness, lacking in granting.missing_grants(main, sorted(agents, key=lambda each: each.name)).items():
        yield from lacking.findings
        if lacking.grants:
            fact = "its permissions for the worktrees are missing or out of date"
            yield Finding(WARNING, harness.title, fact, f"Run `{init} --agent {harness.name}`.")
