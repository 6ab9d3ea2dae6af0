"""Take each safeguard away in turn, and show that a test then fails: python -m tests.proof.safeguards [NAME...]

Each runs in a copy of the checkout. The named tests are part of the ordinary suite, where they pass.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
IDENTITY, LIVENESS, FILES = (f"tests/lock/test_{name}.py" for name in ("identity", "liveness", "lock_files"))
AUTO_ARM, GUARD = (f"tests/wakes/test_{name}.py" for name in ("auto_arm", "guard"))
NETWORK, DIGEST = (f"tests/startup/test_{name}.py" for name in ("network", "digest"))
KEEPER, HOOKS, GATING = "tests/keeper/test_keeper.py", "tests/hooks/test_hooks.py", "tests/hooks/test_gating.py"

TARGETS, VISITORS = "tests/hooks/test_targets.py", "tests/hooks/test_visitors.py"
DELEGATES, CHECKOUTS = "tests/lock/test_delegates.py", "tests/home/test_checkouts.py"
ACCIDENTS, EVERYDAY = "tests/lock/test_accidents.py", "tests/tasks/test_everyday_tasks.py"
DISK, RACES = "tests/system/test_full_disk_and_root.py", "tests/proof/test_accidents.py"
LAUNCHER, FAST = "tests/install/test_launcher.py", "tests/fastpath/test_hooks.py"
STORE = "tests/state/test_store.py"


class Safeguard(NamedTuple):
    name: str
    source: str  # below fmlock/
    present: str
    removed: str
    tests: str
    selection: str


# fmt: off
SAFEGUARDS = [Safeguard(*row) for row in [
    ("ancestry membership", "core/identity.py",
     "anchor = member or run[-1]", "anchor = declared or run[-1]", IDENTITY, "beyond_a_gap"),
    ("contiguous run", "core/identity.py",
     "== SANDBOX:\n                break", "== SANDBOX:\n                continue", IDENTITY, "beyond_a_gap"),
    ("fail-closed identity", "core/identity.py",
     "if not session and (harness.needs_session or role == SERVER):", "if False:", IDENTITY, "fails_closed"),
    ("never the daemon", "core/identity.py", "if role == DAEMON:", "if False:", IDENTITY, "shared_daemon"),
    ("only a proven anchor re-keys", "core/ownership.py",
     "owner.proven and caller.proven and ", "", IDENTITY, "unproven_anchor"),
    ("the pool condition", "core/ownership.py", " and (owner.pooled or caller.pooled)", "", IDENTITY, "is_no_pool"),
    ("a sandbox's declared pid", "core/ownership.py",
     "return caller.declared_pid == (owner.declared.pid if owner.declared else 0)", "return True",
     IDENTITY, "hidden_harness"),
    ("start token in liveness", "system/processes.py",
     "state if state == UNKNOWN or start == ref.start else DEAD", "state", LIVENESS, "inherits_nothing"),
    ("boot id", "system/processes.py",
     "DEAD if ref.place.is_other_boot_of(self.place) else UNKNOWN", "UNKNOWN", LIVENESS, "inherits_nothing"),
    ("PID namespace", "core/values.py", "self.namespace == other.namespace and ", "", KEEPER, "never_taken"),
    ("zombies are dead", "system/processes.py", 'fields[_STATE] in b"ZX" and', "False and", LIVENESS, "zombie"),
    ("hidden is not dead", "system/processes.py",
     "        pass\n    return UNKNOWN", "        pass\n    return DEAD",
     "tests/system/test_process_tables.py", "hidden"),
    ("the mutex", "system/kernel_locks.py",
     "taken = _take(descriptor, path)", "taken = True",
     "tests/proof/test_stress.py", "real_processes"),
    ("inode re-check on locking", "home/mutex.py",
     "if held.guards(path):", "if True:", LIVENESS, "replaced_while"),
    ("inode re-check before committing", "lock/writing.py",
     "home.verify()\n    home.files.publish(", "home.files.publish(",
     LIVENESS, "nothing_is_committed"),
    ("the snapshot check", "lock/fence.py",
     "if not snapshot.matches(view.tenured):", "if False:", DIGEST, "loses_the_home"),
    ("the tenure in a snapshot", "core/values.py",
     "binding.tenure == self.tenure and ", "", "tests/core/test_ownership_rules.py", "snapshot"),
    ("reading a change in progress", "core/lockfiles.py",
     "settled or on_the_way or deleted", "settled or deleted", FILES, "replaced_binding"),
    ("damage is not taken unasked", "core/lockfiles.py",
     "DEAD if mirrors == Mirrors() else UNKNOWN", "DEAD", FILES, "names_nobody"),
    ("no symlink is followed", "system/files.py", "(0 if follow else _NO_FOLLOW)", "0",
     FILES, "wrong_kind and symlink"),
    ("the legacy log", "lock/lock.py",
     "self._changes().log_legacy(decision.view)", "pass", FILES, "cannot_be_logged"),
    ("firstmate's claim", "lock/fence.py", " if shared else ", " if False else ",
     "tests/lock/test_firstmate.py", "takes_the_claim"),
    ("only the anchor's end releases", "core/ownership.py",
     "view.binding.anchor.is_same(anchor) if view.binding else anchor.pid == view.pid", "True",
     IDENTITY, "through_a_pool"),
    ("the keeper's withdrawal", "keeper/process.py", "        keeper.withdraw()\n", "", KEEPER, "told_to_leave"),
    ("the probe of working locks", "system/kernel_locks.py",
     "return None if _take(descriptors[1], path) else False", "return False",
     KEEPER, "proves_nothing"),
    ("the lease", "lock/succession.py",
     "        lease.require_none(self._held)\n", "", NETWORK, "is_busy"),
    ("the guard's cap", "wakes/guard.py", "if number <= MAX_BLOCKS:", "if True:", GUARD, "three_blocks"),
    ("one watcher", "wakes/work_watch.py",
     "if not pid_files.is_mine(self.home, home.state.watcher):", "if False:", AUTO_ARM, "superseded"),
    ("the wake ceiling", "wakes/work_watch.py",
     "max(delivery.seconds_until_allowed(home), self._pace(age))", "self._pace(age)",
     AUTO_ARM, "past_the_ceiling_wakes"),
    ("approval of commands", "startup/local.py", " and trust.is_approved(home)", "", DIGEST, "only_as_approved"),
    ("no accidental exit 2", "agents/base.py",
     "if reply.failure and hook == PRE_TOOL:", "if reply.failure:", HOOKS, "never_exit_2"),
    ("no failure blocks outside a project", "hooks/crash.py",
     "return marked or", "return True or", HOOKS, "broken_inst"),
    ("a broken hook blocks inside one", "hooks/crash.py", "return marked or", "return", HOOKS, "broken_inst"),
    ("a keeper for every tenure", "lock/succession.py",
     "        keeper.start(held, binding.snapshot())\n", "", KEEPER, "every_new_tenure and acquire"),
    ("a failing watcher does not count", "tasks/watch_state.py",
     " or home.files.info(home.state.watcher_fault(watcher.process.pid))", "", AUTO_ARM, "passing_fault"),
    ("the gate knows which lock", "gate/paths/home_judge.py",
     "return found is not None and self.resolve(found.state.root) == self._state[0]", "return True",
     "tests/gate/test_home_judge.py", "own_lock"),
    ("a forced release lasts", "core/policy.py",
     "if facts.lock.may_acquire and facts.was_forced_out:", "if False:", "tests/cli/test_takeover.py", "force"),
    ("an owner's write is judged where it lands", "hooks/pre_tool.py",
     "if at_home and not leaves:", "if at_home:", TARGETS, "from_everywhere and linked"),
    ("Codex's workdir is not its home", "agents/codex.py",
     'if "tool_name" in payload else', "if False else", TARGETS, "workdir"),
    ("a doubt counts in a home that it names", "gate/shell.py",
     "self.targets.counts_as_write(cwd, words)", "self.targets.counts_as_write(cwd, [])",
     TARGETS, "from_everywhere and parent"),
    ("homes below a removed folder", "gate/paths/survey.py",
     "self.swept |= dict.fromkeys(self._below(real))", "pass", TARGETS, "inside_it"),
    ("another's stash", "gate/programs/sharing.py",
     "                yield from _judge_stashes(action, targets, checkout, others)\n", "", TARGETS, "stash"),
    ("an empty stash pushes nothing", "gate/programs/sharing.py",
     "(count > 0 and _has_pushed(targets, checkout))", "(checkout.root in targets.stashed)", TARGETS, "stash"),
    ("a branch checked out elsewhere", "gate/programs/sharing.py",
     "                yield from _judge_branches(action, targets, others)\n", "", TARGETS, "elsewhere_is"),
    ("a worktree's name", "gate/programs/sharing.py",
     "            yield from _judge_worktree_name(action, targets, others)\n", "", TARGETS, "inside_it"),
    ("a denied call takes nothing", "hooks/gating.py",
     "if not any(case.is_denial for case in cases):", "if True:", VISITORS, "never_wait"),
    ("no visitor waits for a visitor", "core/policy.py",
     "not (owner.is_visitor and others.visits_one)", "True", VISITORS, "never_wait"),
    ("a visitor's background job", "core/policy.py",
     "if facts.has_job:", "if False:", VISITORS, "background_job"),
    ("a visitor leaves others' news", "state/wakes.py",
     "visitor is None or each.wake.starter == starter_tag(visitor)", "True", VISITORS, "no_news"),
    ("an interrupted visit ends", "keeper/process.py",
     "if look_at_visit and self._is_visit:", "if False:", VISITORS, "interrupted"),
    ("an end releases every home", "hooks/session_end.py", "firing.elsewhere()", "[]", VISITORS, "every_home"),
    ("unsaved work keeps a home", "core/policy.py",
     "if facts.has_changes:", "if False:",
     "tests/hooks/test_entering.py", "is_kept"),
    ("a delegate serves one tenure", "lock/delegates.py",
     "store.read(home).of(owner).delegates", "sum((each.delegates for each in store.read(home).tenures.values()), ())",
     DELEGATES, "past_the_owners and exec"),
    ("no agent between a delegate and its command", "lock/delegates.py",
     "            return line, process\n", "            pass\n", DELEGATES, "other_nested"),
    ("a delegate watches nothing", "core/policy.py",
     'Answer(READ_ONLY, "a delegate leaves the watching to the owner")', "Answer(NOTHING)",
     DELEGATES, "lock_alone and team"),
    ("the index is rebuilt", "home/index.py",
     "if not trusted or len(found) < len(read):", "if False:", "tests/home/test_index.py", "without_it"),
    ("a failed write marks a gap in the index", "home/index.py",
     "_forget(system, COMPLETE)  #", "pass  #", "tests/proof/test_checkouts.py", "failed_to_write_the_index"),
    ("a list lost during its rebuilding stays unmarked", "home/index.py",
     "            _forget(system, mark)", '            _put(system, COMPLETE, b"")',
     "tests/proof/test_checkouts.py", "lost_again"),
    ("only a real worktree shares an approval", "git/worktrees.py",
     "checkout.linked(files, os.path.basename(checkout.git_dir)) == checkout", "True", CHECKOUTS, "only_claims"),
    ("a removed worktree stays removed", "home/__init__.py",
     " or self.files.kind(self.path)):", " or True):", CHECKOUTS, "nothing_behind"),
    ("a failing disk is not an absent project", "system/files.py",
     " and not is_disk_failure(error)", "", "tests/hooks/test_failing_disk.py", "failed_look"),
    ("the state looks like a repository", "lock/succession.py",
     "        git_clean_guard.provide(held)\n", "", ACCIDENTS, "gits_cleaning and stash"),
    ("not where git would stumble", "home/git_clean_guard.py",
     "            return path\n", "            pass\n", ACCIDENTS, "back_in and before"),
    ("a wiped lock is vouched for", "lock/reading.py",
     "(data is None and _wiped(home, mirrors)) or ", "", ACCIDENTS, "before_anything"),
    ("a new keeper is listed though its file is gone", "lock/keeper.py",
     "home.system.processes.ref(started[0]))", "getattr(pid_files.read(home, home.state.keeper), 'process', None))",
     "tests/proof/test_accidents.py", "up_to_date"),
    ("an outdated keeper is replaced", "lock/reading.py", " or keeper.is_outdated", "", KEEPER, "outdated"),
    ("an outdated keeper's file stays until the rename", "lock/keeper.py",
     "snapshot)) is None:", "snapshot)) is None or True:", KEEPER, "its_replacement"),
    ("a command waits for a keeper that was started again", "lock/lock.py",
     "                self.home.system.spawner.await_ready()\n", "", KEEPER, "held_back"),
    ("a first write waits for its keeper", "hooks/gating.py",
     "call.system.spawner.await_ready()", "pass", KEEPER, "held_back"),
    ("a refused session starts a visitor's keeper again", "hooks/gating.py",
     "call.lock.restore_keeper(holder.snapshot())", "pass", VISITORS, "keeper_is_gone"),
    ("the root folder is nobody's home", "home/__init__.py",
     '("", os.sep, self.path)', '("", self.path)', "tests/home/test_index.py", "root_folder"),
    ("a new id keeps the listed keeper", "lock/keeper.py",
     "index.keeper_of(home, owner)", "None", "tests/proof/test_accidents.py", "up_to_date"),
    ("an entry is never missing while it changes", "home/index.py",
     "overwrite(path, data)", "draft(path, data, sync=False)", "tests/proof/test_accidents.py", "up_to_date"),
    ("a result that is being told is not put back", "state/ledger.py",
     "elif run not in waking:", "else:", RACES, "waits_to_be_told"),
    ("a runner leaves its result outside the project", "tasks/runs.py",
     "backup.leave_result(home, self.id, result := backup.Result(line, output))",
     "result = backup.Result(line, output)", ACCIDENTS, "before_its_log"),
    ("a wiped project is still found", "home/locate.py",
     "wiped[0].path if wiped else None", "None", ACCIDENTS, "before_anything"),
    ("the keeper restores the state", "keeper/process.py",
     "        recovery.recover_state(self._home, self._snapshot)\n", "", ACCIDENTS, "share_only"),
    ("the keeper restores the hooks", "keeper/recovery.py",
     '            home.files.rename(path + ".fmlock.tmp", path)\n', "", ACCIDENTS, "come_back"),
    ("stashed hooks stay away", "keeper/recovery.py",
     "if _is_stashed(home, name, self._seen[name]):", "if False:", ACCIDENTS, "stashed_hooks"),
    ("the ledger", "tasks/launching.py", "record.runs[run] = ", "", ACCIDENTS, "died_with"),
    ("a loss is checked against the ledger", "tasks/collector.py",
     "if ledger.has_result_or_live_runner(home, task.run):", "if False:", RACES, "middle_of_a_look"),
    ("an idle look is checked against the ledger", "tasks/collector.py",
     ".issuperset(store.owed_runs(home))", ".issuperset(())", RACES, "as_a_turn_ends"),
    ("no change under a wiped mutex", "home/__init__.py",
     "and not self.still_holds():", "and False:", RACES, "told_result"),
    ("only a result settles a run", "tasks/collector.py",
     ' if is_result else ""', "", RACES, "was_blocked"),
    ("a result carries its run", "tasks/runs.py",
     "tag + run_tag(self.id)", "tag", RACES, "next_run_of_its_name"),
    ("a result is recorded again after a rename", "tasks/runs.py",
     "if self.home.path == home.path:", "if True:", RACES, "then_a_rename"),
    ("a told result stays told", "state/wakes.py", " if run not in runs}", "}", ACCIDENTS, "different_ledgers"),
    ("the backup", "state/store.py", "if path := backup.prepare(home):", 'if path := "":', STORE, "set_aside"),
    ("a new holder removes the last one's drafts", "state/store.py",
     "        _drop_drafts(home)\n", "        pass\n", STORE, "lost_its_mutex"),
    ("the mutex is checked before the backup's rename", "state/store.py",
     "        home.check_change(home.state.record)\n        files.rename(", "        files.rename(",
     STORE, "lost_its_mutex"),
    ("a backup that the record was begun without", "state/store.py",
     "        salvage.add_missing_work(home, _saved(home), record)\n", "        pass\n", STORE, "cannot_see"),
    ("it is added only once", "state/salvage.py",
     "        record.origins = sorted({*record.origins, *saved.origins})\n", "", STORE, "cannot_see"),
    ("only an expected result is lost", "state/store.py", " if run in expected}", "}", STORE, "out_of_date"),
    ("an old watcher is dismissed", "state/migration.py",
     "        files.remove(state.watcher)\n", "", "tests/release/test_migration.py", "dismissed"),
    ("a later format is not overwritten", "state/store.py",
     " and version > FORMAT:", " and False:", STORE, "later_format"),
    ("files that an old process leaves are taken in", "state/store.py",
     "for name in LATE_NAMES)", "for name in ())", "tests/release/test_migration.py", "old_server"),
    ("a backup is for one place", "state/salvage.py",
     " if is_same_place else None", "", ACCIDENTS, "own_place"),
    ("a run reports only as itself", "state/ledger.py",
     "if _meta(home, state.task_meta(stem)) == owed.meta:", "if _meta(home, state.task_meta(stem)):",
     ACCIDENTS, "per_user_record"),
    ("workers follow a rename", "home/__init__.py",
     "self.moved_to(self.system.entered())", "self", ACCIDENTS, "just_before_a_rename"),
    ("a copy is told apart", "home/copies.py",
     "if record is None or record.site is None:", "if True:", ACCIDENTS, "copy_is_free"),
    ("a copy signals nothing", "tasks/cancelling.py",
     "if process and _is_copied(", "if False and _is_copied(", ACCIDENTS, "originals_place"),
    ("a receipt follows the output", "hooks/entry.py",
     "receipts.clear()", "pass", EVERYDAY, "could_not_print"),
    ("cancel finds marked processes", "tasks/cancelling.py",
     "system.spawner.end_marked(listing.mark_of(home, task.run))", "pass", EVERYDAY, "were_killed"),
    ("a supervisor stays above a daemon", "system/commands.py",
     '"linger" if mark else "leave"', '"leave"', EVERYDAY, "sheds"),
    ("a background child's pipe is read", "tasks/runner.py",
     "        execution.command.wait_drained(None)\n", "", EVERYDAY, "outlives"),
    ("a watcher restarts the keeper", "wakes/work_watch.py",
     "            keeper.start(home, self.snapshot)\n", "", ACCIDENTS, "started_again"),
    ("a watcher does not trust a look that lost its mutex", "wakes/work_watch.py",
     " or not held.still_holds()", "", RACES, "whose_look_meets_a_wipe"),
    ("a watcher vouches for its session", "lock/reading.py",
     "if watcher and watcher.tag == keeper.tag:", "if False:", ACCIDENTS, "started_again"),
    ("a full disk is outwaited", "tasks/collector.py",
     "return True  # no cursor", "return False  # no cursor", DISK, "outwaits"),
    ("a full disk can be cleared", "hooks/gating.py",
     "return evolve(verdict, answer=ASK)", "return verdict",
     DISK, "free_space"),
    ("root's files are the user's", "system/files.py",
     'if sys.platform == "win32" or os.geteuid():', "if True:", DISK, "root_creates"),
    ("root gives away only new files", "system/files.py",
     " and (found.st_uid, found.st_size, found.st_nlink) == (0, 0, 1)", "", DISK, "no_file_that_was"),
    ("a wait covers the mutex", "exec/named.py",
     "            if left <= 0:\n", "            if True:\n",
     "tests/exec/test_named_locks.py", "covers_a_mutex"),
    ("a renamed Mac is known by its disk", "state/pid_files.py",
     "return then[2] == now[2] and len(majors) == 1", "return True", "tests/macos/test_host_names.py", "never_dead"),
    ("an agent without arguments is hidden", "core/identity.py",
     "if not process.argv:", "if False:", "tests/macos/test_sandboxes.py", "arguments_are_hidden"),
    ("only a member's own session is ended", "system/trees.py",
     "pid for pid in self._members if sessions.get(pid) == pid", "sessions.get(pid, -1) for pid in self._members",
     "tests/macos/test_processes.py", "did_not_begin"),
    ("the launcher denies a write without its installation", "install/launcher.sh",
     "\n@DENIAL@", "\nexit 0", LAUNCHER, "with_the_cure"),
    ("the launcher denies nothing elsewhere", "install/launcher.sh",
     "| any_in_project || exit 0", ">/dev/null", LAUNCHER, "write_lands"),
    ("the launcher lets the repair through", "install/launcher.sh",
     "@REPAIR@ && exit 0", "@REPAIR@", LAUNCHER, "only_the_repair"),
    ("the fast path knows the owner's process", "fastpath/caller.py",
     'self.nearest_agent() == (anchor["pid"], anchor["start"])', "True", FAST, "below_the_owner"),
    ("the fast path knows the owner's id", "fastpath/caller.py",
     'and binding["session"] == self._session != ""', "", FAST, "one_server"),
    ("the fast path reads all of the lock", "fastpath/state.py",
     "need(mirrors == _mirrors_of(owner)[:2])", "pass", FAST, "ordinary_code_after"),
    ("the fast path tells a copy", "fastpath/state.py",
     "== (constants.FORMAT, root.identity))", ")", FAST, "in_a_copy"),
    ("the fast path marks the turn", "fastpath/hooks.py", "own.resume(owner)", "pass", FAST, "is_marked"),
    ("the fast path looks at the lock again", "fastpath/hooks.py",
     "own.owner() == owner and ", "", FAST, "lock_again"),
    ("the fast path sees a landing", "fastpath/hooks.py",
     ' and not own.names("landings")', "", FAST, "ordinary_code_after"),
    ("the fast path follows links", "fastpath/homes.py",
     'elif target := self._machine.link(f"{real}/{part}"):', 'elif target := "":', FAST, "through_a_link"),
    ("the fast path knows a wiped project", "fastpath/homes.py",
     "found.identity not in held and ", "", FAST, "was_deleted"),
    ("the fast path knows a project's worktree", "fastpath/homes.py",
     "for top in self.checkouts(folder) for", "for top in () for", FAST, "outside_only_until"),
]]
# fmt: on


def without(safeguard):
    """The source file's text with the safeguard taken away."""
    text = (CHECKOUT / "fmlock" / safeguard.source).read_text()
    assert text.count(safeguard.present) == 1, f"{safeguard.name}: its code is not where the table says"
    return text.replace(safeguard.present, safeguard.removed)


@contextmanager
def checkout_without(safeguard):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("fmlock", "tests", "bin"):
            shutil.copytree(CHECKOUT / name, copy / name)
        shutil.copy(CHECKOUT / "pyproject.toml", copy)
        (copy / "fmlock" / safeguard.source).write_text(without(safeguard))
        yield copy


def failing_test(safeguard):
    """The first test that fails without it, or None."""
    with checkout_without(safeguard) as copy:
        options = [
            "--slow",
            "-x",
            "-q",
            "-rf",
            "--tb=no",
            f"--basetemp={copy}/tmp",
            "-k",
            safeguard.selection,
            safeguard.tests,
        ]
        env = {**os.environ, "MUTANT_CHECKOUT": str(copy), "COLUMNS": "500"}
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *options], cwd=copy, env=env, capture_output=True, text=True
        )
    assert run.returncode in (0, 1) and " error" not in run.stdout.splitlines()[-1], run.stdout + run.stderr
    failed = [line.split(" - ")[0].partition("::")[2] for line in run.stdout.splitlines() if line.startswith("FAILED")]
    return failed[0].partition("[")[0] if failed else None


def main():
    unnoticed = 0
    print("| Safeguard | Without it, this fails |\n| --- | --- |")
    for safeguard in SAFEGUARDS:
        if safeguard.name in sys.argv[1:] or not sys.argv[1:]:
            test = failing_test(safeguard)
            unnoticed += test is None
            print(f"| {safeguard.name} | {f'`{test}`' if test else '**nothing**'} |", flush=True)
    return bool(unnoticed)


if __name__ == "__main__":
    sys.exit(main())
