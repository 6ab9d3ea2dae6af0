"""Finding the ignored files that a checkout needs and no tool makes, such as `.env`."""

import os
import re

from fmlock.git.repository import Git
from fmlock.recipes import ecosystems
from fmlock.recipes.sources import concerns

_NEEDED = re.compile(
    r"(^|/)(\.env(\.[^/]+)?|\.envrc(\.local)?|\.flaskenv|\.dev\.vars(\.[^/]+)?|\.npmrc|\.yarnrc(\.yml)?"
    r"|\.python-version|\.nvmrc|\.tool-versions|\.?mise\.local\.toml|local_settings\.py|local\.properties"
    r"|local\.settings\.json|(docker-)?compose\.override\.ya?ml|\.streamlit/secrets\.toml|\.bundle/config"
    r"|config/(master\.key|database\.yml|credentials/(development|test)\.key))$"
)
# Secrets of a deployment, and copies that nothing reads.
_NOT_FOR_DEVELOPMENT = re.compile(
    r"(?i)[._-](prod\w*|prd|live|stag(e|ing)|stg|preprod|preview|uat|release|deploy\w*|keys|vault"
    r"|bak|backup|old|orig|save|sw[a-p]|example|sample|template)\b|~$"
)
# An ignored folder is not searched: it may be huge, and is mostly a tool's. These files are looked for by name.
_IN_IGNORED_FOLDERS = {".streamlit": "secrets.toml", ".bundle": "config"}


def patterns(folder: str, git: Git) -> list[str]:
    """Lines for `.worktreeinclude` that name the ignored files needed in `folder` and in the folders above it.

    `folder` is the project's path from the checkout's top.
    """
    listed = git.rows("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = [
        each + _IN_IGNORED_FOLDERS.get(os.path.basename(each[:-1]), "") if each[-1] == "/" else each for each in listed
    ]
    found = {each for each in paths if _is_needed(git.checkout.root, each) and concerns(each, folder)}
    return ["/" + re.sub(r"[\\*?\[]| $", r"\\\g<0>", path) for path in sorted(found)]


def _is_needed(root: str, path: str) -> bool:
    """Whether the ignored file is local configuration for development, and outside any dependency folder."""
    if not _NEEDED.search(path) or _NOT_FOR_DEVELOPMENT.search(os.path.basename(path)) or not path.isprintable():
        return False
    parts = path.split("/")
    above = (os.path.join(root, *parts[:number]) for number in range(1, len(parts)))
    return os.path.isfile(os.path.join(root, path)) and not any(map(ecosystems.holds_dependencies, above))
