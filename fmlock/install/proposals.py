"""What `init` proposes beside the hooks: a set-up, a check, files to include, grants, and hooks for every checkout."""

import os
from collections.abc import Mapping

from attrs import frozen

from fmlock.agents.base import Harness
from fmlock.agents.setup import Site
from fmlock.core.findings import OK, WARNING, Finding
from fmlock.errors import StateError
from fmlock.home import SETTINGS_FILE, Home, trust
from fmlock.home.checkouts import has_worktrees
from fmlock.home.locate import own_state
from fmlock.install import git_findings, survey, toml_text
from fmlock.install.additions import Addition, Additions
from fmlock.install.changes import FileChanges, Unusable
from fmlock.install.granting import Granting
from fmlock.install.setting_up import FileChange, SetUp, SetUpOutcome
from fmlock.recipes import proposing
from fmlock.settings.parsing import parse
from fmlock.system import quoting
from fmlock.system.machine import System
from fmlock.worktrees import including
from fmlock.worktrees.tree import ProjectCheckout


@frozen(slots=False)
class Proposal:
    """One proposed change, as it is shown to the user."""

    subject: str
    change: str
    file: str
    sources: tuple[str, ...] = ()  # the project's files that suggest it


class Proposals:
    """The proposals for one project. All is read and planned first, and nothing is written before `accept`."""

    def __init__(self, system: System, project: str, agents: Mapping[Harness, Site]) -> None:
        self._system, self._changes = system, FileChanges(system.files)
        self._home = Home(project, own_state(project), system)
        self._approved: Home | None = None  # the home, with the settings whose commands were shown
        self.listed: list[Proposal] = []
        self.findings: list[Finding] = []
        self._created: list[str] = []
        self.unguarded: list[Harness] = []  # agents that also get hooks in the user's own settings
        if (checkout := survey.checkout_of(system, project)) is None or not has_worktrees(self._home):
            return
        self._tree, self._additions = (
            ProjectCheckout(self._home, checkout),
            Additions(system, checkout, project, self._changes),
        )
        self._plan_settings()
        site = survey.site_of(system, project, checkout, user=False)
        granting = Granting(self._tree, site, self._additions, self._changes)
        for harness, lacking in granting.plan(agents).items():
            for grant in lacking.grants:
                says = grant.says.replace("the worktrees' folder", " and ".join(granting.folders))
                if grant.carried:
                    says += f", beside your own {' and '.join(grant.carried)}"
                self.listed.append(Proposal(harness.title, f"may {says}", grant.file))
            self.findings += lacking.findings
            self._plan_user_hooks(harness, agents[harness])
        self._additions.finish()

    def _plan_settings(self) -> None:
        """Propose to approve the project's commands, and a set-up, a check and files to include where it has none."""
        home, settings = self._home, self._home.settings
        if settings.problems:  # approve nothing: a faulty setting may be the very one that seems to be missing
            self.findings.append(Finding(WARNING, "settings", settings.problems[0], "Correct it, and run this again."))
            return
        self._approved = home
        if not trust.is_approved(home):
            for purpose, command in trust.commands(settings):
                self.listed.append(Proposal(f"approve {purpose}", trust.visible(command), home.settings_file))
        recipe = proposing.propose(home.path, self._tree.git)
        lines = {
            ("worktree", "setup"): "" if settings.worktree_setup else recipe.setup,
            ("land", "check"): "" if settings.land_check else recipe.check,
        }
        try:
            self._plan_commands({keys: line for keys, line in lines.items() if line}, recipe.sources)
            self._plan_includes(recipe.include)
        except (Unusable, StateError) as error:
            self.findings.append(Finding(WARNING, "settings", error.fact, "Correct it, and run this again."))

    def _plan_commands(self, lines: Mapping[tuple[str, str], str], sources: tuple[str, ...]) -> None:
        """Propose these commands, keyed by table and key, for config.toml."""
        if not lines:
            return
        edit = self._changes.edit(path := self._home.settings_file)
        text = edit.before or ""
        try:
            for (table, key), line in lines.items():
                text = toml_text.put(text, table, key, line)
        except ValueError as error:
            raise Unusable(path, str(error)) from None
        if edit.before is None:
            self._create(path, text)
        else:
            edit.after = text
        self._approved = self._home.with_fresh_settings(parse(text.encode("utf-8", "surrogateescape"), SETTINGS_FILE))
        for (_, key), line in lines.items():
            self.listed.append(Proposal("set-up" if key == "setup" else key, line, path, sources))

    def _plan_includes(self, lines: tuple[str, ...]) -> None:
        if lines and not os.path.lexists(path := os.path.join(self._tree.main.root, including.FILE)):
            self._create(path, "".join(f"{line}\n" for line in lines))
            self.listed.append(Proposal("copy", " ".join(lines), path))

    def _create(self, path: str, text: str) -> None:
        self._created.append(path)
        self._additions.add(Addition("", self._additions.name_of(path), (), text))

    def _plan_user_hooks(self, harness: Harness, site: Site) -> None:
        """Propose hooks in the user's own settings, if the agent would lack the project's in a worktree."""
        if any(git_findings.unseen_in_worktrees(self._system, harness, site)):
            self.unguarded.append(harness)
            file = harness.entries(survey.site_of(self._system, site.project, None, user=True))[0].file
            self.listed.append(Proposal(harness.title, "gets hooks in all projects, for worktrees that it makes", file))

    def answers(self, finding: Finding) -> bool:
        """Would accepting the proposals resolve this finding?"""
        return finding.message == git_findings.UNSEEN and any(finding.subject == each.title for each in self.unguarded)

    def accept(self) -> SetUpOutcome:
        """Write the proposals, and approve the commands as they were shown, whatever the file holds by then."""
        self._changes.write()
        self._additions.tidy()
        if self._approved and trust.commands(self._approved.settings):
            trust.approve(self._approved)
        outcome = SetUpOutcome([FileChange(edit.path, edit.action) for edit in self._changes.edits])
        if names := [os.path.relpath(each, self._home.path) for each in self._created]:
            add = quoting.join(["git", "-C", self._home.path, "add", "-f", *names])
            written = f"written to {' and '.join(names)}"
            outcome.findings.append(Finding(OK, "settings", written, f"To share them with your team: `{add}`."))
        if self.unguarded:
            set_up = SetUp(self._system, self._home.path, user=True, dry_run=False)
            outcome.add(set_up.install([each.name for each in self.unguarded], make=False))
        return outcome
