"""Setting one project up, or taking fmlock out of it: the planned edits, and the steps that are not file edits."""

import os
from collections.abc import Sequence

from attrs import define, field, frozen

from fmlock import agents
from fmlock.core.findings import OK, Finding
from fmlock.errors import StateError
from fmlock.firstmate.install import BesideFirstmate, is_set_up
from fmlock.home import FOLDER, SETTINGS_FILE, Home, git_clean_guard, index, trust
from fmlock.home.locate import own_state
from fmlock.install import home_folder, places, survey
from fmlock.install.additions import Additions
from fmlock.install.changes import UNTOUCHED, FileAction
from fmlock.install.plan import Plan
from fmlock.system import quoting
from fmlock.system.machine import System


@frozen(slots=False)
class FileChange:
    """What happened to one file, or would in a dry run."""

    path: str
    action: FileAction


@define
class SetUpOutcome:
    """The file changes and findings of an install or uninstall, to report to the user."""

    files: list[FileChange] = field(factory=list)
    findings: list[Finding] = field(factory=list)

    @property
    def changed(self) -> list[FileChange]:
        return [each for each in self.files if each.action != "unchanged"]

    def add(self, other: "SetUpOutcome") -> None:
        """Add another outcome's changes and findings, without duplicates: several places can lead to the same file."""
        self.files += [each for each in other.changed if each not in self.files]
        self.findings += [each for each in other.findings if each not in self.findings]


class SetUp:
    """One install or uninstall, for a project or for the user's own settings."""

    def __init__(self, system: System, project: str, *, user: bool, team: bool = False, dry_run: bool) -> None:
        self._system, self._project, self._dry_run, self._for_team = system, project, dry_run, team
        self._folder = os.path.join(project, FOLDER)
        self.plan = Plan(system, project, user=user, team=team)

    @property
    def _home(self) -> Home:
        """The project's home, built anew each time since the firstmate set-up moves its state directory."""
        return Home(self._project, own_state(self._project), self._system)

    def install(
        self, names: Sequence[str], *, mcp: bool = False, firstmate: bool = False, source: str = "", make: bool = True
    ) -> SetUpOutcome:
        """Register the named agents and create `.fmlock/`. Without `make`, a missing `.fmlock/` is not created."""
        plan, folder = self.plan, self._folder
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise StateError("create", folder, "something else has that name", f"{UNTOUCHED} Move it away.")
        beside = BesideFirstmate(self._home, plan) if firstmate or is_set_up(self._home) else None
        if beside:
            beside.install(names)
        if self._for_team and (additions := self._additions()):  # no path of this machine may get into a team's file
            teams = [each for name in names for each in agents.by_name(name).entries(survey.as_team(plan.site))]
            files = {each.file for each in teams if survey.is_teams(each, survey.as_team(plan.site))}
            additions.withdraw(lambda each: additions.path_of(each) in files)
            additions.finish()
        plan.install(map(agents.by_name, names), mcp=mcp, source=source)
        action: FileAction = "create" if make and not os.path.isdir(folder) else "unchanged"
        if not self._dry_run:
            self._carry_out(beside, stays=True)
            if make or os.path.isdir(folder):
                home = self._home
                home.make_root()  # a harness watches the doorbell only if its folder is there at launch
                index.introduce(home)
                if git_clean_guard.is_in_gits_way(home):
                    git_clean_guard.provide(home)
        return self._outcome(action, beside)

    def uninstall(
        self, names: Sequence[str] = (), *, only_mcp: bool = False, firstmate: bool = False, force: bool = False
    ) -> SetUpOutcome:
        """Unregister the named agents, or all. With the last agent `.fmlock/` goes too, unless it must be kept."""
        plan, folder = self.plan, self._folder
        beside = BesideFirstmate(self._home, plan) if is_set_up(self._home) else None
        if firstmate and not beside:
            return self._outcome("unchanged", None)
        # With `firstmate`, the agents that were set up before it stay.
        leaving = names or (beside.added_agents if beside and firstmate else [])
        additions = None if only_mcp else self._withdraw_additions(leaving, everything=not firstmate)
        if leaving or not firstmate:
            plan.uninstall(leaving, only_mcp=only_mcp)
        in_project = Plan(self._system, self._project, user=False).agents if plan.site.user else plan.agents
        is_last = not (plan.agents or in_project or only_mcp)
        if beside := beside if is_last or firstmate else None:
            beside.uninstall(force=force, dry_run=self._dry_run)
        if is_last and not plan.site.user and (own := Plan(self._system, self._project, user=True).agents):
            message = f"kept for {', '.join(each.title for each in own)}, since they serve all your projects"
            plan.findings.append(
                Finding(OK, "your own hooks", message, "`fmlock init --user --uninstall` takes them out.")
            )
        goes = is_last and os.path.isdir(folder)
        if goes and not force and (reason := self._why_kept()):
            goes = False
            cure = f"`fmlock init {quoting.quote(self._project)} --uninstall --force` takes fmlock out all the same."
            plan.findings.append(Finding(OK, folder, f"kept: {reason}", cure))
        if not self._dry_run:
            had_settings = os.path.lexists(settings := self._home.settings_file)
            self._carry_out(beside, stays=not goes)
            if additions:
                additions.tidy()
            if had_settings and not os.path.lexists(settings):  # or a later landing would miss its check
                trust.revoke(self._home)
        if force and (is_last or not firstmate):  # where a team's hooks stay, so does the team's config.toml
            plan.findings += home_folder.evict(self._home, set_aside=is_last, dry_run=self._dry_run)
        if is_last and not self._dry_run:
            plan.findings += home_folder.remove_scratch(self._home)
        if goes and not self._dry_run:
            home_folder.remove(home := self._home)
            plan.findings += home_folder.remove_from_other_checkouts(home)
            home_folder.stop_hiding(home)
            goes = not os.path.exists(folder)
        return self._outcome("remove" if goes else "unchanged", beside)

    def _additions(self) -> Additions | None:
        checkout = survey.checkout_of(self._system, self._project)
        return Additions(self._system, checkout, self._project, self.plan.changes) if checkout else None

    def _withdraw_additions(self, names: Sequence[str], *, everything: bool) -> Additions | None:
        """Plan to withdraw the named agents' additions.

        With the last agent, the files that `init` proposed go too unless they were edited.
        """
        if (additions := self._additions()) is None:
            return None
        others = {each.agent for each in additions.earlier} | {each.name for each in self.plan.agents}
        is_last = others <= {"", *names} if names else everything
        staying = Plan(self._system, self._project, user=False).agents if self.plan.site.user else {}
        kept = {"", *(each.name for each in staying)} if staying else set()
        additions.withdraw(lambda each: (each.agent in names or is_last) and each.agent not in kept)
        additions.finish()
        return additions

    def _why_kept(self) -> str:
        """Why `.fmlock/` must be kept, or "" if it can go."""
        home = self._home
        in_use = "" if home.layout.is_beside else home_folder.why_in_use(home)  # that owner stays, without fmlock
        path = os.path.join(home.path, SETTINGS_FILE)
        goes = any(edit.path == path and edit.action == "remove" for edit in self.plan.changes.edits)
        return in_use or ("it holds your config.toml" if os.path.lexists(path) and not goes else "")

    def _carry_out(self, beside: BesideFirstmate | None, *, stays: bool) -> None:
        if beside:
            beside.carry_out(stays=stays and os.path.isdir(self._folder))
        else:
            self.plan.carry_out()

    def _outcome(self, action: FileAction, beside: BesideFirstmate | None) -> SetUpOutcome:
        files = [FileChange(self._folder, action)] if action != "unchanged" else []
        if beside:
            files += [FileChange(*each) for each in beside.other_changes]
        edits = (edit for edit in self.plan.changes.edits if os.path.dirname(edit.path) != places.folder(self._system))
        files += [FileChange(edit.path, edit.action) for edit in edits]
        return SetUpOutcome(files, self.plan.findings)
