"""requirements-dev.txt fixes what `bin/test` installs. `bin/pin` rewrites it."""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.world import CHECKOUT


def test_each_requirement_is_pinned_to_a_version_that_meets_it():
    lines = (CHECKOUT / "requirements-dev.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if line[:1].isalpha())
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [each for listed in project["optional-dependencies"].values() for each in listed]
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        if (name := canonicalize_name(requirement.name)) != "fmlock":
            assert name in pins and pins[name] in requirement.specifier, f"{requirement}: run bin/pin"
