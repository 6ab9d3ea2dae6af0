"""Finding the workspace that a project is a member of, and the package manager whose lock file is there."""

import re
from fnmatch import fnmatchcase

from fmlock.recipes.sources import Folder, strings, table
from fmlock.recipes.tools import NODE, PYTHON, RUST, Ecosystem, Tool


def _patterns(folder: Folder, ecosystem: Ecosystem) -> tuple[list[str], list[str]]:
    """The glob patterns of the workspace members that a folder's manifest names, and of those that it excludes."""
    if ecosystem is NODE:
        listed = table(folder.data("package.json")).get("workspaces")
        named = strings(table(listed).get("packages", listed))
        if block := re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", folder.text("pnpm-workspace.yaml")):
            named += re.findall(r"""[^\s'",\[\]-][^\s'",\[\]]*""", re.sub(r"#.*", "", block[1]))
        return [each for each in named if each[:1] != "!"], [each[1:] for each in named if each[:1] == "!"]
    found: dict[str, object] = {}
    if ecosystem is PYTHON:
        found = table(folder.data("pyproject.toml"), "tool", "uv", "workspace")
    elif ecosystem is RUST:
        found = table(folder.data("Cargo.toml"), "workspace")
    return strings(found.get("members")), strings(found.get("exclude"))


def _matches(path: str, pattern: str) -> bool:
    """Whether the path matches a workspace glob, in which only `**` crosses folders."""
    pattern = pattern.removeprefix("./").rstrip("/")
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*")) or fnmatchcase(f"{path}/", pattern)
    return fnmatchcase(path, pattern) and path.count("/") == pattern.count("/")


def _is_among(path: str, named: list[str], left_out: list[str]) -> bool:
    return any(_matches(path, each) for each in named) and not any(_matches(path, each) for each in left_out)


def members(top: Folder, ecosystem: Ecosystem) -> list[Folder]:
    """The member folders of the workspace at `top`."""
    named, left_out = _patterns(top, ecosystem)
    ending = f"/{ecosystem.manifests[0]}"
    paths = (path.removesuffix(ending) for path in top.files if path.endswith(ending))
    return [top.at(path) for path in paths if path.isprintable() and _is_among(path, named, left_out)]


def top_of(folder: Folder, ecosystem: Ecosystem) -> Folder:
    """The workspace's folder, or the project's own if it is in none."""
    if not any(folder.has(*tool.locks) for tool in ecosystem.tools):
        for each in folder.above:
            if _is_among(each.way_to(folder), *_patterns(each, ecosystem)):
                return each
    return folder


def tool_by_lock_file(top: Folder, ecosystem: Ecosystem) -> Tool | None:
    """The package manager whose lock file is tracked. If there are several, the one committed last wins."""
    found = {name: tool for tool in ecosystem.tools for name in tool.locks if top.has(name)}
    return found[top.latest(list(found))] if found else None


def install(top: Folder, tool: Tool) -> str:
    """The tool's install command, in its locked form if a lock file is tracked. Records that file as a source."""
    top.use(*tool.locks)
    return tool.locked if top.has(*tool.locks) else tool.unlocked
