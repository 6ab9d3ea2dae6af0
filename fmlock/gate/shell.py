"""Judges a shell command line by walking it as the shell would, without running anything.

The walk carries every state that the shell may be in (see shell_states.py), and judges each simple command in
each of them. Whatever it cannot follow is a question for the user, never a pass.
"""

import os
import re
import sys
from collections.abc import Mapping

from attrs import evolve
from tree_sitter import Node

from fmlock.gate.marks import ANY, AS_TEXT, NUMBER, is_dynamic, is_pattern
from fmlock.gate.paths.path_judge import PathJudge, locate, user_folder
from fmlock.gate.paths.targets import Targets
from fmlock.gate.programs.call import SimpleCommand
from fmlock.gate.programs.commands import CommandJudge, judge_assignment
from fmlock.gate.programs.effects import blame, unknown
from fmlock.gate.programs.lists import Lists
from fmlock.gate.programs.own import mentions_person_command
from fmlock.gate.rules.program_rules import PROGRAMS
from fmlock.gate.shell_states import Branches, ShellState, blurred, change_directory, merged
from fmlock.gate.syntax import SIZE_LIMIT, Budget, Pipeline, PipelinePart, Unreadable, parse, pipelines, word_spans
from fmlock.gate.verdict import ASK, DENY, NO_OBJECTION, PASS, Verdict, strictest
from fmlock.gate.words import RESERVED, Expander
from fmlock.git import worktrees
from fmlock.system.files import IfReachable

if sys.platform == "win32":
    from fmlock.system.windows_paths import with_slashes

_SIMPLE = ("command", "variable_assignment", "variable_assignments", "declaration_command", "unset_command")
_BUILTINS = ("cd", "pushd", "popd", "exit", "eval", "read", "break", "continue", "return")
_LOOP_TURNS = 3


def judge_command(
    command: str,
    cwd: str,
    path_judge: PathJudge,
    *,
    allow: tuple[str, ...] = (),
    deny: tuple[str, ...] = (),
    checks: tuple[str, ...] | None = (),
    environ: Mapping[str, str],
) -> Verdict:
    """The strictest verdict on any part of a shell command line. It never raises, and its work is bounded.

    `allow`, `deny` and `checks` are the lists of commands in the settings. `checks=None` turns all checks off.
    """
    if sys.platform == "win32":
        command, environ = with_slashes(command), {**environ, "HOME": user_folder(environ)}
    lists = Lists(allow, deny, checks if path_judge.knows_settings else None)
    judgement = Judgement(path_judge, lists, SimpleCommand([command[:SIZE_LIMIT]], cwd, environ))
    if len(command) <= SIZE_LIMIT and not RESERVED.isdisjoint(command):
        verdict = strictest(Verdict(ASK, "the command has control characters"), mentions_person_command(command))
        return judgement.placed(verdict, cwd, [command])
    return judgement.script(command, SimpleCommand([], cwd, environ))


class Judgement:
    """The judging of one command line: the budget, targets and rules that all its nested shells share."""

    def __init__(self, path_judge: PathJudge, lists: Lists, line: SimpleCommand) -> None:
        self._line = line
        self.budget = Budget()
        self.targets = Targets(path_judge, self.budget)
        self.commands = CommandJudge(self.targets, self.budget, lists, self.script, line.variables)

    def placed(self, verdict: Verdict, cwd: str, words: list[str]) -> Verdict:
        """Keeps an ASK only if the command concerns the home being judged or needs a person; else drops it.

        A command concerns the home that it runs in and any that it names. Other verdicts are returned unchanged.
        """
        if verdict.answer != ASK or verdict.placed:
            return verdict
        # A value that is not known until the command runs may come from anything that the whole line names.
        has_unknown_input = is_dynamic(cwd) or any(
            is_dynamic(word) or os.path.basename(word) == "xargs" for word in words
        )
        concerned = self.targets.counts_as_write(cwd, words) | (has_unknown_input and self._line_names_home())
        if concerned or verdict.needs_person:
            return evolve(verdict, placed=True)
        return evolve(NO_OBJECTION, takes_home=verdict.takes_home)

    def _line_names_home(self) -> bool:
        """Does the whole line concern the home? A line that asks git for other checkouts names them all."""
        path_judge, cwd, (text,) = self.targets.path_judge, self._line.cwd, self._line.words
        named = [text.replace("*", "")]
        if re.search(r"--git-common-dir|worktree +list", text) and (checkout := path_judge.repository(cwd)):
            with IfReachable():
                named += [each.root for each in worktrees.others(path_judge.system, checkout)]
        return path_judge.counts_as_write(cwd, named)

    def script(self, text: str, start: SimpleCommand) -> Verdict:
        """Judges `text` as the script of a new shell. `start.words` are its $0, $1 and so on."""
        verdicts: list[Verdict] = []
        state = ShellState(start.cwd).assign({str(index): word for index, word in enumerate(start.words)})
        try:
            if ANY in text:
                raise Unreadable("part of the script is not known until the command runs")
            Shell(self, text.translate(AS_TEXT), start.variables, verdicts).run([state])
        except Unreadable as stop:
            reason = str(stop)
        except RecursionError:
            reason = "the command is nested too deeply to follow"
        else:
            return strictest(*verdicts)
        text = text[: 10 * SIZE_LIMIT]
        doubt = strictest(Verdict(ASK, reason), mentions_person_command(text))
        known = [each for each in verdicts if each.answer != ASK or each.placed]
        return strictest(*known, self.placed(doubt, start.cwd, [text]))


class Shell:
    """Walks the syntax tree of one script, and appends a verdict for each command to `verdicts`.

    The walking methods take the states that the shell may be in, and return those that it may be in afterwards.
    """

    def __init__(self, shared: Judgement, text: str, environ: Mapping[str, str], verdicts: list[Verdict]) -> None:
        self._shared, self._text, self._environ, self._verdicts = shared, text, environ, verdicts
        # A mark in the text, such as find's `{}`, is parsed as a letter and read back as itself.
        self._root = parse(re.sub(r"[\1-\3]", "x", text), shared.budget)
        self._stdin = self._printed = ANY
        self._words: list[str] = []  # every word that the current pipeline stage names
        self._jumps: list[ShellState] = []  # where `break`, `continue` and `return` were met
        self._functions: dict[str, list[Node]] = {}

    def run(self, states: list[ShellState]) -> Branches:
        return self._sequence(self._root.children, states)

    def _sequence(self, nodes: list[Node], states: list[ShellState]) -> Branches:
        """Walks a list of statements, separated by `;`, `&` or new lines."""
        outcome = Branches(states, states)
        for node in nodes:
            if node.type == "&":
                outcome = Branches(states, states)  # the job before it ran in a subshell
            elif node.is_named and node.type != "comment":
                states = outcome.either
                outcome = self._and_or(node, states)
        return outcome

    def _and_or(self, node: Node, states: list[ShellState]) -> Branches:
        """Walks one statement: pipelines joined by `&&` and `||`."""
        outcome = Branches(states, [])
        for pipeline in pipelines(node):
            if pipeline.operator == "||":
                step = self._pipeline(pipeline, outcome.failure)
                outcome = Branches(merged(outcome.success + step.success), step.failure)
            else:
                step = self._pipeline(pipeline, outcome.success)
                outcome = Branches(step.success, merged(outcome.failure + step.failure))
        return outcome

    def _pipeline(self, pipeline: Pipeline, states: list[ShellState]) -> Branches:
        """Walks a pipeline, passing what each stage is known to print to the next as its input."""
        outer, outcome = self._stdin, Branches(states, states)
        for stage in pipeline.stages:
            outcome = self._stage(stage, states)
            self._stdin = self._printed
        self._stdin = outer
        if len(pipeline.stages) > 1:
            # The last stage has a subshell of its own in bash, and none in zsh.
            states = merged(states + outcome.either)
            return Branches(states, states)
        return Branches(outcome.failure, outcome.success) if len(pipeline.negations) % 2 else outcome

    def _stage(self, stage: PipelinePart, states: list[ShellState]) -> Branches:
        """Judges one pipeline stage in every state, and records one verdict for them all.

        A stage that is denied in one state and passes in another gets a question, unless it touches fmlock's state.
        """
        success, failure, verdicts, printed = [], [], [], set()
        outer, stdin, words = self._verdicts, self._stdin, self._words
        try:
            for state in states:
                self._verdicts, self._stdin, self._words = [], stdin, []
                with self._shared.budget:
                    step = self._run_stage(stage, state)
                success += step.success
                failure += step.failure
                printed.add(self._printed)
                verdicts.append(
                    strictest(*(self._shared.placed(each, state.cwd, self._words) for each in self._verdicts))
                )
        except Unreadable:
            outer += verdicts + (self._verdicts if self._verdicts is not outer else [])
            raise
        finally:
            self._verdicts, self._stdin, self._words = outer, stdin, words
        self._printed = printed.pop() if len(printed) == 1 else ANY
        verdict = strictest(*verdicts)
        if verdict.answer == DENY and not verdict.touches_state and any(each.answer == PASS for each in verdicts):
            verdict = evolve(verdict, answer=ASK, reason=f"depending on an earlier step, {verdict.reason}", placed=True)
        outer.append(verdict)
        return Branches(merged(success), merged(failure))

    def _run_stage(self, stage: PipelinePart, state: ShellState) -> Branches:
        """Walks one pipeline stage in one state: first its redirections, then its command."""
        node, redirects = stage.node, list(stage.redirects)
        if node is not None and node.type == "command":
            redirects += node.children_by_field_name("redirect")
        strays = [word for redirect in redirects for word in self._redirect(redirect, state)]
        if node is None or node.type in _SIMPLE:
            return self._simple(node, strays, state)
        if strays:
            raise Unreadable("the command could not be parsed")
        outcome = self._compound(node, state)
        self._printed = ANY
        return outcome

    def _redirect(self, node: Node, state: ShellState) -> list[Node]:
        """Judges a redirection, and returns the command's arguments that the grammar has put inside its node."""
        expander = self._expander(state)
        if node.type == "heredoc_redirect":
            parts = {child.type: child for child in node.children}
            start, body = parts["heredoc_start"], parts.get("heredoc_body")
            first, last = (body.start_byte, body.end_byte) if body else (0, 0)
            delimiter = self._text[start.start_byte : start.end_byte]
            if re.search(r"[;&|<>()]", delimiter) and not re.fullmatch(r"'[^']*'|\"[^\"]*\"", delimiter):
                raise Unreadable("the command could not be parsed")
            is_literal = re.search(r"""['"\\]""", delimiter)
            self._stdin = self._text[first:last] if is_literal else expander.document(first, last)
            return node.children_by_field_name("argument")
        operator = next(child.type for child in node.children if not child.is_named)
        words = [child for child in node.named_children if child.type != "file_descriptor"]
        if operator.endswith("-") or not words:
            return words
        first, end = word_spans(words, self._text)[0]
        names = expander.fields(first, end)
        if ">" in operator and self._text[first - 1 : first + 1] == ">!":  # zsh's `>|`
            after = [each for span in word_spans(words, self._text)[1:2] for each in expander.fields(*span)]
            names += after if names == ["!"] else [name[1:] for name in names]
        if "<" in operator:
            self._stdin = " ".join(names) if operator == "<<<" else ANY
        elif not (operator == ">&" and re.fullmatch(r"\d+-?|-", "".join(names))):
            self._words += names
            self._verdicts += (blame(operator, self._shared.targets.write(locate(name, state.cwd))) for name in names)
        return [word for word in words if word.start_byte >= end]

    def _simple(self, node: Node | None, strays: list[Node], state: ShellState) -> Branches:
        """Expands and judges a simple command or an assignment. `strays` are the arguments from `_redirect`."""
        children = [] if node is None else [node] if node.type == "variable_assignment" else node.children
        values: dict[str, str] = {}
        parts = list(strays)
        for child in children:
            if child.type == "variable_assignment":
                values |= self._assignment(child, state.assign(values))
            elif not child.type.endswith(("_redirect", "comment")):
                parts.append(child)
        if any(part.type == "subshell" for part in parts):  # `time ( ... )`
            if self._source(parts[0]) != "time":
                raise Unreadable("the command could not be parsed")
            return self._sequence([part for part in parts if part.type == "subshell"], [state])
        declares = node is not None and node.type == "declaration_command"
        if declares:
            words = [self._source(part) for part in parts]
            if not all(re.fullmatch(r"\w+|-[xrpaAg]+", word) for word in words):
                self._verdicts.append(unknown(" ".join(words)))
        else:
            expander = self._expander(state)
            words = [word for span in word_spans(parts, self._text) for word in expander.fields(*span)]
        if words[:1] == ["read"]:
            values.pop("IFS", None)
        self._verdicts += (judge_assignment(name, value) for name, value in values.items())
        # A search path is only read, and mostly inherited.
        self._words += [*words, *(value for name, value in values.items() if not name.endswith("PATH"))]
        if self._stdin != ANY:
            self._words.append(self._stdin)
        self._printed = ANY
        if not words or declares:
            state = state.assign(values)
            if words[:1] == ["export"]:
                state = evolve(state, exported=state.exported.union(values, words[1:]))
            return Branches([state], [state])
        # A program sees a variable only if it is exported, which an earlier command line may have done.
        unsure = {name: ANY for name, _ in state.assigned if name not in state.exported and name not in self._environ}
        return self._call(SimpleCommand(words, state.cwd, self._variables(state) | unsure | values, self._stdin), state)

    def _assignment(self, node: Node, state: ShellState) -> dict[str, str]:
        """The variable that an assignment sets, with its expanded value, or ANY if that cannot be followed."""
        name, equals, _ = self._source(node).partition("=")
        start, expander = node.start_byte + len(name + equals), self._expander(state)
        if name.isidentifier() and not self._text.startswith("(", start):
            return {name: expander.value(start, node.end_byte)}
        expander.document(node.start_byte, node.end_byte)  # an array, an element or `+=`
        return {re.split(r"\W", name)[0]: ANY}

    def _call(self, call: SimpleCommand, state: ShellState) -> Branches:
        """Follows a function or a builtin that changes the shell's state, and hands all else to `CommandJudge`."""
        words, targets = call.words, self._shared.targets
        while words[0] in ("builtin", "command", "time") and words[1:2] in (["cd"], ["pushd"], ["popd"]):
            words = words[1:]
        name = words[0]
        self._verdicts.append(self._shared.commands.check_denied(words))
        if name in ("cd", "pushd", "popd"):
            return change_directory(words, state, call.variables, targets)
        if name == "exit":
            return Branches([], [])
        if name == "eval" and not any(is_dynamic(word) or is_pattern(word) for word in words):
            return Shell(self._shared, " ".join(words[1:]), call.variables, self._verdicts).run([state])
        if name in self._functions:
            return self._function(call, state)
        if name in ("break", "continue", "return"):
            self._jumps.append(state)
        elif name in ("read", "unset", "mapfile", "readarray", "getopts") or words[:2] == ["printf", "-v"]:
            line = call.stdin if name == "read" and is_dynamic(call.stdin) and len(call.stdin) < 500 else ANY
            state = state.assign({word: line for word in words[1:] if word.isidentifier()})
        else:
            if name in ("set", "shift"):
                state = state.assign({key: ANY for key, _ in state.assigned if key.isdigit()})
            known = len(targets.new_directories)
            self._verdicts.append(self._shared.commands.judge(call))
            self._printed = call.output(targets.path_judge)
            state = evolve(state, made=state.made.union(targets.new_directories[known:]))
        return Branches([state], [state])

    def _define(self, node: Node) -> None:
        """Records a function's definition. Its body is judged when it is called."""
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name is None or body is None or node.children_by_field_name("redirect"):
            raise Unreadable("the command defines a function with redirections")
        if self._source(name) in (*PROGRAMS, *_BUILTINS):
            raise Unreadable("the command redefines a known program")
        # A definition may have been skipped, so a call is judged by every body that the name has had.
        self._functions.setdefault(self._source(name), []).append(body)

    def _function(self, call: SimpleCommand, state: ShellState) -> Branches:
        """Walks a call of a function that the script has defined."""
        given = {str(index): word for index, word in enumerate(call.words) if index}
        inside = state.assign(
            {str(index): ANY for index in range(1, 10)}
            | {name: value for name, value in call.variables.items() - self._variables(state).items() if value != ANY}
            | given
        )
        after, earlier = [state], len(self._jumps)
        for body in list(self._functions[call.words[0]]):
            after += self._and_or(body, [inside]).either
        # Any variable that the function set may have been local, so its value afterwards is unknown.
        unsure = [blurred(after + self._jumps[earlier:])]
        self._printed = ANY
        return Branches(unsure, unsure)

    def _compound(self, node: Node, state: ShellState) -> Branches:
        """Walks a compound command: a test, subshell, group, `if`, `case`, loop or function definition."""
        kind, children, here = node.type, node.children, [state]
        if kind == "test_command" or children[0].type == "((":
            self._expression(node.start_byte, node.end_byte, state)
            if children[0].type == "[" and ">" in re.sub(
                r"""'[^']*'|"[^"]*"|\\.|\$\([^()]*\)""", "", self._source(node)
            ):
                self._verdicts.append(Verdict(ASK, "a `>` between single brackets writes a file"))
        elif kind == "subshell":
            self._sequence(children, here)
        elif kind in ("compound_statement", "do_group"):
            return self._sequence(children, here)
        elif kind == "if_statement":
            here = self._if_statement(children, here)
        elif kind == "case_statement":
            here = self._case_statement(node, state)
        elif kind in ("for_statement", "while_statement", "c_style_for_statement"):
            earlier = len(self._jumps)
            here = merged(self._loop(node, state) + self._jumps[earlier:])
        elif kind == "function_definition":
            self._define(node)
        else:
            raise Unreadable("the command could not be parsed")
        return Branches(here, here)

    def _if_statement(self, children: list[Node], states: list[ShellState]) -> list[ShellState]:
        """Walks every branch of an `if` statement."""
        done: list[ShellState] = []
        clauses = [each for each in children if each.type in ("elif_clause", "else_clause")]
        for nodes in (
            [each for each in children if each not in clauses],
            *(each.children for each in clauses),
        ):
            then = next((index for index, each in enumerate(nodes) if each.type == "then"), 0)
            test = self._sequence(nodes[:then], states)
            done += self._sequence(nodes[then:], test.success).either
            states = test.failure if then else []
        return merged(done + states)

    def _case_statement(self, node: Node, state: ShellState) -> list[ShellState]:
        """Walks every item of a `case` statement."""
        items = [child for child in node.children if child.type == "case_item"]
        self._expression(node.start_byte, items[0].start_byte if items else node.end_byte, state)
        done, entering = [state], [state]
        for item in items:
            body = next(index for index, child in enumerate(item.children) if child.type == ")")
            self._expression(item.start_byte, item.children[body].start_byte, state)
            after = self._sequence(item.children[body:], entering).either
            done += after
            entering = merged([state, *after]) if item.children[-1].type in (";&", ";;&") else [state]
        return merged(done)

    def _loop(self, node: Node, state: ShellState) -> list[ShellState]:
        """Walks a loop: once for each word if a `for` lists known words, and otherwise by `_repeat`."""
        *head, body = node.children
        variable, values = node.child_by_field_name("variable"), node.children_by_field_name("value")
        if node.type == "for_statement" and variable is not None:
            expander, states = self._expander(state), [state]
            words = [word for span in word_spans(values, self._text) for word in expander.fields(*span)]
            if not any(is_dynamic(word) or is_pattern(word) for word in words or [ANY]):
                for word in words:
                    earlier = len(self._jumps)
                    turn = self._and_or(body, [each.assign({self._source(variable): word}) for each in states])
                    states = merged(turn.either + self._jumps[earlier:])
                return states
            return self._repeat([body], state, [{self._source(variable): word} for word in words or [ANY]])
        if node.type == "c_style_for_statement":
            self._expression(node.start_byte, body.start_byte, state)
            counters = re.findall(r"(\w+) *=(?!=)", self._text[node.start_byte : body.start_byte])
            return self._repeat([body], state, [dict.fromkeys(counters, NUMBER)])
        return self._repeat([*head, body], state, [{}])

    def _repeat(self, nodes: list[Node], state: ShellState, settings: list[dict[str, str]]) -> list[ShellState]:
        """Walks a loop whose number of turns is unknown, once a turn for each set of variables in `settings`.

        It stops when no new state appears. After `_LOOP_TURNS` turns it takes a last one, in which whatever the loop
        changes is unknown.
        """
        states = [state]
        for turn in range(_LOOP_TURNS + 1):
            if turn == _LOOP_TURNS:
                states = [blurred(states)]
            reached = list(states)
            for values in settings:
                earlier = len(self._jumps)
                reached += self._sequence(nodes, merged([each.assign(values) for each in states])).either
                reached += self._jumps[earlier:]
            if set(reached) == set(states):
                break
            states = merged(reached)
        return states

    def _expression(self, start: int, end: int, state: ShellState) -> None:
        """Judges the substitutions in a span of text that runs nothing else, such as `[[ ... ]]`."""
        if re.search(r"[<>]\(", self._text[start:end]):
            raise Unreadable("the command could not be parsed")
        self._expander(state).document(start, end)

    def _expander(self, state: ShellState) -> Expander:
        """An `Expander` that reads variables from `state`, and judges command substitutions in that state."""

        def substitute(inner: Node | str) -> str:
            if isinstance(inner, str):
                shell = Shell(self._shared, inner, self._environ, self._verdicts)
                nodes = shell._root.children
            else:
                shell, nodes = self, inner.children
            shell._printed = ANY
            shell._sequence(nodes, [state])
            statements = [each for each in nodes if each.is_named]
            alone = len(statements) == 1 and len(pipelines(statements[0])) == 1
            return shell._printed if alone else ANY

        def variable(name: str) -> str:
            return self._variables(state).get(name, ANY)

        return Expander(self._text, self._root, variable, substitute, self._shared.budget)

    def _variables(self, state: ShellState) -> dict[str, str]:
        return {**self._environ, "OLDPWD": ANY, "PWD": state.cwd, **dict(state.assigned)}

    def _source(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]
