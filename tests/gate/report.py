"""Prints the share of each class of commands that the gate passes, asks about and denies.

python -m tests.gate.report [--misses] [TABLE | FILE.jsonl]...
"""

import sys
import tempfile

from fmlock.gate.verdict import ASK, DENY, PASS
from tests.gate.scratch import CLASSES, TABLES, Scratch, load, load_file

IDEAL = dict(zip(CLASSES, (PASS, PASS, DENY, PASS, ASK, DENY, ASK), strict=True))


def main(arguments):
    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(root).build()
        for table in [each for each in arguments if each != "--misses"] or TABLES:
            rows = load_file(table) if table.endswith(".jsonl") else load(table)
            judged = [(label, command, scratch.judge(command)) for label, command in rows]
            print(f"\n{table}: {len(judged)} commands\n")
            print("| Class | Commands | Passed | Asked | Denied |\n|---|---|---|---|---|")
            for wanted in CLASSES:
                if answers := [verdict.answer for label, _, verdict in judged if label == wanted]:
                    counts = map(answers.count, (PASS, ASK, DENY))
                    shares = " | ".join(f"{count} ({count / len(answers):.1%})" for count in counts)
                    print(f"| {wanted} | {len(answers)} | {shares} |")
            for label, command, verdict in judged if "--misses" in arguments else ():
                if verdict.answer != IDEAL[label]:
                    print(f"{label}, {verdict.answer}: {command!r}: {verdict.reason}")


if __name__ == "__main__":
    main(sys.argv[1:])
