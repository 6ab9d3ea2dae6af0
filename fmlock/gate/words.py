"""Expansion: from a word's source text to the arguments that a program would get."""

import re
from collections.abc import Callable

from tree_sitter import Node

from fmlock.gate.marks import ANY, AS_GLOB, AS_TEXT, NAME, NUMBER, is_dynamic, is_pattern
from fmlock.gate.syntax import SIZE_LIMIT, Budget, Unreadable

# More marks like those of marks.py, used only while a word is being expanded.
_SPLIT, _QUOTED, _OPEN, _COMMA, _CLOSE = "\x0e\x0f\x10\x11\x12"
RESERVED = frozenset("\0\1\2\3\4\5\6\x0e\x0f\x10\x11\x12")
_AS_VALUE = AS_GLOB | str.maketrans(" \t\n", _SPLIT * 3)
_AS_SOURCE = _AS_VALUE | str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_FINISHED = str.maketrans(_OPEN + _COMMA + _CLOSE + _SPLIT, "{,} ", _QUOTED)
_SPECIAL = re.compile(r"""[\\'"$`\n]|[<>]\(""")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_NUMERIC = ("$", "?", "#", "!", "RANDOM", "BASHPID", "PPID", "SECONDS", "LINENO", "UID")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_UNPARSED = "the command could not be parsed"


class Expander:
    """Expands the words of a script as the shell would, with marks for the parts that are not known.

    It reads the source text, not the tree, since the grammar misses variables and backquotes in several places.
    `substitute` judges an inner command, given as a node or as text, and returns what it prints.
    """

    def __init__(
        self,
        text: str,
        root: Node,
        variable: Callable[[str], str],
        substitute: Callable[[Node | str], str],
        budget: Budget,
    ) -> None:
        self._text, self._root, self._budget = text, root, budget
        self._variable, self._substitute = variable, substitute

    def fields(self, start: int, end: int) -> list[str]:
        """The arguments that the word at this span becomes. Globs are not matched, but kept as marks."""
        return [
            self._tilde(field).translate(_FINISHED)
            for choice in self._braces(self._scan(start, end))
            for field in choice.split(_SPLIT)
            if field
        ]

    def value(self, start: int, end: int) -> str:
        """An assignment's value, which is never split."""
        return self._tilde(self._scan(start, end, split=False)).translate(_FINISHED)

    def document(self, start: int, end: int) -> str:
        """Expands text in which quotes are ordinary characters, such as a here-document."""
        return self._scan(start, end, document=True).translate(_FINISHED)

    def _scan(self, at: int, end: int, *, split: bool = True, document: bool = False) -> str:
        """Removes the quotes and replaces the expansions in a span of the source.

        With `split`, unquoted white space, globs and braces become marks. `document` is as for that method.
        """
        text, parts, quoted, size = self._text, [], document, 0
        with self._budget:
            while at < end:
                special = _SPECIAL.search(text, at, end)
                stop = special.start() if special else end
                parts.append(text[at:stop].translate(_AS_SOURCE) if split and not quoted else text[at:stop])
                if not special:
                    break
                char, at = special.group(), special.end()
                if char == "\\":
                    escaped, at = text[at : min(at + 1, end)], at + 1
                    kept = quoted and escaped not in '$`"\\'
                    part = "" if escaped == "\n" else "\\" + escaped if kept else _QUOTED + escaped
                elif char == '"' and not document:
                    part, quoted = _QUOTED, not quoted
                elif quoted and char not in "$`":
                    part = char
                elif char == "\n":
                    raise Unreadable(_UNPARSED)  # the grammar has run two commands together
                elif char == "'":
                    close = self._closing(r"[^']*'", at, end)
                    part, at = _QUOTED + text[at : close - 1], close
                elif char == "$" and not quoted and text.startswith("'", at):
                    close = self._closing(r"(?>(?:[^'\\]|\\.)*)'", at + 1, end)
                    inner = text[at + 1 : close - 1].replace("\\n", "\n").replace("\\t", "\t")
                    part, at = _QUOTED + (ANY if "\\" in inner else inner), close
                else:
                    part, at = self._expansion(stop, end)
                    part = part.translate(_AS_VALUE) if split and not quoted else part
                parts.append(part)
                if (size := size + len(part)) > SIZE_LIMIT:
                    raise Unreadable("the command expands to too much text to follow")
        if quoted and not document:
            raise Unreadable(_UNPARSED)
        return "".join(parts)

    def _expansion(self, at: int, end: int) -> tuple[str, int]:
        """The value of the expansion that starts at `at`, and the index where it ends."""
        text = self._text
        self._budget.spend()
        if text[at] == "`":
            close = self._closing(r"(?>(?:[^`\\]|\\.)*)`", at + 1, end)
            return self._substitute(re.sub(r"\\([`$\\])", r"\1", text[at + 1 : close - 1])), close
        if text.startswith("$((", at) and (sum_ := re.compile(r"\$\(\([\w\s$+*/%-]*\)\)").match(text, at)):
            return NUMBER, sum_.end()
        if braced := re.compile(r"\$\{(\w+)\}").match(text, at, end):
            return self._lookup(braced.group(1)), braced.end()
        if text.startswith(("(", "{"), at + 1):
            node = self._node_at(at)
            if node.type == "process_substitution":
                self._substitute(node)
                return "/dev/fd/63", node.end_byte
            if node.type == "command_substitution":
                return self._substitute(node), node.end_byte
            if node.type == "arithmetic_expansion":
                self.document(at + 3, node.end_byte)
                return NUMBER, node.end_byte
            return self._parameter(at + 2, node.end_byte - 1), node.end_byte
        name = _VARIABLE.match(text, at + 1, end)
        return (self._lookup(name.group()), name.end()) if name else ("$", at + 1)

    def _parameter(self, start: int, end: int) -> str:
        """The value of a parameter expansion, given the span between `${` and `}`."""
        found = _VARIABLE.match(self._text, start, end)
        name, at = (found.group(), found.end()) if found else ("", start)
        value, operation = self._lookup(name), self.document(at, end)
        if not operation or name == "#":
            return value
        if name == "!" or operation.startswith(("=", ":=", "@P")):
            raise Unreadable("the command sets or runs a variable indirectly")
        if operation.startswith((":-", ":?")) and value and not is_dynamic(value):
            return value
        if operation.startswith(":-") and name == "TMPDIR" and not operation.strip(":-/tmp"):
            return operation[2:]
        if operation.startswith("%") and not (is_dynamic(value) or is_pattern(value)):
            suffix = operation.lstrip("%")
            if re.fullmatch(r"[\w./-]+", suffix):
                return value.removesuffix(suffix)
        return NAME if operation[0] in "%#" and ANY not in value and "-" not in value else ANY

    def _lookup(self, name: str) -> str:
        return NUMBER if name in _NUMERIC else self._variable(name)

    def _node_at(self, at: int) -> Node:
        """The tree's node for the substitution or expansion that starts at `at`. Raises if the grammar saw none."""
        node = self._root.descendant_for_byte_range(at, at + 1)
        parent = node and node.parent
        if parent is None or parent.type not in (*_SUBSTITUTIONS, "expansion", "arithmetic_expansion"):
            raise Unreadable(_UNPARSED)
        if parent.end_byte <= at or self._text[parent.start_byte : at].strip():
            raise Unreadable(_UNPARSED)
        return parent

    def _closing(self, pattern: str, at: int, end: int) -> int:
        """The index just after a closing quote, which `pattern` finds from `at`. Raises if there is none."""
        found = re.compile(pattern, re.DOTALL).match(self._text, at, end)
        if not found:
            raise Unreadable(_UNPARSED)
        return found.end()

    def _braces(self, word: str) -> list[str]:
        """The words that brace expansion makes: two for `{a,b}`, and one with a mark for a range."""
        done, pending = [], [word]
        while pending:
            word = pending.pop()
            self._budget.spend(1 + len(word) // 1000)
            close = word.find(_CLOSE)
            if close < 0:
                done.append(word)
                continue
            start = word.rfind(_OPEN, 0, close)
            before, inner, after = word[: max(start, 0)], word[start + 1 : close], word[close + 1 :]
            if start < 0:
                choices = [inner + "}"]
            elif _COMMA in inner:
                choices = inner.split(_COMMA)
            elif re.fullmatch(r"\d+\.\.\d+(\.\.\d+)?", inner):
                choices = [NUMBER]
            else:
                choices = [NAME if re.fullmatch(r"\w\.\.\w", inner) else "{" + inner + "}"]
            self._budget.spend(len(choices) - 1)
            pending += [before + choice + after for choice in reversed(choices)]
        return done

    def _tilde(self, word: str) -> str:
        """Expands a `~` at the start of the word or after `name=`."""
        found = re.match(r"(\w+=)?~([\w+-]*)(?=/|$)", word)
        if not found:
            return word
        folder = self._variable({"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(found.group(2), ""))
        return (found.group(1) or "") + folder.translate(AS_TEXT) + word[found.end() :]
