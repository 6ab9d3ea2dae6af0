"""The permission hook: let a session enter, unasked, a worktree that fmlock has made for its project."""

import os

from fmlock.agents.base import text_in
from fmlock.agents.hooks import Reply
from fmlock.git.checkout import Checkout
from fmlock.hooks.call import Firing
from fmlock.install import survey
from fmlock.worktrees import origins
from fmlock.worktrees.tree import ProjectCheckout


def run(firing: Firing) -> Reply:
    system, home = firing.system, firing.origin
    if home is None or (checkout := Checkout.around(system.files, home.path)) is None:
        return Reply("outside a project")
    site = survey.site_of(system, firing.agent.session_directory(system, firing.payload) or home.path, None, user=False)
    if not (named := firing.agent.worktree_to_allow(site, survey.probe(system), firing.caller, firing.payload)):
        return Reply("left to the user")
    path = system.files.real_path(os.path.join(text_in(firing.payload, "cwd"), named))
    trees = (ProjectCheckout(home, checkout).at(each) for each in checkout.all_linked(system.files))
    if any(path in (each.root, each.home.path) and origins.is_ours(each) for each in trees):
        return Reply("a worktree of fmlock's", permits=True)
    return Reply("left to the user: no worktree of fmlock's")
