"""One simple command, after expansion."""

import os
import re
import sys
from collections.abc import Mapping

from attrs import frozen

from fmlock.gate.marks import ANY, BELOW, NAME, NUMBER, is_dynamic, is_pattern, plain
from fmlock.gate.paths.path_judge import PathJudge, locate
from fmlock.gate.paths.targets import FRESH_NAME
from fmlock.gate.rules import program_rules
from fmlock.gate.rules.check_rules import CHECKERS
from fmlock.gate.rules.rule import matches_any


@frozen(slots=False)
class SimpleCommand:
    """A command's expanded words, with the directory, variables and standard input that it runs with."""

    words: list[str]
    cwd: str
    variables: Mapping[str, str]
    stdin: str = ANY

    @property
    def program(self) -> str:
        """The name that the program's rule is filed under, or "" if its directory suggests somebody's script."""
        directory, name = os.path.split(self.words[0] if self.words else "")
        if sys.platform == "win32":
            name = re.sub(r"\.(exe|cmd)$", "", name.lower())
            directory = re.sub(r"venv/Scripts$", "venv/bin", directory.replace("\\", "/"))
        name = re.sub(r"^(python|pip)[\d.]+$|^(fmlock)(?:\.exe|[@=\[].*)$", r"\1\2", name)
        name = re.sub(r"(?<=.)@[\w.^~]+$", "", name)  # `npx jest@29`
        name = name[1:] if name[:1] == "g" and name[1:] in program_rules.GNU_PREFIXED.split() else name
        is_scope = re.fullmatch(r"@[\w-]+", directory)  # `npx @biomejs/biome`
        known = (
            not directory
            or (is_scope and name in CHECKERS)
            or name in program_rules.LAUNCHERS
            or matches_any(directory, program_rules.PROGRAM_DIRECTORIES)
        )
        return name if known else ""

    def find_roots(self) -> list[str]:
        """The paths that a `find` command starts its search from."""
        roots: list[str] = []
        rest, leading = iter(self.words[1:]), True
        for word in rest:
            # BSD's options and GNU's come before the roots. BSD's -f names one.
            if leading and (found := re.fullmatch(r"-[HLPEXdsx]*(f)?|-O\d|--|(-D)", word)):
                value = next(rest, "") if found[1] or found[2] else ""
                roots += [value] if found[1] else []
            elif word.startswith(("-", "(", "!")):
                break
            else:
                roots.append(word)
                leading = False
        return roots or ["."]

    def output(self, path_judge: PathJudge) -> str:
        """What the command prints, with marks for the parts that are not known."""
        program, arguments = self.program, self.words[1:]
        operands = [word for word in arguments if not word.startswith("-")]
        literal = not any(is_dynamic(word) or is_pattern(word) for word in (self.cwd, *arguments))
        if program == "pwd":
            return self.cwd
        if program == "cat" and not arguments:
            return self.stdin.rstrip("\n")
        if program == "echo" and operands == arguments and "\\" not in "".join(operands):
            return " ".join(operands)
        if program == "mktemp" and set(arguments) <= {"-d", "-q", "--directory"}:
            return locate(FRESH_NAME, self.variables.get("TMPDIR") or "/tmp")
        if program in ("nproc", "seq") or (
            program == "date" and re.fullmatch(r"\+[%YmdHMSsFTN_-]+", "".join(arguments))
        ):
            return NUMBER
        if program in ("dirname", "basename") and literal and len(arguments) == len(operands) == 1:
            return os.path.split(operands[0].rstrip("/"))[1 if program == "basename" else 0] or "."
        if literal and self.words == ["git", "rev-parse", "--show-toplevel"]:
            real = path_judge.resolve(self.cwd)
            return (real and path_judge.checkout_of(real)) or NAME
        if program == "find" and not {"-printf", "-ls", *program_rules.FIND_RUNS} & set(arguments):
            roots = self.find_roots()
            return locate(BELOW, roots[0]) if len(roots) == 1 else NAME
        if program in program_rules.FILTERS and self.stdin != ANY and "-o" not in arguments:
            names = [word for word in operands if not word.isdigit()]
            if len(names) <= (1 if program == "grep" else 0) and is_dynamic(self.stdin):
                return self.stdin
        if program in program_rules.PRINTS_NAMES or plain(" ".join(self.words[:2])) in program_rules.PRINTS_NAMES:
            return NAME
        return NAME if program in ("grep", "rg", "git") and set(arguments) & set(program_rules.NAME_OPTIONS) else ANY
