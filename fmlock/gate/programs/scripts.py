"""What sed and awk programs do beyond printing."""

import re

from fmlock.gate.marks import is_dynamic, plain

SCRIPT_LIMIT = 4000  # characters; some of these patterns take quadratic time
# Atomic groups, since Python before 3.11.5 mismatches a group with a possessive quantifier.
_ADDRESS = r"(?:[\d$~+]+|/(?>(?:[^/\\\n]|\\.)*)/[IM]*|\\(.)(?>(?:\\.|(?!\1).)*)\1)"
_SED_ADDRESS = rf"[\s,!]*(?>(?:{_ADDRESS}[\s,!]*)*)"
_SED_SUBSTITUTE = r"[sy](.)(?>(?:\\.|(?!\1).)*)\1(?>(?:\\.|(?!\1).)*)\1[gpiImM\d]*"
_SED_PRINTING = r"[;{}=dDgGhHnNpPxzF]|[lqQ] *\d*|[:btT][^;\n]*|[#rR][^\n]*|[aic](?>(?:\\.|[^\n\\])*)"
_AWK_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"'
_AWK_REGEX = r"(?:^|(?<=[(,~!{};&|\n]))[ \t]*/(?>(?:[^/\\\n]|\\.)+)/"


def sed_outputs(script: str) -> list[str] | None:
    """The files that a sed script's `w` commands write. None if the script runs a command or cannot be read."""
    if is_dynamic(script) or len(script) > SCRIPT_LIMIT:
        return None
    script, at, outputs = plain(script), 0, []
    address, substitute, printing = (
        re.compile(each, re.DOTALL) for each in (_SED_ADDRESS, _SED_SUBSTITUTE, _SED_PRINTING)
    )
    while (lead := address.match(script, at)) and (at := lead.end()) < len(script):
        if script[at] in "wW":
            name = script[at + 1 :].partition("\n")[0]
            outputs.append(name.strip())
            at += len(name) + 1
        elif found := substitute.match(script, at) or printing.match(script, at):
            at = found.end()
        else:
            return None
    return outputs


def awk_only_prints(program: str) -> bool:
    if is_dynamic(program) or len(program) > SCRIPT_LIMIT:
        return False
    code = re.sub(f"{_AWK_STRING}|{_AWK_REGEX}", " ", plain(program)).replace("||", " ")
    if "system" in code or "|" in code or "@" in code:
        return False
    # After `print`, a `>` redirects, unless it is in brackets. A comma or a backslash continues the line.
    code = re.sub(r"[,\\]\s*\n", " ", code)
    printed = (statement.partition("print")[2] for statement in re.split(r"[;}\n]", code))
    return not any(">" in re.sub(r"\([^()]*\)", "", each) for each in printed)
