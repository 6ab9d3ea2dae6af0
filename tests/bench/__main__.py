import argparse
import json
import os
import platform
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fmlock.home.state_dir import StateDir
from fmlock.sessions.hosts import HostBinding
from fmlock.system.machine import System
from tests.support.commands import git, make_repository
from tests.support.firstmate import make_checkout
from tests.support.world import CHECKOUT, World, eventually

BARE = "`python -c pass`"
FILELOCK = "import filelock\nwith filelock.FileLock('bench.lock'): pass"
LIBRARY_CHECK = """
import statistics, time, fmlock
project, times = fmlock.find_project(), []
for _ in range(300):
    began = time.perf_counter()
    assert project.check()
    times.append(time.perf_counter() - began)
print("median", statistics.median(times))
"""
SETTINGS = 'wakes_per_hour = 100000\n[gate]\nallow = ["make lint"]\n'
# The set-up and the check do next to nothing, so that the figures show what is spent around them.
SET_UP, CHECK = "mkdir -p deps", "test -f .env -a -d deps"
LANDING = f'[worktree]\nsetup = ["sh", "-c", "{SET_UP}"]\n[land]\ncheck = ["sh", "-c", "{CHECK}"]\n'
LARGE, INCLUDED = 30_000, 10_000  # files
CHECKED = '[land]\ncheck = ["true"]\n'
COMMIT = "date +%N >> {0} && git add {0} && git commit -qm work"


FAST, ORDINARY, COMMAND = 1.1, 10, 6  # times the bare start: for the fast path, any other hook, and a quick command
READING = "git status --short | head -20; grep -rn value src"
# Each agent's edit tool with its input, and its shell tool.
TOOLS = {
    "claude": ("Write", {"file_path": "src/a"}, "Bash"),
    "codex": ("apply_patch", {"command": "*** Add File: src/a"}, "Bash"),
    "copilot": ("create", {"path": "src/a"}, "bash"),
    "gemini": ("write_file", {"file_path": "src/a"}, "run_shell_command"),
    "opencode": ("write", {"filePath": "src/a"}, "bash"),
    "pi": ("write", {"path": "src/a"}, "bash"),
}


def registered(home, name):
    """A hook's command line, exactly as `init` registered it for the home's one agent."""
    for plugin in home.glob(".*/*/fmlock.js"):
        return [*json.loads(re.search(r"const COMMAND = (.*);", plugin.read_text())[1]), name]
    (settings,) = *home.glob(".[cg]*/*.json"), *home.glob(".github/hooks/*.json")
    for groups in json.loads(settings.read_text())["hooks"].values():
        for hook in (hook for group in groups for hook in group["hooks"]):
            if f" hook {name}" in hook["command"]:
                return ["/bin/sh", "-c", hook["command"]]
    raise LookupError(name)


class Bench:
    def __init__(self, world, installed):
        self.world, self.python, self.fmlock = world, str(installed / "bin/python"), str(installed / "bin/fmlock")

    def home(self, name, settings="", agent="claude"):
        home = self.world.root / name
        home.mkdir(exist_ok=True)
        assert self.world.terminal.run(self.fmlock, "init", home, "--agent", agent).status == 0
        if settings:
            (home / ".fmlock/config.toml").write_text(settings)
        return home

    def firstmate(self, name):
        home = make_checkout(self.world, self.world.root / name)
        assert self.world.terminal.run(self.fmlock, "init", home, "--firstmate").status == 0
        return home

    def command(self, home, *argv, **more):
        """One process plays the session of every home, so each gets an index of its own."""
        return {"home": str(home), "argv": argv, "env": {"XDG_STATE_HOME": f"{home}-state"}, **more}

    def hook(self, home, name, expect="", **payload):
        return self.command(home, *registered(home, name), expect=expect, payload=payload)

    def begin(self, home):
        return self.hook(home, "session-start", "this session owns", source="startup")

    def owner_cases(self, home):
        write = {"tool_name": "Write", "tool_input": {"file_path": str(home / "a"), "content": "x"}}
        return {
            "Owner's `pre-tool`": self.hook(home, "pre-tool", **write),
            "The same, for a shell command": self.hook(
                home, "pre-tool", tool_name="Bash", tool_input={"command": "make"}
            ),
            "Owner's `prompt`": self.hook(home, "prompt", prompt="go"),
            "Idle `turn-end`": self.hook(home, "turn-end"),
            "Idle `auto-arm`": self.hook(home, "auto-arm"),
        }

    def start_case(self, home, when="after"):
        """Each start acquires afresh, and its keeper gets time to settle before the next case is timed."""
        return {
            **self.begin(home),
            when: [self.command(home, self.fmlock, "release", expect="released")],
            "settle": 0.1,
        }

    def populate(self, size, live, env):
        """A project with worktrees, and other projects: `size` homes that were all used, `live` still by others."""
        home, terminal = self.home(f"main-{size}"), self.world.terminal
        make_repository(self.world, home)
        (home / "src").mkdir()
        others = [self.world.root / f"homes-{size}/{number}" for number in range(size - 1)]
        for number, path in enumerate(others):
            if number % 2:
                (path / ".fmlock").mkdir(parents=True)
            else:
                git(self.world, "worktree", "add", "-q", "--detach", path, cwd=home)
            holder, verb = (self.world.claude(), ["acquire"]) if number < live else (terminal, ["exec", "true"])
            assert holder.run(self.fmlock, *verb, cwd=path, env=env).status == 0
        return home, others

    def shell(self, folder, script):
        result = self.world.terminal.run("sh", "-ec", script, cwd=folder)
        assert result.status == 0, result

    def repository(self, name, files, settings=""):
        """Its `.env` is ignored, and named in `.worktreeinclude`."""
        home = self.world.root / name
        texts = {f"src/{number // 20}/{number}.py": f"value = {number}\n" * 300 for number in range(files)}
        texts |= {".gitignore": ".env\ndeps/\n", ".worktreeinclude": ".env\n", ".env": "KEY=1\n"}
        for path, text in {**texts, ".fmlock/config.toml": settings}.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        user = "git config user.name t; git config user.email t@example.com"
        self.shell(home, f"git init -qb main --template=; {user}; git add .; git commit -qm first")
        return home

    def verdict_case(self, home, env=None):
        other = self.world.claude()
        assert other.run(self.fmlock, "acquire", cwd=home, env=env).status == 0
        shell = {"command": "cd src && git log --oneline | head; git checkout main"}
        return self.hook(home, "pre-tool", '"deny"', tool_name="Bash", tool_input=shell)

    def measure(self, agent="claude", **plan):
        session = self.world.root / agent
        program = Path(__file__).with_name("session.py").read_text()
        session.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{program}")
        session.chmod(0o755)
        path = self.world.root / "plan.json"
        path.write_text(json.dumps(plan))
        running = self.world.terminal.start(session, path)
        while not running.done:
            time.sleep(0.5)
        result = running.result()
        assert result.status == 0, result
        return result.json

    def crowd(self, home):
        state, others = StateDir(home / ".fmlock/state"), self.world.root / "others"
        script = f"for i in $(seq 2000); do sleep 9999 & echo $!; done > {others}.draft; mv {others}.draft {others}"
        self.world.terminal.start("sh", "-c", script)
        eventually(others.exists)
        session = self.world.claude()
        session.run(self.fmlock, "acquire", cwd=home)
        # Through the real collector, which leaves the newest in place and prunes; the archive is then refilled.
        for number in range(1000):
            Path(state.task_meta(f"task-{number}")).write_text("kind=other\n")
            Path(state.task_status(f"task-{number}")).write_text("cancelled: by the benchmark\n")
        assert session.run(self.fmlock, "hook", "prompt", cwd=home, stdin="{}").status == 0
        session.kill()
        for number in range(990):
            Path(state.finished_meta(f"task-{number}")).write_text("kind=other\n")
            Path(state.finished_status(f"task-{number}")).write_text("done: ok\n")
        os.makedirs(state.hosts, exist_ok=True)
        for pid in map(int, others.read_text().split()[:500]):
            binding = HostBinding(1, "claude", System({}).processes.ref(pid), f"s{pid}", str(home))
            Path(state.host(pid)).write_bytes(binding.to_bytes())


def install(folder):
    """A plain installation, without setuptools, whose start-up hook would slow the bare interpreter alone."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    for arguments in (["install", CHECKOUT, "filelock"], ["uninstall", "--yes", "setuptools"]):
        subprocess.run([folder / "bin/python", "-m", "pip", "-qq", *arguments], check=True)
    return folder


def table(heading, rows):
    print("", *(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)), sep="\n")


def verdict(value, limit):
    return "" if limit is None else f"{limit:g}" + ("" if value <= limit else " **missed**")


def hooks(bench, rounds):
    home, beside, named = bench.home("owned"), bench.firstmate("beside"), bench.home("named")
    by_variable = bench.command(named, bench.fmlock, "acquire", expect="owns")
    by_variable["env"]["FM_HOME"] = str(named)
    script = bench.command(beside, str(beside / "bin/fm-lock.sh"), expect="lock acquired")
    cases = {
        BARE: (bench.command(home, bench.python, "-c", "pass"), None),
        "One-shot `filelock` acquire": (bench.command(home, bench.python, "-c", FILELOCK), None),
        **{name: (case, FAST) for name, case in bench.owner_cases(home).items()},
        "`fmlock check`": (bench.command(home, bench.fmlock, "check", expect="owner"), COMMAND),
        "Re-entering `fmlock acquire`": (bench.command(home, bench.fmlock, "acquire", expect="owner"), COMMAND),
        "The same, after `init --firstmate`": (bench.command(beside, bench.fmlock, "acquire", expect="owner"), COMMAND),
        "The same, in a home that `FM_HOME` names": (by_variable, COMMAND),
        "Re-entering `fm-lock.sh`, as `init --firstmate` writes it": (script, COMMAND),
        "`fmlock statusline`": (bench.command(home, bench.fmlock, "statusline", expect="owner"), COMMAND),
        "Reader's shell verdict": (bench.verdict_case(bench.home("read")), ORDINARY),
        "The same, with a settings file": (bench.verdict_case(bench.home("read-set", SETTINGS)), ORDINARY),
        "Session start, no steps": (bench.start_case(bench.home("fresh")), ORDINARY),
        "The same, with a settings file but no steps": (bench.start_case(bench.home("fresh-set", SETTINGS)), ORDINARY),
    }
    times = bench.measure(
        setup=[bench.begin(home), bench.begin(beside), by_variable],
        rounds=rounds,
        cases={name: case for name, (case, _) in cases.items()},
    )
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    ratios = {name: median / medians[BARE] for name, median in medians.items()}
    rows = [
        (name, f"{medians[name] * 1e3:.1f}", f"{ratios[name]:.2f}", verdict(ratios[name], cases[name][1]))
        for name in cases
    ]
    table(("Process", "Median ms", "Times the bare start", "Target"), rows)


def agents(bench, rounds):
    """The fast path, in a project and in a repository that is none, whose user has a project that another holds."""
    outside, rows = bench.repository("no-project", 200), []
    shutil.rmtree(outside / ".fmlock")
    assert bench.world.claude().run(bench.fmlock, "acquire", cwd=bench.home("held")).status == 0
    for agent, (edit, given, shell) in TOOLS.items():
        bench.repository(f"of-{agent}", 200)
        home, fields = bench.home(f"of-{agent}", agent=agent), ("tool_name", "tool_input")
        fields = ("toolName", "toolArgs") if agent == "copilot" else fields
        own = {
            "Edit": bench.hook(home, "pre-tool", **dict(zip(fields, (edit, given), strict=True))),
            "Command": bench.hook(home, "pre-tool", **dict(zip(fields, (shell, {"command": READING}), strict=True))),
            "Prompt": bench.hook(home, "prompt", prompt="go"),
            "Turn end": bench.hook(home, "turn-end"),
        }
        elsewhere = own | {"Start": bench.hook(home, "session-start", source="startup")}
        cases = own | {f"{name}, outside": case | {"home": str(outside), "env": {}} for name, case in elsewhere.items()}
        # Copilot's start leaves taking the home to its first prompt.
        first = bench.hook(home, "prompt", "this session owns", prompt="go")
        setup = [bench.begin(home) | {"expect": ""}, first] if agent == "copilot" else [bench.begin(home)]
        bare = {BARE: bench.command(home, bench.python, "-c", "pass")}
        times = bench.measure(agent, setup=setup, rounds=rounds, cases=bare | cases)
        bare, *medians = map(statistics.median, times.values())
        rows.append((agent, *(f"{each / bare:.2f}" for each in medians), verdict(max(medians) / bare, FAST)))
    table(("Agent", *cases, "Target"), rows)


def waiting(bench, events, idle):
    home = bench.home("watched", SETTINGS)
    state = StateDir(home / ".fmlock/state")
    check = bench.command(home, bench.python, "-c", LIBRARY_CHECK, expect="median", self_timed=True)
    library = statistics.median(bench.measure(setup=[bench.begin(home)], rounds=9, cases={"check": check})["check"])
    Path(state.task_meta("job")).touch()
    plan = {"auto_arm": bench.hook(home, "auto-arm"), "prompt": bench.hook(home, "prompt")}
    plan |= {"status": state.task_status("job"), "keeper": state.keeper}
    found = bench.measure(setup=[bench.begin(home)], events=events, idle=idle, **plan)
    figures = [
        ("Ownership check through the library, microseconds", library * 1e6, 300),
        (f"Event to wake, median of {events}, ms", statistics.median(found["wake"]) * 1e3, 50),
        (
            "Event to wake, 99th percentile, ms",
            statistics.quantiles(found["wake"], n=100, method="inclusive")[98] * 1e3,
            250,
        ),
        (f"Idle watcher over {idle:g} s, % of a core", found["watcher"][0] * 100, 0.5),
        ("Idle watcher, resident MB", found["watcher"][1] / 1e6, 40),
        (f"Keeper over {idle:g} s, % of a core", found["keeper"][0] * 100, None),
        ("Keeper, resident MB", found["keeper"][1] / 1e6, 25),
    ]
    table(
        ("Measure", "Value", "Target"),
        [(name, f"{value:.3g}", verdict(value, limit)) for name, value, limit in figures],
    )


def queue(bench, rounds):
    ways = {}
    for number, (name, ending, dirty) in enumerate(
        [
            ("The owner ends", "session-end", False),
            ("The owner is killed", "", False),
            ("The owner ends, with 10 uncommitted files", "session-end", True),
            ('The owner\'s turn ends, under `handover = "idle"`, from the start of its hook', "turn-end", False),
        ]
    ):
        home = bench.home(f"queue-{number}", SETTINGS.replace("[", 'handover = "idle"\n[', 1))
        make_repository(bench.world, home)
        git(bench.world, "add", ".fmlock/config.toml", cwd=home)
        git(bench.world, "commit", "-qm", "settings", cwd=home)
        edits = [bench.command(home, "/bin/sh", "-c", "for n in 0 1 2 3 4 5 6 7 8 9; do date +%N$n > $n; done")]
        ways[name] = {
            "owner": [bench.begin(home), bench.hook(home, "prompt", prompt="go"), *edits * dirty],
            "queue": bench.command(home, bench.fmlock, "acquire", "--queue", expect="queued"),
            "auto_arm": bench.hook(home, "auto-arm"),
            "frees": ending and bench.hook(home, ending),
            "releases": ending == "session-end",
            "journal": StateDir(home / ".fmlock/state").journal,
            "after": [bench.hook(home, "prompt", "owns"), bench.command(home, bench.fmlock, "release", expect="free")],
        }
    found = bench.measure(setup=[], ways=ways, hand_overs=rounds)
    medians = {name: statistics.median(taken) * 1e3 for name, taken in found.items()}
    rows = [(name, f"{value:.1f}", verdict(value, None if "turn" in name else 50)) for name, value in medians.items()]
    table(("From this to the queued session's wake", "Median ms", "Target"), rows)


def crowded(bench, rounds):
    homes = {"empty": bench.home("empty"), "crowded": bench.home("crowded")}
    bench.crowd(homes["crowded"])
    cases = {BARE: bench.command(homes["empty"], bench.python, "-c", "pass")}
    for kind, home in homes.items():
        cases |= {f"{name} {kind}": case for name, case in bench.owner_cases(home).items()}
        cases[f"Session start {kind}"] = bench.start_case(home, "before")
    times = bench.measure(setup=[bench.begin(home) for home in homes.values()], rounds=rounds, cases=cases)
    rows = []
    for name in (name.removesuffix(" empty") for name in cases if name.endswith(" empty")):
        empty, full, bare = (statistics.median(times[each]) for each in (f"{name} empty", f"{name} crowded", BARE))
        figures = (f"{empty * 1e3:.1f}", f"{full * 1e3:.1f}", f"{full / bare:.2f}", f"{full / empty:.2f}")
        rows.append((name, *figures, verdict(full / empty, 1.1)))
    table(
        (
            "Hook",
            "Empty project, ms",
            "Crowded project, ms",
            "Times the bare start",
            "Times the empty project",
            "Target",
        ),
        rows,
    )


def several(bench, rounds):
    """Two users: one with 2 homes, and one with 100 of which 20 are held. Half are worktrees of one project."""
    cases, setup = {BARE: bench.command(bench.world.root, bench.python, "-c", "pass")}, []
    for size, live in ((2, 1), (100, 20)):
        env = {"XDG_STATE_HOME": str(bench.world.root / f"state-{size}")}
        home, others = bench.populate(size, live, env)
        elsewhere = {"tool_name": "Bash", "tool_input": {"command": f"git -C {others[0]} reset --hard"}}
        usual = {"tool_name": "Bash", "tool_input": {"command": "cd src && make test 2>&1 | tail -5; git add *.py"}}
        own = bench.owner_cases(home) | {
            "A longer command in its own home": bench.hook(home, "pre-tool", **usual),
            "A command that reaches another's home": bench.hook(home, "pre-tool", '"deny"', **elsewhere),
            "A reader's shell verdict": bench.verdict_case(bench.home(f"read-{size}"), env),
            "Session start": bench.start_case(bench.home(f"fresh-{size}")),
        }
        for name, case in own.items():
            after = [each | {"env": env} for each in case.get("after", ())]
            cases[f"{name} {size}"] = case | {"env": env, "after": after}
        setup.append(bench.begin(home) | {"env": env})
    times = bench.measure(setup=setup, rounds=rounds, cases=cases)
    rows, slow = [], ("A command that reaches another's home", "A reader's shell verdict", "Session start")
    for name in own:
        few, many, bare = (statistics.median(times[each]) for each in (f"{name} 2", f"{name} 100", BARE))
        limit = ORDINARY if name in slow else FAST
        figures = f"{few / bare:.2f}", verdict(few / bare, limit), f"{many / bare:.2f}", f"{many / few:.2f}"
        rows.append((name, *figures, verdict(many / few, 1.1)))
    table(("Hook, while other homes are held", "2 homes", "Target", "100 homes", "100 against 2", "Target"), rows)


def landing(bench, rounds, files):
    def step(folder, *argv, **more):
        return bench.command(folder, *argv, **more) | {"env": {}}  # the user's own state holds the approval

    def script(folder, text, **more):
        return step(folder, "/bin/sh", "-c", text, **more)

    cases, making, warming = {}, {}, []
    for way, settings in (
        ("git", ""),
        ("fmlock", LANDING),
        ("checked", CHECKED),
    ):
        home = bench.repository(f"landing-{way}-{files}", files, settings)
        if way == "checked":
            bench.shell(home, "git rm -q .worktreeinclude; git commit -qm plain")
        side = home.with_name(home.name + ".worktrees") / "side"
        add = "to=$PWD.worktrees/{0}; git worktree add -qb {0} $to && cp .env $to && cd $to && " + SET_UP
        if settings:
            bench.shell(home, f"{bench.fmlock} trust --yes; {bench.fmlock} worktree side")
            make = step(home, bench.fmlock, "worktree", "new", expect="Copied .env")
            land = step(side, bench.fmlock, "land", expect="` passed")
        else:
            bench.shell(home, add.format("side"))
            make = script(home, add.format("new"))
            land = script(side, f"git rebase -q main && {CHECK} && git -C {home} merge -q --ff-only side")
        remove = script(home, "git worktree remove --force $PWD.worktrees/new && git branch -qD new")
        own, others = script(side, COMMIT.format("src/0/0.py")), script(home, COMMIT.format("src/0/1.py"))
        if way != "checked":
            making[f"make {way}"] = make | {"after": [remove]}
        warming += [own, others, land]
        cases |= {f"forward {way}": land | {"before": [own]}, f"rebase {way}": land | {"before": [own, others]}}
    # Apart, since the disk is busy for a while after a whole checkout has been written and removed.
    times = bench.measure(setup=warming, rounds=rounds, cases=cases)
    times |= bench.measure(setup=[], rounds=rounds, cases=making)
    rows = []
    for name, case in {
        "`fmlock land`, a fast-forward": "forward checked",
        "`fmlock land`, with a rebase": "rebase checked",
        "A fast-forward, with a set-up and an included file too": "forward fmlock",
        "A rebase, with those too": "rebase fmlock",
        "`fmlock worktree`, with those": "make fmlock",
    }.items():
        ours, plain = (statistics.median(times[each]) * 1e3 for each in (case, f"{case.split()[0]} git"))
        limit = 5 if files == LARGE and case != "make fmlock" else None
        figures = f"{ours:.0f}", f"{plain:.0f}", f"{ours - plain:.0f}", f"{ours / plain:.1f}"
        rows.append((name, *figures, verdict(ours / plain, limit)))
    heading = f"In a repository of {files:,} files", "Median ms", "Plain git, ms", "More, ms", "Times plain git"
    table((*heading, "Target"), rows)


def processor_time(bench, folder, script):
    """Seconds of user and system time, of the shell and of all that it has waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["sh", "-ec", script], cwd=folder, env=bench.world.terminal.env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def worktree(bench, rounds, files):
    """Nothing is removed between the rounds: ext4 is slow to find room for a file just after many have gone."""
    shapes = {
        "`node_modules`, 8 files to a folder": ("node_modules", lambda n: f"p{n // 40}/lib/{n // 8 % 5}/{n}.js"),
        "One flat folder of data": ("data", lambda n: f"{n}.json"),
    }
    rows = []
    for shape, (folder, name_of) in shapes.items():
        home = bench.repository(f"worktree-{folder}", 200)
        for number in range(files):
            (path := home / folder / name_of(number)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text("0123456789" * (20 + number % 13 * 60))
        bench.shell(home, f"echo {folder}/ | tee -a .gitignore > .worktreeinclude; git commit -qam include")
        ours, plain = [], []
        for number in range(rounds):
            ours.append(processor_time(bench, home, f"{bench.fmlock} worktree ours-{number}"))
            path = f"{home}.worktrees/plain-{number}"
            plain.append(processor_time(bench, home, f"git worktree add -q {path}; cp -a {folder} {path}"))
        bench.shell(home, f"diff -r {folder} {home}.worktrees/ours-0/{folder}")
        # Round by round, since the machine's other work changes both figures alike.
        ratio = statistics.median(one / other for one, other in zip(ours, plain, strict=True))
        medians = (f"{statistics.median(each) * 1e3:.0f}" for each in (ours, plain))
        rows.append((shape, *medians, f"{ratio:.2f}", verdict(ratio, 2)))
    heading = f"`fmlock worktree` with {files:,} included files", "Processor ms", "Git and `cp -a`, ms", "Times those"
    table((*heading, "Target"), rows)


def overview(bench, rounds):
    """Each worktree has a commit to land and an unsaved file, and every tenth home a live, idle owner."""
    shapes = {"Projects of 1 and of 4 checkouts": lambda size: [1, 4] * (size // 5), "One project": lambda size: [size]}
    cases = {}
    for number, (shape, size) in enumerate((shape, size) for shape in shapes for size in (10, 100)):
        env, homes = {"XDG_STATE_HOME": str(bench.world.root / f"overview-{number}/state")}, []
        for checkouts in shapes[shape](size):
            homes.append(home := bench.repository(f"overview-{number}/{len(homes)}", 5))
            bench.shell(home, f"XDG_STATE_HOME={env['XDG_STATE_HOME']} {bench.fmlock} exec true")
            for name in (f"side-{each}" for each in range(1, checkouts)):
                add = f"git worktree add -qb {name} $PWD.worktrees/{name} main; cd $PWD.worktrees/{name}"
                bench.shell(home, f"{add}; {COMMIT.format(name)}; touch unsaved")
                homes.append(home.with_name(home.name + ".worktrees") / name)
        for home in homes[2::10]:
            owner = bench.world.claude().at(home)
            assert "this session owns" in owner.begin(env=env).context
            assert owner.hook("turn-end", env=env, background_tasks=[]).status == 0
        case = bench.command(bench.world.user, bench.fmlock, "status", "--all", expect="1 to land") | {"env": env}
        found = bench.world.terminal.run(*case["argv"], "--json", cwd=case["home"], env=env).json["projects"]
        assert [place["problem"] for project in found for place in project["worktrees"]] == [""] * size
        cases[f"{shape} {size}"] = case
    times = bench.measure(setup=[], rounds=rounds, cases=cases)
    rows = []
    for shape in shapes:
        few, many = (statistics.median(times[f"{shape} {size}"]) * 1e3 for size in (10, 100))
        figures = f"{few:.0f}", f"{many:.0f}", f"{(many - few) / 90:.1f}", f"{many / few:.1f}"
        rows.append((shape, *figures, verdict(many / few, 10)))
    table(("`status --all`", "10 homes, ms", "100 homes, ms", "Each more, ms", "100 against 10", "Target"), rows)


def main():
    parser = argparse.ArgumentParser(description="Measure fmlock, freshly installed from this checkout. Linux only.")
    parser.add_argument(
        "parts",
        nargs="*",
        help="any of hooks, waiting, queue, agents, landing, worktree, overview, crowded, several (default: all)",
    )
    parser.add_argument("--quick", action="store_true", help="a few rounds, to see that it works")
    parser.add_argument("--installed", type=Path, help="measure this virtual environment, which needs filelock")
    options = parser.parse_args()
    rounds, events, idle = (3, 3, 0.5) if options.quick else (100, 200, 30)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder)
        try:
            bench = Bench(world, options.installed or install(world.root / "installed"))
            parts = {"hooks": lambda: hooks(bench, rounds), "waiting": lambda: waiting(bench, events, idle)}
            parts |= {"queue": lambda: queue(bench, min(rounds, 40))}  # before the crowd, whose processes stay
            parts |= {
                "agents": lambda: agents(bench, rounds),
            }
            sizes = [1000] if options.quick else [1000, LARGE]
            parts |= {"landing": lambda: [landing(bench, min(rounds, 9), files) for files in sizes]}
            parts |= {"worktree": lambda: worktree(bench, min(rounds, 7), 1000 if options.quick else INCLUDED)}
            parts |= {"overview": lambda: overview(bench, min(rounds, 7))}
            parts |= {"crowded": lambda: crowded(bench, rounds), "several": lambda: several(bench, rounds)}
            for name in options.parts or parts:
                parts[name]()
        finally:
            world.close()


main()
