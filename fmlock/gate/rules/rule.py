"""What a rule can say about a program, and how a rule reads that program's arguments."""

from fnmatch import fnmatchcase

from attrs import field, frozen

from fmlock.gate.marks import ANY, NAME

# Effects: what a program does. Each comment continues the name, as in "WRITES each operand".
READS = "reads"
CHECKS = "checks"  # runs the project's code to test or lint it
UNKNOWN = "unknown"
WRITES = "writes"  # each operand, through a link
EDITS = "edits"  # each operand and all below it, or the link itself
REMOVES = "removes"
MAKES_DIRECTORY = "makes-directory"
COPIES, MOVES, LINKS = "copies", "moves", "links"  # to the last operand
WRITES_HERE = "writes-here"  # new files in the working directory
CHANGES_PROJECT = "changes-project"  # anything under the working directory
CHANGES_ENVIRONMENT = "changes-environment"  # the Python environment that it belongs to
CHANGES_CHECKOUT = "changes-checkout"
SYNCS_CHECKOUT = "syncs-checkout"  # changes git's records but no working file, so in the home it gets ASK
ADDS_WORKTREE, REMOVES_WORKTREE = "adds-worktree", "removes-worktree"
CLONES = "clones"
DOWNLOADS = "downloads"  # a file named after the URL, unless an option names it
COPIES_BLOCKS = "copies-blocks"  # to its `of=` operand
RUNS = "runs"  # its operands, as a command
TASK = "task"  # runs the task that its first operand names
TASKS = "tasks"  # each operand names one
TASK_OR_PROGRAM = "task-or-program"
SCRIPT = "script"  # of a JavaScript package, or else a tool installed in it
SCRIPTS = "scripts"  # each operand names one
# Programs with a language of their own.
SHELL, FIND, XARGS, SED, AWK, FMLOCK = "shell", "find", "xargs", "sed", "awk", "fmlock"
PYTHON, NODE = "python", "node"


@frozen(slots=False)
class Rule:
    """How one program or subcommand takes its arguments, and what it does with them.

    Lists of options are strings with spaces between, such as "-o --output".
    """

    does: str  # one of the effects above
    when: dict[str, str] = field(factory=dict)  # options that change `does`; the first match wins
    bare: str = ""  # `does` when there is no operand
    verbs: "dict[str, Rule]" = field(factory=dict)  # subcommands; any other gets `does`
    valued: str = ""  # other options that take a value
    outputs: str = ""  # options whose value is a file that gets written
    into: str = ""  # options whose value is the directory that gets written
    chdir: str = ""  # options whose value is the working directory
    unsafe: str = ""  # options that run something, or write where the gate cannot tell; "*" is any use
    forgets: str = ""  # options that may unset variables for the command that it runs; "*" is any use
    skip: int = 0  # leading operands that are no targets
    skip_unless: str = ""  # options that stand in for those operands
    default: str = ""  # the operand when none is given
    settings: str = ""  # options whose `key=value` must be harmless
    tasks: str = ""  # options whose value names the tasks to run
    whole_options: bool = False  # `-count` is one option, not five
    after_dashes: bool = False  # the command that it runs starts after `--`


@frozen(slots=False)
class Arguments:
    """A command's words, split into options (each a name and a value) and operands."""

    options: list[tuple[str, str]]
    operands: list[str]
    hidden_option: bool  # a word that is not known yet could be an option

    def values(self, names: str) -> list[str]:
        """The value of each use of these options, whose names are separated by spaces. A flag gives ""."""
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]

    def first(self, names: str) -> str | None:
        """The name of the first of these options that the command has, or None."""
        wanted = names.split()
        return next((name for name, _ in self.options if name in wanted), None)


def read_arguments(rule: Rule, words: list[str], *, options_first: bool = False) -> Arguments:
    """Splits a command's words into options and operands, by its rule.

    It reads them as getopt does: `-ni`, `-ofile`, `--out=file`, and `--in-pl` for `--in-place`. With `options_first`,
    the first operand ends the options.
    """
    valued = f"{rule.valued} {rule.outputs} {rule.into} {rule.chdir} {rule.settings} {rule.tasks}".split()
    risky = f"{rule.unsafe} {rule.outputs} {rule.into}".split()
    risky += [name for names, does in rule.when.items() if does not in (READS, CHECKS) for name in names.split()]
    known = {*valued, *risky, *" ".join(rule.when).split()}
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    hidden = False
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if word == "--":
            operands += rest
        elif word == "-" or not word.startswith("-"):
            hidden |= word.startswith(ANY)
            operands.append(word)
            if options_first:
                operands += rest
        elif name.startswith("--") or name in known or rule.whole_options:
            hidden |= ANY in name or NAME in name
            if name not in known and len(name) > 4 and not rule.whole_options:
                name = next((each for each in risky if each.startswith(name)), name)
            options.append((name, next(rest, "") if name in valued and not equals else value))
        else:
            for index, letter in enumerate(word[1:], 2):
                hidden |= letter in (ANY, NAME)
                if "-" + letter in valued:
                    options.append(("-" + letter, word[index:] or next(rest, "")))
                    break
                options.append(("-" + letter, ""))
    return Arguments(options, operands, hidden)


def before_dashes(words: list[str]) -> list[str]:
    """The words before `--`, or all of them if there is none."""
    return words[: words.index("--")] if "--" in words else words


def matches_any(text: str, patterns: str) -> bool:
    """Does the text match any of these space-separated globs? Literal parts are tried first, to compile few."""
    return any(
        all(part in text for part in pattern.split("*")) and fnmatchcase(text, pattern) for pattern in patterns.split()
    )


def table(groups: dict[str, Rule]) -> dict[str, Rule]:
    """Turns each key such as "cat head tail" into one entry for each name."""
    return {name: rule for names, rule in groups.items() for name in names.split()}


READER, CHECKER, OTHER = Rule(READS), Rule(CHECKS), Rule(UNKNOWN)


def reading(verbs: str, *, bare: str = "", valued: str = "") -> Rule:
    """The rule for a program of which only these subcommands are known, and they only read."""
    return Rule(UNKNOWN, verbs=table({verbs: READER}), bare=bare, valued=valued)
