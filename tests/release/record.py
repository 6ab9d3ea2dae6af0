"""Writes surface/*.txt from the released commit, never from the working tree.

    python -m tests.release.record && git diff --exit-code tests/release/surface

shows that the listings are the release's. Run it after changing a tour, and edit no listing.
"""

import tempfile
from contextlib import closing
from pathlib import Path

from tests.release.facts import Facts, listing
from tests.release.installation import RELEASED, Installation, build
from tests.release.tours import TOURS
from tests.support import World


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        (root / ".git").touch()  # ends the search for a home
        build(root / "builds")
        released = Installation(root / "installed", root / "builds", RELEASED)
        for part, tour in TOURS.items():
            facts = Facts(released)
            with closing(World(root / part)) as world:
                tour(world, facts)
            listing(part).write_text("".join(f"{line}\n" for line in sorted(facts.lines)), encoding="utf-8")
            print(f"{part}: {len(facts.lines)} facts")


if __name__ == "__main__":
    main()
