"""Translates simple PowerShell into a shell command that the gate can judge."""

import shlex

_READS = (
    "get-childitem gci ls dir get-content gc cat type get-item gi get-location pwd select-string sls test-path "
    "resolve-path get-command get-date get-process get-filehash select-object select sort-object measure-object "
    "format-table format-list out-string out-null write-output write-host echo convertfrom-json"
)
_CHANGES_DIRECTORY = ("set-location", "sl", "cd", "chdir", "push-location", "pushd")
_PROGRAMS = ("git", "gh", "rg", "fmlock")  # names such as `cp` and `sort` mean something else in PowerShell
_SEPARATORS = (";", "|", "&&", "||", "\n")


def as_shell(command: str) -> str:
    """A shell command that the gate judges as it should judge this PowerShell command.

    Whatever cannot be translated becomes a call of `pwsh`, which the gate cannot read.
    """
    text, whole = command.replace("$null", "/dev/null"), shlex.join(["pwsh", "-c", command])
    if set(text) & set("$(){}@`#\u2018\u2019\u201c\u201d"):
        return whole
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";|&<>\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    parts: list[str] = []
    words: list[str] = []
    try:
        for token in [*lexer, "\n"]:
            if (token and not token.strip(";\n")) or token in _SEPARATORS:
                parts += [_statement(words), token if token.strip(";\n") else "\n"] if words else []
                words = []
            else:
                words.append(token)
    except ValueError:
        return whole
    return " ".join(parts)


def _statement(words: list[str]) -> str:
    """Translates one statement: a change of directory to `cd`, a read to `true`, and the unknown to `pwsh`."""
    name = words[0].lower()
    if name in _CHANGES_DIRECTORY:
        words = ["cd", *(word for word in words[1:] if word.lower() not in ("-path", "-literalpath"))]
    elif name in _READS.split():
        words = ["true", *words[1:]]
    elif name not in _PROGRAMS or "&" in words:
        words = ["pwsh", *words]
    return " ".join(
        word if word in (">", ">>", ">&") or (word[:2] == "~/" and " " not in word) else shlex.quote(word)
        for word in words
    )
