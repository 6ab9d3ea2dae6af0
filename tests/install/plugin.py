"""The Claude Code plugin and its marketplace, from the table that `init` uses: `python -m tests.install.plugin`."""

import json
import tomllib

from attrs import evolve

from fmlock.agents.claude import CLAUDE, PLUGIN
from fmlock.agents.setup import Site
from fmlock.install.survey import as_team
from tests.support.world import CHECKOUT


def files():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    name, marketplace = PLUGIN.split("@")
    about, owner = {"name": name, "description": project["description"]}, {"name": "fmlock maintainers"}
    site = evolve(as_team(Site("/project", False, {})), shared="plugin")
    documents = {
        ".claude-plugin/marketplace.json": {
            **about,
            "name": marketplace,
            "owner": owner,
            "plugins": [{**about, "source": "./claude-plugin"}],
        },
        "claude-plugin/.claude-plugin/plugin.json": {**about, "version": project["version"], "author": owner},
        "claude-plugin/hooks/hooks.json": {"hooks": CLAUDE.events(site)},
    }
    return {CHECKOUT / path: json.dumps(data, indent=2) + "\n" for path, data in documents.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
