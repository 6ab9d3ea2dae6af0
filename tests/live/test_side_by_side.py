"""Six sessions of five vendors work at once, each in a worktree, and land beside the owner of the main checkout."""

import json
import re
import threading

from tests.live import agents
from tests.live.product import lock_pid, open_owner, status
from tests.live.steps import call, read, shell, slow, write
from tests.live.waiting import until

FILES = {
    "Makefile": "test:\n\t@for file in *.py; do python3 -B $$file >/dev/null || exit; done; echo ok\n",
    "routes.py": 'print("/")\n',
    "README.md": "# Shop\n",
    ".fmlock/config.toml": '[land]\ncheck = "make test"\n',
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
}
RIVALS = ("search", "cart", "login")  # Each adds a line at the end of routes.py, so only the first can land.
BROKEN, UNSAVED = "coupons", "# Shop\n\nNot saved yet.\n"
LAND = "fmlock land; echo land=$?."


def git(lab, *args, cwd=None):
    return lab.run("git", *args, cwd=cwd).stdout


def set_up(lab, *drivers):
    for name, text in FILES.items():
        lab.write(name, text)
    lab.run("sh", "-c", "git add . && git commit -qm 'Open the shop'")
    lab.write(".env", "KEY=1\n")
    lab.fmlock("init", "--yes", *(f"--agent={each.name}" for each in drivers))


def line_of(name):
    return f'print("/{name}")\n'


class Worker:
    """A session that knows only what fmlock has told it."""

    def __init__(self, lab, name, session):
        self.lab, self.name, self.session = lab, name, session

    def begin(self, *steps):
        self.turn = self.lab.script(*steps)
        self.session.send(self.turn)

    def finish(self):
        """The last tool result of the turn."""
        self.turn.wait()
        self.session.wait_for(re.escape(self.turn.steps[-1].text))
        self.session.wait_idle()
        return self.turn.results[-1]

    def learn_the_way(self, *, by_tool):
        """From the output of `fmlock worktree`. Returns the steps that lead there."""
        told = self.finish()
        self.folder = self.lab.project / re.search(r"(?m)^/\S+$", told)[0]
        self.prefix, self.options = "", {}
        if field := re.search(r"give it as `(\w+)`", told):
            self.options = {field[1]: str(self.folder)}
        elif prefix := re.search(r"start with `(cd \S+ &&)`", told):
            self.prefix = prefix[1]
        elif by_tool:
            tool, field = re.search(r"call (\w+) with that `(\w+)`", told).groups()
            return [call(tool, **{field: str(self.folder)})]
        else:
            return [shell(re.search(r"`(cd \S+)`", told)[1])]
        return []

    def shell(self, command):
        return shell(f"{self.prefix} {command}".strip(), **self.options)

    def replace(self, name, change):
        path = self.folder / name
        return read(path), lambda _: write(path, change(path.read_text()))

    def work(self):
        line = line_of(self.name)
        steps = [write(self.folder / f"{self.name}.py", line + "print(total)\n" * (self.name == BROKEN))]
        steps += self.replace("routes.py", lambda text: text + line) if self.name in RIVALS else ()
        return [*steps, self.shell(f"git add . && git commit -qm 'Add {self.name}'")]

    def state(self):
        asked = ("status", "--porcelain=v2", "--branch", "--ignored"), ("reflog", "HEAD")
        files = {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
        return files, [git(self.lab, *each, cwd=self.folder) for each in asked]


def open_six(lab, claude, codex, gemini, opencode, pi):
    drivers = {"search": claude, "cart": gemini, "login": opencode, BROKEN: pi, "reviews": claude}
    sessions = {name: driver.launch() for name, driver in drivers.items()}
    sessions["orders"] = agents.open_unsandboxed(codex, "--no-daemon")  # its sandbox lets it commit nothing
    for name, driver in drivers.items():
        sessions[name].wait_for(driver.ready)
    return {name: Worker(lab, name, session) for name, session in sessions.items()}


def work_until(go_on, workers):
    """Each gets a worktree and commits there, and is then held just before it lands."""
    for each in workers.values():
        each.begin(shell(f"fmlock worktree {each.name}"))
    for each in workers.values():
        way = each.learn_the_way(by_tool=each.name == "search")
        each.begin(*way, *each.work(), slow(each.shell(LAND), go_on))
    for each in workers.values():
        each.turn.wait(len(each.turn.steps) - 1)


def on_main(lab):
    names = git(lab, "ls-tree", "-r", "--name-only", "main").split()
    return {name: git(lab, "show", f"main:{name}") for name in names}


def with_work_of(names):
    routes = FILES["routes.py"] + "".join(line_of(name) for name in names if name in RIVALS)
    return FILES | {f"{name}.py": line_of(name) for name in names} | {"routes.py": routes}


def test_six_sessions_land_exactly_the_good_work_and_then_the_rest(lab, claude, codex, gemini, opencode, pi):
    set_up(lab, claude, codex, gemini, opencode, pi)
    owner = open_owner(lab, claude)
    owner.play(read(lab.project / "README.md"), write(lab.project / "README.md", UNSAVED))
    workers = open_six(lab, claude, codex, gemini, opencode, pi)
    work_until(go_on := threading.Event(), workers)

    (project,) = json.loads(lab.fmlock("status", "--all", "--json", cwd=lab.home).stdout)["projects"]
    seen = {each["branch"]: each for each in project["worktrees"]}
    assert {name: (each["owner"]["harness"], each["owner"]["activity"]) for name, each in seen.items()} == {
        "main": ("claude", "idle"),
        **{name: (each.turn.requests[0].harness, "working") for name, each in workers.items()},
    }
    assert [(seen[name]["unlanded"], seen[name]["unsaved"]) for name in workers] == [(1, [])] * 6
    assert project["overlaps"] == [{"file": "routes.py", "paths": sorted(str(workers[x].folder) for x in RIVALS)}]
    assert all((each.folder / ".env").read_text() == "KEY=1\n" for each in workers.values())
    before = {name: each.state() for name, each in workers.items()}

    go_on.set()
    told = {name: each.finish() for name, each in workers.items()}
    landed = [name for name in workers if "land=0." in told[name]]
    conflicting = [name for name in RIVALS if name not in landed]
    assert len(conflicting) == 2 and set(workers) - set(landed) == {*conflicting, BROKEN}, told
    assert on_main(lab) == with_work_of(landed)
    for name in *conflicting, BROKEN:
        assert "land=1." in told[name] and workers[name].state() == before[name]
    assert "name 'total' is not defined" in told[BROKEN]

    news = owner.play().requests[0].shown.partition("Uncommitted work is untouched")[2]
    assert {name for name in workers if f"Add {name}" in news and f"| {name}.py" in news} == set(landed)
    assert "| routes.py" in news
    until(lambda: status(lab)["owner"]["activity"] == "idle", "the owner to be idle")

    broken = workers[BROKEN]
    mend = broken.replace(f"{BROKEN}.py", lambda _: line_of(BROKEN))
    broken.begin(*mend, broken.shell("git commit -qam 'Mend coupons'"), broken.shell(LAND))
    for name in conflicting:
        assert "conflicts with main in routes.py" in told[name]
        start, add, carry_on, again = re.findall(r"`(.*?)`", told[name].partition("routes.py")[2])
        each = workers[name]
        resolve = each.replace("routes.py", lambda text: re.sub(r"(?m)^[<=>]{7}.*\n", "", text))
        rest = f"{add} routes.py", carry_on, f"{again}; echo land=$?."
        each.begin(each.shell(start), *resolve, *map(each.shell, rest))
        assert "land=0." in each.finish()
    assert "land=0." in broken.finish()

    everything = with_work_of([*landed, *conflicting, BROKEN])
    assert on_main(lab) == everything
    assert {name: (lab.project / name).read_text() for name in everything} == everything | {"README.md": UNSAVED}
    assert git(lab, "status", "--porcelain") == " M README.md\n" and lock_pid(lab) == owner.pid
    assert [git(lab, "status", "--porcelain", cwd=each.folder) for each in workers.values()] == [""] * 6

    # Between its turns a session holds no lock on a worktree that it only visits, yet that stays its own.
    (project,) = json.loads(lab.fmlock("status", "--all", "--json").stdout)["projects"]
    assert {each["branch"]: (each["owner"] or each["assignee"])["harness"] for each in project["worktrees"]} == {
        name: each["owner"]["harness"] for name, each in seen.items()
    }
    pruned = json.loads(lab.fmlock("worktree", "--prune", "--json").stdout)
    assert {each["branch"]: each["removed"] for each in pruned} == dict.fromkeys(workers, False)
