"""Which permissions an agent still lacks to work in a project's worktrees, planned as additions."""

import os
from collections.abc import Iterable
from functools import partial

from attrs import define, field

from fmlock.agents.base import Harness
from fmlock.agents.setup import TEAM_MARK, Grant, Site, lookup
from fmlock.core.findings import WARNING, Finding
from fmlock.errors import StateError
from fmlock.home.locate import is_within
from fmlock.install import survey
from fmlock.install.additions import Addition, Additions
from fmlock.install.changes import FileChanges, Unusable
from fmlock.system.user_folders import profile_folder
from fmlock.worktrees import location
from fmlock.worktrees.tree import ProjectCheckout

# Several agents ignore a granted folder that is missing, and Gemini CLI does not start. So it must not look disposable.
_NOTE = "README.txt"
_NOTE_TEXT = (
    "`fmlock worktree` puts worktrees here. Agents are granted this folder, so keep it even while it is empty.\n"
)


@define
class MissingGrants:
    """The grants that one agent lacks."""

    grants: list[Grant] = field(factory=list)  # the grants that were planned
    findings: list[Finding] = field(factory=list)  # about the grants that cannot be given


def folders_of(tree: ProjectCheckout) -> list[str]:
    """The folders to grant: where the project's worktrees go, and where they went before it was renamed.

    Folders inside the main checkout are left out.
    """
    main, *linked = tree.every()
    earlier = filter(location.is_chosen_by_us, (os.path.dirname(each.root) for each in linked))
    found = [each for each in dict.fromkeys([tree.folder, *earlier]) if not is_within(each, main.root)]
    return [each for each in found if not _is_too_wide(main, each)]


def _is_too_wide(main: ProjectCheckout, folder: str) -> bool:
    """Does this folder hold the user's home folder, or the project and so perhaps other projects?

    The folder of a hidden bare repository counts as the project's own.
    """
    git_dir = main.checkout.common_dir
    is_hub = folder == git_dir or (folder == os.path.dirname(git_dir) and os.path.basename(git_dir).startswith("."))
    user = main.files.real_path(profile_folder(main.environ))
    return is_within(user, folder) or (is_within(main.root, folder) and not is_hub)


class Granting:
    """Plans the grants that agents need to work in one project's worktrees."""

    def __init__(self, tree: ProjectCheckout, site: Site, additions: Additions, changes: FileChanges) -> None:
        self._system, self._site, self._additions, self._changes = tree.system, site, additions, changes
        self.folders, self._probe = folders_of(tree), survey.probe(tree.system)
        self.missing = not all(map(os.path.isdir, self.folders))

    def plan(self, agents: Iterable[Harness]) -> dict[Harness, MissingGrants]:
        """Plan each agent's missing grants, withdraw outdated ones, and return what each agent lacked."""
        notes = [os.path.join(each, _NOTE) for each in self.folders]
        self._additions.withdraw(lambda each: each.value == _NOTE_TEXT and self._additions.path_of(each) not in notes)
        return {harness: self._for_agent(harness) for harness in agents}

    def _for_agent(self, harness: Harness) -> MissingGrants:
        additions, lacking = self._additions, MissingGrants()
        grants = harness.grants(self._site, self.folders, self._probe)
        wanted = {each: grant for grant in grants for each in self._additions_for(harness, grant, lacking)}
        if self.folders and grants:
            for folder in self.folders:
                self._provide_folder(folder)
        changed, failed = set[Grant](), set[Grant]()
        try:
            stale = additions.withdraw(lambda each: each.agent == harness.name and each not in wanted)
        except (Unusable, StateError) as error:
            return MissingGrants([], [Finding(WARNING, harness.title, error.fact, "Correct it, and run this again.")])
        for addition, grant in wanted.items():
            try:
                is_stale = any((each.file, each.keys) == (addition.file, addition.keys) for each in stale)
                if additions.add(addition) or is_stale:
                    changed.add(grant)
            except (Unusable, StateError) as error:
                if grant not in failed:
                    lacking.findings.append(_not_granted(harness, grant, error.fact))
                failed.add(grant)
        if self.missing:
            changed.update(wanted.values())
        lacking.grants = [each for each in grants if each in changed - failed]
        return lacking

    def _additions_for(self, harness: Harness, grant: Grant, lacking: MissingGrants) -> list[Addition]:
        """The additions that make up a grant. If it cannot be given, none, and a finding in `lacking` if needed."""
        own = lookup(self._probe.settings(grant.file), *grant.keys) if grant.keys else None
        is_shared = self._site.is_tracked(grant.file) or TEAM_MARK in survey.text_of(self._system, grant.file)
        if grant.obstacle or is_shared:
            reason = grant.obstacle or f"{grant.file} is shared, and so gets no path of this machine"
            is_there = not grant.obstacle and isinstance(own, list) and all(each in own for each in grant.values)
            if not is_there:
                lacking.findings.append(_not_granted(harness, grant, reason))
            return []
        part = partial(
            Addition,
            harness.name,
            self._additions.name_of(grant.file),
            grant.keys,
            comments=grant.comments,
            is_member=grant.is_member,
        )
        # If the user has a list in this file, it already overrides their other list, so carry no items over.
        is_ours = own is None or (
            isinstance(own, list) and own and all(part(each) in self._additions.earlier for each in own)
        )
        return [part(each) for each in (*(grant.carried if is_ours else ()), *grant.values)]

    def _provide_folder(self, folder: str) -> None:
        """Plan to create a granted folder, with a note in it if fmlock chose the folder."""
        if location.is_chosen_by_us(folder):
            self._additions.add(Addition("", os.path.join(folder, _NOTE), (), _NOTE_TEXT))
        else:
            self._changes.preparations.append(lambda files: files.make_directory(folder))


def missing_grants(tree: ProjectCheckout, agents: Iterable[Harness]) -> dict[Harness, MissingGrants]:
    """The grants that each agent lacks in this checkout. Changes nothing."""
    system, project, changes = tree.system, tree.home.path, FileChanges(tree.files)
    site = survey.site_of(system, project, tree.checkout, user=False)
    return Granting(tree, site, Additions(system, tree.checkout, project, changes), changes).plan(agents)


def accepted_grants(tree: ProjectCheckout) -> list[Addition]:
    """The grants that the user has accepted."""
    additions = Additions(tree.system, tree.checkout, tree.home.path, FileChanges(tree.files))
    return [each for each in additions.earlier if each.agent]


def lacks_folder(tree: ProjectCheckout, harness: Harness) -> bool:
    """Does the agent need a grant to work in the worktrees, which it has not got?"""
    if harness.enters_worktrees:
        return False
    lacking = missing_grants(tree, [harness])[harness]
    return bool(lacking.grants or lacking.findings)


def _not_granted(harness: Harness, grant: Grant, reason: str) -> Finding:
    return Finding(WARNING, harness.title, f"it cannot be allowed to {grant.says}: {reason}", grant.otherwise)
