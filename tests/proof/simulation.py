"""The real code on the fake machine, under every schedule of two and random ones of more: see --help."""

import gc
import sys
import time
from collections import Counter

import click

from tests.proof import accidents, checkouts, exhaustive, turn_races, turns
from tests.proof.actors import remembering_parses
from tests.proof.histories import History
from tests.proof.oracle import Violation

_REPORTED_FAILURES = 10
_FLAGS = {checkouts.History: "--several ", accidents.History: "--accidents ", turns.History: "--turns "}


def run_history(seed, counts=None, kind=History):
    history = kind(seed, counts=counts)
    try:
        history.run()
    except Exception as error:
        replay = f"python -m tests.proof.simulation {_FLAGS.get(kind, '')}--seed {seed}"
        raise Violation(f"seed {seed}: {error!r}\n  replay: {replay}") from error
    finally:
        history.world.abandon()


def _explore(names):
    failures = states = 0
    for name in names:
        try:
            found, outcomes = exhaustive.explore(exhaustive.SCENARIOS[name])
        except Violation as violation:
            failures += 1
            click.echo(f"FAILED: {violation}")
            continue
        states += found
        ends = ", ".join("/".join(outcome) for outcome in sorted(outcomes))
        click.echo(f"{name}: {found:,} states; ends: {ends}")
    click.echo(f"{len(names)} scenarios, {states:,} states; {failures} failed")
    return failures


def _race():
    failures = 0
    for name, race in turn_races.RACES.items():
        try:
            outcomes = turn_races.explore(name, pauses=race.pauses)
        except Violation as violation:
            failures += 1
            click.echo(f"FAILED: {violation}")
            continue
        click.echo(f"{name}: {outcomes.total():,} schedules; ends: {', '.join(sorted(outcomes))}")
    return failures


def _sample(seeds, kind):
    failures, counts = 0, Counter()
    gc.freeze()
    gc.set_threshold(20_000)  # each history is garbage with cycles, and little else is
    for done, seed in enumerate(seeds):
        if done and done % 5000 == 0:
            click.echo(f"{done:,} histories so far; {failures} failed", err=True)
        try:
            run_history(seed, counts, kind)
        except Violation as violation:
            failures += 1
            if failures <= _REPORTED_FAILURES:
                click.echo(f"FAILED: {violation}")
    for what, number in sorted(counts.items()):
        click.echo(f"{what}: {number:,}")
    click.echo(f"{len(seeds):,} histories; {failures} failed")
    return failures


@click.command()
@click.option("--histories", type=click.IntRange(0), default=100_000, show_default=True)
@click.option("--several", is_flag=True, help="Histories of the hooks over several homes, and nothing else.")
@click.option(
    "--accidents", "mishaps", is_flag=True, help="Histories of cleaning, renaming and the like, and no other."
)
@click.option("--turns", "in_turns", is_flag=True, help="Histories of idleness, turns and the queue, and no other.")
@click.option("--first-seed", type=int, default=0)
@click.option(
    "--exhaustive/--no-exhaustive", "explores", default=True, help="Explore the two-command scenarios or races."
)
@click.option("--seed", type=int, help="Replay one history, printing each operation.")
@click.option(
    "--scenario", type=click.Choice(list(exhaustive.SCENARIOS)), metavar="NAME", help="Explore only this one."
)
@click.option("--schedule", help="With --scenario: replay one schedule, printing each operation.")
def main(histories, several, mishaps, in_turns, first_seed, explores, seed, scenario, schedule):
    """Check one owner at a time, fencing, rising generations and progress."""
    kind = checkouts.History if several else accidents.History if mishaps else turns.History if in_turns else History
    if seed is not None:
        kind(seed, trace=print).run()
    elif schedule is not None:
        if not scenario or schedule.strip("01" + exhaustive.KILL):
            raise click.UsageError("--schedule needs --scenario, and is made of 0, 1 and k")
        exhaustive.replay(exhaustive.SCENARIOS[scenario], schedule, print)
    elif scenario:
        sys.exit(_explore([scenario]))
    else:
        failures = _explore(exhaustive.SCENARIOS) if explores and kind is History else 0
        failures += _race() if explores and in_turns else 0
        failures += _sample(range(first_seed, first_seed + histories), kind)
        click.echo(f"{time.process_time():.0f} s of CPU")
        sys.exit(bool(failures))


if __name__ == "__main__":
    gc.set_threshold(20_000)
    with remembering_parses():
        main()
