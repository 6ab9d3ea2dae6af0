"""Keeping this machine's registrations out of the project's history, by a block in git's exclude file."""

import os
import re

from fmlock.core.registration import BLOCK_END, BLOCK_START
from fmlock.git.checkout import Checkout, as_pattern


def label(checkout: Checkout, project: str) -> str:
    """The label of a project's block, which tells its lines from other projects' even after a move."""
    linked = f" in worktree {os.path.basename(checkout.git_dir)}" if checkout.is_linked else ""
    return f"/{checkout.relative(project) or ''}{linked}"


def has_block(text: str, label: str) -> bool:
    return BLOCK_START + label in text.splitlines()


def patterns(checkout: Checkout, paths: list[str]) -> list[str]:
    """The exclude patterns for those of the paths that are in the checkout."""
    names = {name for path in paths if (name := checkout.relative(path))}
    return sorted(map(as_pattern, names))


def with_block(text: str, label: str, lines: list[str], known: list[str]) -> str:
    """`text` with these lines between two comments that carry `label`. No lines, no block.

    From an earlier block only the comments and the `known` lines are removed. Its other lines follow the new block.
    """
    end = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"  # git does not end a line at a lone CR
    first, last = BLOCK_START + label, BLOCK_END + label
    # A text without a final line end stays without one, so that uninstalling can restore it exactly.
    added_end = "" if text[-1:] in ("", "\n") else end
    opening, closing, ours = (
        rf"(?:^(?:{'|'.join(map(re.escape, each))})\r?\n)" for each in ([first], [last], [first, last, *known])
    )
    # A block whose closing comment is gone ends at the first line that is not ours.
    old = rf"(?m)({opening}(?:(?!{BLOCK_START}).*\n)*?{closing}|{opening}{ours}*|{closing})"
    before, *rest = re.split(old, text + added_end)
    rest[::2] = [re.sub(ours, "", block, flags=re.MULTILINE) for block in rest[::2]]
    return "".join([before, end.join([first, *lines, last, ""]) if lines else "", *rest]).removesuffix(added_end)
