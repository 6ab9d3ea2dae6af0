"""A fault at each file operation in turn: python -m tests.proof.crashes [--help]"""

import sys
from collections import Counter
from contextlib import closing
from itertools import count, product

import click

from fmlock.errors import FmlockError
from tests.proof.cases import CASES
from tests.proof.oracle import Violation
from tests.proof.stages import POWER_SOME, FakeStage, RealStage

STAGES = {stage.name: stage for stage in (FakeStage, RealStage)}
HOMES = ("own", "firstmate")
# Which unsynced writes survive is drawn from a seed.
POWER_SEEDS = 8


def trial(stage, home, case, fault, index, goes_on, seed=0):
    """Returns whether the command had an operation with that index."""
    with closing(STAGES[stage](home == "firstmate", seed)) as scene:
        command, verify = CASES[case](scene)
        attempt = None
        try:
            attempt = scene.attempt(command, fault, index)
            verify(attempt, goes_on)
        except (Violation, FmlockError, OSError) as error:
            replay = f"--stage {stage} --home {home} --case {case} --fault '{fault}'"
            where = f"operation {index} ({attempt.at if attempt else '?'})"
            raise Violation(f"{error}\n  at {where}; replay: python -m tests.proof.crashes {replay}") from error
        return bool(attempt.at)


def sweep(stage, home, case, fault, *, first=0, stride=1, seeds=POWER_SEEDS):
    """Returns the number of operations that were hit."""
    variants = list(product((True, False), [0])) if fault != POWER_SOME else list(product([False], range(seeds)))
    for hit, index in enumerate(count(first, stride)):
        if not all(trial(stage, home, case, fault, index, goes_on, seed * 1000 + index) for goes_on, seed in variants):
            return hit
    raise AssertionError


@click.command()
@click.option("--stage", "stages", multiple=True, type=click.Choice(list(STAGES)), default=list(STAGES))
@click.option("--home", "homes", multiple=True, type=click.Choice(HOMES), default=HOMES)
@click.option("--case", "cases", multiple=True, type=click.Choice(list(CASES)), default=list(CASES))
@click.option("--fault", "faults", multiple=True, type=click.Choice(FakeStage.faults), default=FakeStage.faults)
def main(stages, homes, cases, faults):
    """Inject each fault at each file operation of each case, and check what is left."""
    totals, failures = Counter(), 0
    for stage, case in product(stages, cases):
        hits = 0
        for home, fault in product(homes, [each for each in faults if each in STAGES[stage].faults]):
            try:
                hits += (hit := sweep(stage, home, case, fault))
                totals[stage, fault] += hit
            except Violation as violation:
                failures += 1
                click.echo(f"FAILED: {violation}")
        click.echo(f"{stage} {case}: {hits:,} faults")
    for (stage, fault), hits in totals.items():
        click.echo(f"{stage}, {fault}: {hits:,}")
    click.echo(f"{totals.total():,} faults injected; {failures} sweeps failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
