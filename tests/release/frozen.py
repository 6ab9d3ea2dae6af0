"""A user's folders as one JSON file, and back again at another path.

A folder of fixtures cannot hold `.git`, empty folders or links. And stored names and records depend on where they lie,
so each path, identity and hash of one is frozen as `@NAME@`. The hashes are computed here as the release did: fmlock's
own code would follow a change that users' files do not.
"""

import base64
import hashlib
import json
import os
import re
import shlex
import stat
import sys
from pathlib import Path

from fmlock.system.machine import System
from fmlock.system.own_command import PACKAGE_PARENT

FIXTURES = Path(__file__).with_name("fixtures")
# The host that the frozen processes ran on: this one before a reboot, so they are dead, or one that cannot be seen.
VIEWS = {"rebooted": None, "elsewhere": "fixture/0"}
_PLACES = "user/.local/share/fmlock/places/"
_INDEX_PRIME = 2**64 - 59


def _identity(path, separator=":"):
    found = os.lstat(path)
    return f"{found.st_dev}{separator}{found.st_ino}"


class Names:
    """What stands for each value that depends on the place. `paths` are below `root`, and exist."""

    def __init__(self, root, paths, *, python=sys.executable, packages=PACKAGE_PARENT, host=None):
        values = {"python": str(python), "packages": str(packages), "library": os.__file__, "root": str(root)}
        values["host"] = host or System({}).processes.place.host
        for name in paths:
            values[f"identity {name}"] = _identity(root / name)
            if (root / name / ".fmlock").is_dir():
                state = "/state" if (root / name / "state").is_dir() else "/.fmlock/state"
                label = name.replace("/", " ")
                for kind, folder in (("index", state), ("berth index", "/berth")):
                    key = f"{_identity(root / name)} {folder}".encode()
                    values[f"{kind} {label}"] = f"{int.from_bytes(key) % _INDEX_PRIME:016x}"
                values[f"ledger {label}"] = _identity(root / name, "-")
                values[f"approval {label}"] = hashlib.sha256(bytes(root / name)).hexdigest()
        self._values = {f"@{name}@": value for name, value in values.items()}

    def hide(self, text):
        names = {value: name for name, value in self._values.items()}
        longest_first = map(re.escape, sorted(names, key=len, reverse=True))
        return re.sub(rf"(?:{'|'.join(longest_first)})(?![0-9])", lambda found: names[found[0]], text)

    def show(self, text):
        return re.sub("|".join(map(re.escape, self._values)), lambda found: self._values[found[0]], text)

    def show_in_script(self, text):
        """With the installation's paths quoted, as the release would have them, but not where a message names one."""
        return self.show(re.sub("(?<! in )@(python|library|packages)@", lambda at: shlex.quote(self.show(at[0])), text))


def _entry(path, names):
    found = os.lstat(path)
    if stat.S_ISLNK(found.st_mode):
        return {"link": names.hide(os.readlink(path))}
    if stat.S_ISDIR(found.st_mode):
        return {"folder": True}
    entry, data = {"mode": f"{stat.S_IMODE(found.st_mode):o}", "modified": found.st_mtime_ns}, path.read_bytes()
    if "objects" in path.parts or path.name == "index":  # git's
        return entry | {"base64": base64.b64encode(data).decode()}
    return entry | {"text": names.hide(data.decode())}


def freeze(root, names, paths):
    """The entries for these paths below `root`, by name."""
    return {names.hide(name): _entry(root / name, names) for name in paths}


def thaw(files, root, **installation):
    """Makes the files below `root`, each with its mode and time, and returns their `Names`."""
    # Those whose names hold no identity come first, since the others' names and all contents need theirs.
    plain = [name for name in files if "@" not in name]
    for name in plain:
        if "folder" in files[name]:
            (root / name).mkdir(exist_ok=True)
        elif "link" not in files[name]:
            (root / name).touch()
    names = Names(root, [name for name in plain if "link" not in files[name]], **installation)
    for name, entry in files.items():
        path = root / names.show(name)
        if "link" in entry:
            path.symlink_to(names.show(entry["link"]))
        elif "folder" not in entry:
            show = names.show_in_script if name.endswith((".sh", "/launcher")) else names.show
            data = base64.b64decode(entry["base64"]) if "base64" in entry else show(entry["text"]).encode()
            path.write_bytes(data)
            path.chmod(int(entry["mode"], 8))
            os.utime(path, ns=(entry["modified"],) * 2)
            if name.startswith(_PLACES):  # named after what it holds
                path.rename(path.with_stem(hashlib.sha256(data).hexdigest()[:16]))
    return names


def load(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))
