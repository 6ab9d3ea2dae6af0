"""One run of `init`: everything is read and checked before anything is written."""

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from attrs import evolve

from fmlock import agents
from fmlock.agents.base import Harness
from fmlock.agents.setup import Approval, Hooks, Plugin, Registration, Server, Site, TomlServer, is_ours
from fmlock.core import codec
from fmlock.core.findings import OK, WARNING, Finding
from fmlock.errors import NotRegular
from fmlock.git.repository import Git
from fmlock.home import SETTINGS_FILE
from fmlock.install import excludes, git_findings, launcher, places, receipt, survey, team, toml_server
from fmlock.install.changes import FileChanges, Unusable, remove_if_empty
from fmlock.install.copies import Copies
from fmlock.install.installation import THIS
from fmlock.install.merging import Empties, merge
from fmlock.system.machine import System

_FOLDERS_DEEP = 3


def is_wanted(entry: Registration) -> bool:
    """Is the entry to be registered? An empty entry only names a place to remove fmlock from."""
    if isinstance(entry, Hooks):
        return bool(entry.events)
    if isinstance(entry, Plugin):
        return bool(entry.text)
    return entry.wanted if isinstance(entry, Approval) else entry.value is not None


def _withdrawn(entry: Registration) -> Registration:
    """An emptied copy of the entry, so that merging it removes the registration."""
    if isinstance(entry, Hooks):
        return evolve(entry, events={})
    if isinstance(entry, Plugin):
        return evolve(entry, text="")
    return evolve(entry, wanted=False) if isinstance(entry, Approval) else evolve(entry, value=None)


def _merged(text: str | None, entry: Registration, empties: Empties) -> str | None:
    """Like `merge`, but raises Unusable in place of ValueError."""
    try:
        return merge(text, entry, empties)
    except ValueError as error:
        raise Unusable(entry.file, str(error)) from None


class Plan:
    """The planned edits to the agents' settings, for one project or for the user."""

    def __init__(self, system: System, project: str, *, user: bool, team: bool = False) -> None:
        """Without `team`, hooks that a team has committed are never changed."""
        self._system, self._checkout, self._for_team = system, survey.checkout_of(system, project), team
        self.site = survey.site_of(system, project, self._checkout, user=user)
        self.changes = FileChanges(system.files)
        self.findings: list[Finding] = []
        self._earlier = {
            each: site for each in agents.supported() if (site := survey.registered(system, each, self.site))
        }
        self.agents: dict[Harness, Site] = dict(self._earlier)  # as they will be afterwards
        if os.path.islink(path := receipt.path_for(self.site)):
            raise NotRegular(path)  # it could have come with a clone, and point at anything
        self._receipt_edit = self.changes.edit(path)
        self._receipt = receipt.InitRecord.parse(self._receipt_edit.before)
        self._emptied: list[str] = []
        self._copies = Copies(system, self._checkout, self.site.project) if self._checkout and not user else None

    def install(self, named: Iterable[Harness], *, mcp: bool, source: str = "") -> None:
        """Plan to register the named agents.

        Agents that were set up earlier are brought up to date too, and keep their MCP server.
        """
        if self._for_team:
            known = [source, *(each.source for each in self.agents.values())]
            source = next(filter(None, known), "") or team.own_source(self._system)
        for harness in named:
            site = self.agents.get(harness, self.site)
            site = survey.as_team(site, source) if self._for_team else site
            self.agents[harness] = evolve(site, mcp=site.mcp or mcp)
        self._provide_launcher()
        for harness, site in self.agents.items():
            self._register(harness, site)
        self._finish()
        if not self.site.user:
            self.findings += git_findings.refused(self._system, self.site.project)
        for harness, site in self.agents.items():
            self.findings += git_findings.unseen_in_worktrees(self._system, harness, site)
            private = [each for each in self._entries(harness, site) if not survey.is_teams(each, site)]
            for path in dict.fromkeys(each.file for each in filter(is_wanted, private)):
                before = self.changes.edit(path).before
                if site.is_tracked(path):
                    self.findings.append(git_findings.tracked(harness, site, path))
                elif before and not is_ours(before) and self._was_visible(path):
                    self.findings.append(git_findings.hidden(path))
        if self._for_team:
            settings = self.changes.edit(self.site.in_project(SETTINGS_FILE))
            settings.after = team.SETTINGS if settings.before is None else settings.before
            names = [*map(self._receipt_name, [*self._teams_files(), settings.path])]
            self.findings.append(team.to_commit(self.site.project, names))
            if not source:
                self.findings.append(team.no_source())

    def _register(self, harness: Harness, site: Site) -> None:
        """Plan one agent's entries, and check the team's files among them."""
        self._merge(harness, planned := self._entries(harness, site))
        for each in harness.entries(site):
            if survey.is_teams(each, site):  # even where it is left alone: the agent skips a file that is broken
                _merged(survey.text_of(self._system, each.file) or None, each, {})
            if isinstance(each, Server) and each not in planned:
                self.findings.append(team.no_server(each.file, site.project, harness.name))

    def _provide_launcher(self) -> None:
        """Plan to write the launcher, or warn that there can be none."""
        environ = self._system.environ
        if reason := launcher.why_unavailable(environ, self.site.project):
            message = f"{reason}, so the hooks name this installation, and need `fmlock init` whenever it moves"
            self.findings.append(Finding(WARNING, "launcher", message))
            return
        if (before := launcher.installation(environ)) and before != THIS:
            message = f"every project now runs this installation, in place of the one in {before.folder}"
            self.findings.append(Finding(OK, "launcher", message))
        launcher.plan(self.changes, environ)

    def _teams_files(self) -> list[str]:
        entries = ((entry, site) for harness, site in self.agents.items() for entry in harness.entries(site))
        return [entry.file for entry, site in entries if survey.is_teams(entry, site)]

    def _entries(self, harness: Harness, site: Site) -> list[Registration]:
        """The entries to merge for an agent.

        A team's entries are left out unless this plan is for the team. Hooks are kept out of a file that git tracks if
        the user's own settings have them already.
        """
        entries = harness.entries(site)
        if site.shared:
            teams = [each for each in entries if survey.is_teams(each, site)]
            private = [each for each in entries if each not in teams]
            files = {each.file for each in teams}
            private = [_withdrawn(each) if each.file in files else each for each in private]
            return teams + private if self._for_team else private
        tracked = [each for each in entries if isinstance(each, Hooks | Plugin) and site.is_tracked(each.file)]
        spared = tracked if tracked and git_findings.has_user_hooks(self._system, harness, site) else []
        return [_withdrawn(each) if each in spared else each for each in entries]

    def _was_visible(self, path: str) -> bool:
        """Does git list this file as untracked, and not yet ignore it?"""
        if not (self._checkout and (name := self._checkout.relative(path))) or self.site.user:
            return False
        git = Git(self._checkout, self._system.environ)
        return bool(git.run("ls-files", "--others", "--exclude-standard", "--", name))

    def uninstall(self, names: Sequence[str], *, only_mcp: bool) -> None:
        """Plan to remove the named agents' registrations, or every agent's if `names` is empty."""
        for harness in [each for each in self._earlier if not names or each.name in names]:
            site = self.agents[harness] = evolve(self._earlier[harness], mcp=False)
            entries = harness.entries(site)
            teams = [] if self._for_team else [each for each in entries if survey.is_teams(each, site)]
            staying = list(filter(is_wanted, entries)) if only_mcp else teams
            self._merge(harness, [_withdrawn(entry) for entry in entries if entry not in staying])
            if not only_mcp:
                self.findings += [team.kept(each.file, site.project) for each in teams]
            if not staying:
                del self.agents[harness]
        if self._for_team and not self._teams_files():
            settings = self.changes.edit(self.site.in_project(SETTINGS_FILE))
            settings.after = None if settings.before == team.SETTINGS else settings.before
        self._finish()

    def _receipt_name(self, path: str) -> str:
        """A path as the receipt stores it: relative to the project, unless it is outside or the plan is the user's."""
        return path.removeprefix(os.path.join(self.site.project, "")) if not self.site.user else path

    def _merge(self, harness: Harness, entries: list[Registration]) -> None:
        """Plan the edits that bring each entry's file, and its copies in worktrees, in line with the entry."""
        had_server = self._earlier.get(harness, self.site).mcp
        # Skip a file that neither has nor gets an entry of ours, so that a fault in it is no error.
        for entry in entries:
            ours = had_server if isinstance(entry, Approval) else survey.is_present(self._system, entry)
            if isinstance(entry, TomlServer):  # the comments can outlive the server
                ours |= bool(toml_server.MARKER.search(survey.text_of(self._system, entry.file)))
            if not (ours or is_wanted(entry)):
                continue
            edit, name = self.changes.edit(entry.file), self._receipt_name(entry.file)
            edit.after = _merged(edit.after, entry, self._receipt.files.setdefault(name, {}))
            if name == entry.file:
                edit.mode = 0o600  # the agent may come to keep secrets in the user's own settings
            self._note_folders(entry.file, edit.action)
            if self._copies and not harness.finds_main_hooks:
                self._emptied += self._copies.merge(entry, self.changes)

    def _note_folders(self, path: str, action: str) -> None:
        """Note which folders above `path` to remove once empty.

        An agent's folders go with the last file in them, except a folder that was there, empty, before `init`.
        """
        bounds = (self.site.project, self.site.user_folder(""))
        for folder in map(str, PurePath(path).parents[:_FOLDERS_DEEP]):
            name = self._receipt_name(folder)
            if any(PurePath(bound).is_relative_to(folder) for bound in bounds):
                return
            if action == "remove" and name in self._receipt.folders:
                self._receipt.folders.remove(name)
                return
            if action == "remove":
                self._emptied.append(folder)
            elif action == "create" and os.path.isdir(folder) and not self._system.files.names(folder):
                self._receipt.folders = sorted({*self._receipt.folders, name})

    def _finish(self) -> None:
        """Plan the receipt, the record of this place, and the exclude lines that hide the files from git."""
        self._receipt_edit.after = self._receipt.text() if self.agents else None
        if self._receipt_edit.action == "remove" and self.site.user:
            self._emptied.append(os.path.dirname(self._receipt_edit.path))
        paths = [
            each.file for harness, site in self.agents.items() for each in harness.entries(site) if is_wanted(each)
        ]
        self._record_place(paths)
        if self._checkout is None or self.site.user:
            return
        paths = [path for path in paths if path not in self._teams_files()]
        if self._receipt_edit.after:
            paths.append(self._receipt_edit.path)
        patterns = excludes.patterns(self._checkout, [path for path in paths if not self.site.is_tracked(path)])
        possible = [each.file for harness in agents.supported() for each in harness.entries(self.site)]
        known = excludes.patterns(self._checkout, [*possible, self._receipt_edit.path])
        edit = self.changes.edit(self._checkout.exclude_file)
        label = excludes.label(self._checkout, self.site.project)
        merged = excludes.with_block(edit.after or "", label, patterns, known)
        edit.after = merged if merged or edit.before == "" else None

    def _record_place(self, paths: list[str]) -> None:
        """Plan to replace this site's record in `places`, or to remove it if no `paths` are registered."""
        if launcher.is_unwritable(self._system.environ):
            return
        for place in places.recorded(self._system):
            if place.is_at(self.site):
                self.changes.edit(place.record(self._system)).after = None
        if paths:
            place = places.SetUpPlace.of(self.site, paths)
            self.changes.edit(place.record(self._system)).after = codec.dumps(place) + "\n"

    def carry_out(self) -> None:
        self.changes.write()
        remove_if_empty(self._emptied)
