"""Where fmlock was set up, so that one command can repair all of it or take it out.

`init` leaves a record beside the launcher. 0.1.0 left none, and a project may have been copied or renamed since,
so the index of homes and the agents' own lists of folders are asked too.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress

from attrs import field, frozen

from fmlock import agents
from fmlock.agents.setup import Site
from fmlock.core import codec
from fmlock.errors import FmlockError
from fmlock.home import FOLDER, index
from fmlock.home.checkouts import others_of
from fmlock.install import launcher, survey
from fmlock.system.files import real_path
from fmlock.system.machine import System

# Endings of variables that move an agent's folder, such as CLAUDE_CONFIG_DIR. A later command may run without them.
_FOLDER_VARIABLES = ("_DIR", "_HOME")


@frozen(slots=False)
class SetUpPlace:
    """One place where fmlock was set up: a project, or with an empty `project` the user's own settings."""

    project: str = ""
    variables: dict[str, str] = field(factory=dict)

    @classmethod
    def of(cls, site: Site, files: list[str]) -> "SetUpPlace":
        """The place of a site, with the environment variables that decide where any of these files is."""
        named = {name: value for name, value in site.environ.items() if name.endswith(_FOLDER_VARIABLES) and value}
        outside = [file for file in files if site.user or not file.startswith(site.in_project(""))]
        folders = {name: os.path.abspath(value) for name, value in sorted(named.items())}
        used = {name: path for name, path in folders.items() if any(each.startswith(path + os.sep) for each in outside)}
        return cls("" if site.user else site.project, used)

    def is_at(self, site: Site) -> bool:
        """Does a plan for this site see all that was registered here?"""
        same = all(os.path.abspath(site.environ.get(name, os.sep)) == path for name, path in self.variables.items())
        return same and self.project == ("" if site.user else site.project)

    def record(self, system: System) -> str:
        """The path of this place's record, which is named by a hash of its content."""
        name = hashlib.sha256(codec.dumps(self).encode("utf-8", "surrogateescape")).hexdigest()[:16]
        return os.path.join(folder(system), name + ".json")

    def seen_from(self, system: System) -> System:
        """`system` with this place's variables added to its environment."""
        return System({**system.environ, **self.variables}, system.processes) if self.variables else system


def folder(system: System) -> str:
    """The folder of the records of places, beside the launcher."""
    return os.path.join(os.path.dirname(launcher.path(system.environ)), "places")


def recorded(system: System) -> Iterator[SetUpPlace]:
    """The places that have an undamaged record."""
    with suppress(FmlockError):
        for name in sorted(system.files.names(folder(system))):
            with suppress(ValueError):
                place = codec.loads(survey.text_of(system, os.path.join(folder(system), name)), SetUpPlace)
                if os.path.basename(place.record(system)) == name:  # else it is damaged, and may name anything
                    yield place


def every(system: System, *also: str) -> list[SetUpPlace]:
    """Every place where fmlock may be set up, and the projects in `also`.

    Some may hold nothing of fmlock's. The user's settings come first, since uninstalling the last project removes the
    index.
    """
    known = list(recorded(system))
    users = [SetUpPlace(), *(each for each in known if not each.project and each.variables)]
    # A cached index is not repaired, so reading it changes no file.
    folders = [*also, *(entry.path for entry in index.every(index.SystemWithCachedIndex(system)))]
    for seen in (each.seen_from(system) for each in users):
        site, probe = Site(os.sep, True, seen.environ), survey.probe(seen)
        lists = (harness.known_folders(site, probe) for harness in agents.supported())
        folders += [path for listed in lists if isinstance(listed, dict) for path in listed if os.path.isabs(path)]
    projects = [each for each in known if each.project]
    folders += [each.project for each in projects]
    for path in [each for each in folders if each in also or os.path.isdir(os.path.join(each, FOLDER))]:
        with suppress(FmlockError):  # the main checkout is where `init` was most likely run
            folders += others_of(system, path)
    found = {real_path(each) for each in folders if os.path.isdir(os.path.join(each, FOLDER))}
    return [*users, *projects, *map(SetUpPlace, sorted(found - {each.project for each in projects}))]
