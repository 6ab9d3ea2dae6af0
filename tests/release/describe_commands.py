"""Prints the commands, options and arguments, one fact a line. It is run by the installation that it describes."""

import click

from fmlock.cli.main import cli


def parameter(name, labels, each):
    facts = each.to_info_dict()
    for label in labels:
        takes = "nothing" if facts.get("is_flag") else "any number of values" if each.nargs < 0 else "a value"
        yield f"{name}: {label} takes {takes}"
        if each.multiple:
            yield f"{name}: {label} can be repeated"
        yield from (f"{name}: {label} accepts {choice}" for choice in facts["type"].get("choices", ()))
    if each.required:
        yield f"{name} requires {labels[0]}"
    elif facts["default"] is not None and not facts.get("is_flag"):
        yield f"{name}: {labels[0]} defaults to {facts['default']!r}"


def describe(name, command, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    yield name
    if not (context.allow_interspersed_args or isinstance(command, click.Group)):
        yield f"{name}: options end at the first argument"
    parameters = command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    for each in parameters:
        labels = [f"argument {arguments.index(each) + 1}"] if each in arguments else [*each.opts, *each.secondary_opts]
        yield from parameter(name, labels, each)
    if isinstance(command, click.Group):
        if not command.invoke_without_command:
            yield f"{name} requires a subcommand"
        for verb in command.list_commands(context):
            yield from describe(f"{name} {verb}", command.get_command(context, verb), context)


if __name__ == "__main__":
    print(*describe("fmlock", cli), sep="\n")
