"""The `[[startup]]` and `[[network]]` tables."""

import cattrs

from fmlock.settings.schema import COMMAND, FLAG, KEYS, TEXT
from fmlock.settings.values import Argv, Step

_converter = cattrs.Converter(forbid_extra_keys=True)
# cattrs' own hooks would coerce: "false" to True, and 5 to "5".
_converter.register_structure_hook(bool, lambda value, _: FLAG(value))
_converter.register_structure_hook(str, lambda value, _: TEXT(value))
_converter.register_structure_hook(Argv, lambda value, _: COMMAND(value))


def read_steps(key: str, value: object, problems: list[str]) -> tuple[Step, ...]:
    """Turn the tables under `key` into steps, and append each fault to `problems`.

    A step with a misspelt `mutates` must not run as a harmless one, so any fault skips the whole step.
    """
    steps = []
    for number, entry in enumerate(value if isinstance(value, list) else [value], 1):
        try:
            if not isinstance(entry, dict):
                raise ValueError("must be a table with a command")
            steps.append(_converter.structure(entry, Step))
        except (ValueError, cattrs.BaseValidationError) as error:
            for line in cattrs.transform_error(error, f"{key}[{number}]", _explain):
                fault, _, where = line.rpartition(" @ ")
                problems.append(f"{where}: {fault}; the step is skipped")
    return tuple(steps)


def _explain(error: BaseException, _: object) -> str:
    """Word one of cattrs' errors for the user."""
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        names = sorted(error.extra_fields)
        misplaced = " (a top-level setting goes above the first table)" if KEYS.keys() & names else ""
        return f"unknown key {', '.join(names)}{misplaced}"
    return "is required" if isinstance(error, KeyError) else str(error)
