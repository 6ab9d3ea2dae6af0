"""The gate's answer."""

from typing import Literal

from attrs import evolve, frozen

from fmlock.core.literals import values_of

Answer = Literal["pass", "ask", "deny"]
PASS, ASK, DENY = values_of(Answer)
_STRICTNESS = {PASS: 0, ASK: 1, DENY: 2}
_QUOTE_LIMIT = 80


@frozen(slots=False)
class Verdict:
    """The gate's answer on a tool call or a part of one.

    PASS means no objection, never an approval. `reason` is a lower-case clause that is safe to show.
    """

    answer: Answer
    reason: str
    needs_person: bool = False  # the call has fmlock's own takeover, release --force or trust
    touches_state: bool = False  # the call would change fmlock's own state files
    forbidden: bool = False  # the `deny` setting matches a part of the call
    takes_home: bool = False  # an fmlock command in the call acquires a home that is free
    placed: bool = False  # the verdict counts against the home being judged, wherever the command runs
    shared: bool = False  # the call destroys something of that home's that all checkouts share, such as a stash


NO_OBJECTION = Verdict(PASS, "nothing in it writes in the project")


def strictest(*verdicts: Verdict) -> Verdict:
    """The first of the strictest verdicts, carrying the flags of them all."""
    chosen = max(
        verdicts,
        key=lambda each: (_STRICTNESS[each.answer], each.needs_person, each.touches_state),
        default=NO_OBJECTION,
    )
    return evolve(
        chosen,
        needs_person=any(each.needs_person for each in verdicts),
        touches_state=any(each.touches_state for each in verdicts),
        forbidden=any(each.forbidden for each in verdicts),
        takes_home=any(each.takes_home for each in verdicts),
        placed=any(each.placed for each in verdicts),
        shared=any(each.shared for each in verdicts),
    )


def quote(text: str) -> str:
    """Puts a user's text in backticks: shortened, on one line, and unable to close its own quotes."""
    if len(text) > _QUOTE_LIMIT:
        half = _QUOTE_LIMIT // 2
        text = f"{text[: half - 3]}...{text[-half:]}"
    return "`" + "".join(each if each.isprintable() and each != "`" else "?" for each in text) + "`"
