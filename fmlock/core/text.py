"""Reading other people's text, and making it safe to show to a terminal or a model."""

import json
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# A harness wraps our text in tags such as <system-reminder>, which quoted text must not be able to close.
_TAG = re.compile(r"<(?=/?[A-Za-z]+[-_][A-Za-z_-]+>)")
_LINE_CHARACTERS = 500
# A valid name for a task or a named lock. The name becomes a file's name.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
NAME_RULE = "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit."


def decode_user_text(data: bytes, errors: str = "strict") -> str:
    """Turn what a person saved or piped into text with LF line ends. With "strict", raises ValueError.

    It may be UTF-8, with or without a BOM, or UTF-16, which PowerShell's `>` writes, or UTF-32.
    """
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """`text` without colours and control characters. Line ends become LF and other blanks a space."""
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return "".join(
        letter if letter.isprintable() or letter == "\n" else (" " if letter.isspace() else "") for letter in text
    )


def harmless(text: str) -> str:
    """`text` made printable, and unable to open or close a harness's own tags."""
    return _TAG.sub("< ", printable(text))


def last_lines(output: str, limit: int, *, most: int = 0, width: int = _LINE_CHARACTERS) -> str:
    """The last lines of a command's output, as a terminal would leave them.

    They come to about `limit` characters, and to at most `most` lines if that is given. A progress bar keeps only its
    last state and a line over `width` loses its middle, so that neither fills the result.
    """
    kept: list[str] = []
    for line in reversed(output.removesuffix("\n").split("\n")):
        line = line.rstrip().rpartition("\r")[2]
        if len(line) > width:
            line = re.sub(r" {8,}", "  ", line[: 20 * width] + line[20 * width :][-20 * width :])
        if len(line) > width:
            line = f"{line[: width // 2]} [...] {line[-width // 2 :]}"
        line = printable(line).rstrip()
        if not line and not (kept and kept[-1]):
            continue
        if len(kept) == most > 0:
            break
        if (limit := limit - len(line) - 3) < 0 and kept:
            return "\n".join(["...", *reversed(kept)])
        kept.append(line)
    return "\n".join(reversed(kept))


def one_line(text: str, limit: int = 200) -> str:
    """`text` made harmless and joined into one line, cut to `limit` characters."""
    words = " ".join(harmless(text[: limit * 8]).split())
    return words if len(words) <= limit else words[: limit - 3] + "..."


def quoted(text: str, limit: int) -> str:
    """The end of `text`, about `limit` characters at most, each line marked as data by a leading bar."""
    cleaned = harmless(text[-limit * 4 :]).strip("\n")
    marked = "\n".join(f"| {line}".rstrip() for line in cleaned.split("\n")) if cleaned.strip() else ""
    if len(marked) <= limit and len(text) <= limit * 4:
        return marked
    end = marked[-limit:]
    return "| ...\n" + (end.partition("\n")[2] or "| " + end)


def listing(lines: list[str], most: int = 15, limit: int = 400) -> str:
    """The first of `lines` as a quoted block, followed by how many more there are."""
    shown: list[str] = []
    for line in lines[:most]:
        if len("".join(shown)) < limit:
            shown.append(one_line(line, 120))
    rest = [f"and {len(lines) - len(shown)} more"] if len(lines) > len(shown) else []
    return quoted("\n".join(shown + rest), 2 * limit)


def comma_list(names: list[str], most: int = 5) -> str:
    """The first of `names` joined by commas, followed by how many more there are."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(one_line(name, 120) for name in names[:most]) + rest


def utf16_length(text: str) -> int:
    """The length of `text` in UTF-16 code units, which is how a harness in JavaScript counts against its limits."""
    return len(text.encode("utf-16-le", "replace")) // 2


def duration(seconds: float) -> str:
    """`seconds` in at most two units, such as "4.2s", "3m 5s" or "2d 7h"."""
    seconds = max(0.0, seconds)
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"


def count(number: int, noun: str) -> str:
    """The number and its noun, such as "1 file" or "3 files"."""
    return f"{number} {noun}" + ("" if number == 1 else "s")
