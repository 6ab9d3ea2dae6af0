"""Marks for words whose text is only partly known. A control character stands for each part that is not."""

ANY = "\0"  # anything at all, an option included
NAME = "\1"  # some file or revision name, so no option
BELOW = "\2"  # some path under the directory that comes before it
NUMBER = "\3"  # some digits, such as a pid or a date
STAR, QUERY, BRACKET = "\4", "\5", "\6"  # an unquoted *, ? and [

AS_GLOB = str.maketrans("*?[", STAR + QUERY + BRACKET)
AS_TEXT = str.maketrans(STAR + QUERY + BRACKET, "*?[")
_SHOWN = str.maketrans({ANY: "$...", NAME: "$...", BELOW: "...", NUMBER: "0"}) | AS_TEXT


def is_dynamic(word: str) -> bool:
    """Does the word have a part, other than a number, that is not known until the command runs?"""
    return ANY in word or NAME in word or BELOW in word


def is_pattern(word: str) -> bool:
    """Does the word have an unquoted glob character, or an unknown number, which is matched like one?"""
    return STAR in word or QUERY in word or BRACKET in word or NUMBER in word


def plain(word: str) -> str:
    """The word with its marks replaced by text that a person can read."""
    return word.translate(_SHOWN)
