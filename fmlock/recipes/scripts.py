"""Finding the make rules, npm scripts and script files that a set-up or check command runs, by reading their text."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fmlock.core.codec import parse_object
from fmlock.settings.schema import SHELL
from fmlock.system import quoting

_MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"}
_ON_INSTALL = ("install", "prepare")
_TEXT_BYTES, _MAX_PARTS = 1 << 20, 200


def shell_line(argv: Sequence[str]) -> str:
    """The command as a shell line. One that only wraps a line in the shell gives that line."""
    return argv[-1] if tuple(argv[:-1]) == SHELL else quoting.command(argv)


def words_of(text: str) -> list[str]:
    """The distinct words of shell text, split at spaces, quotes and operators."""
    return list(dict.fromkeys(re.findall(r"""[^\s\0"'`;|&()<>=]+""", text)))


def read_start(path: str) -> str:
    """The start of a file, or nothing if it cannot be read."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(_TEXT_BYTES))
    return ""


class CalledScripts:
    """A command and all that it calls. `text` is their joined text, and `files` the names of the files consulted."""

    def __init__(self, folder: str, argv: Sequence[str]) -> None:
        self._folder, self.files = folder, set[str]()
        parts = [shell_line(argv)]
        for part in parts:  # the list grows as the loop runs
            calls = (each for command in re.split(r"[\n;|&]+", part) for each in self._called_by(command))
            parts += [each for each in dict.fromkeys(calls) if each not in parts][: _MAX_PARTS - len(parts)]
        self.text = "\n".join(parts)

    def _read(self, name: str) -> str:
        """A file's text without its comment lines. Adds the file's name to `files`."""
        self.files.add(os.path.basename(name))
        return re.sub(r"(?m)^\s*#(?!!).*", "", read_start(os.path.join(self._folder, name)))

    def _called_by(self, command: str) -> Iterator[str]:
        """The text of each rule, package script or script file that one command runs directly."""
        words = words_of(command.replace("$(MAKE)", "make").lstrip("\t @-+"))
        for number, word in enumerate(words):
            rest = [each for each in words[number + 1 :] if not each.startswith("-")]
            if word in _MAKEFILES:
                yield from self._rules(word, rest)
            elif word in _PACKAGE_MANAGERS:
                yield from self._package_scripts(rest or ["install"])
            elif not os.path.isabs(word) and self._is_script(word, words[number - 1] if number else ""):
                yield self._read(word)

    def _is_script(self, word: str, before: str) -> bool:
        """Whether `word` may name a script that is run, given the word before it."""
        is_run = re.fullmatch(r"(ba|z)?sh|python[\d.]*|\.|source", os.path.basename(before)) or word.startswith("./")
        return word.endswith(".sh") or (
            bool(is_run or not before) and "\0" not in read_start(os.path.join(self._folder, word))
        )

    def _rules(self, program: str, goals: list[str]) -> Iterator[str]:
        """The recipes of these make or just goals, or of the default goal, and a command for each prerequisite."""
        text = "".join(map(self._read, _MAKEFILES[program]))
        for name, value in re.findall(r"(?m)^(\w+)\s*[:?]?=\s*(.*)", text)[::-1]:
            text = text.replace(f"$({name})", value).replace(f"${{{name}}}", value)
        found = re.findall(r"(?m)^([^\s:=#][^:=\n]*)::?(?!=)(.*)((?:\n+[ \t].*)*)", text)
        rules = {name: (needs, recipe) for names, needs, recipe in found for name in names.split()}
        first = [name for name in rules if not name.startswith(".")][:1]
        for needs, recipe in (rules[name] for name in [each for each in goals if each in rules] or first):
            yield recipe
            yield from (f"{program} {each}" for each in needs.split() if each in rules)

    def _package_scripts(self, words: list[str]) -> Iterator[str]:
        """The package.json scripts that a package manager runs for these arguments, with pre- and post- scripts."""
        names = _ON_INSTALL if words[0] in ("ci", "i", "install") else words
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            scripts = parse_object(self._read("package.json"))["scripts"]
            yield from (
                str(found) for name in names for when in ("pre", "", "post") if (found := scripts.get(when + name))
            )
