"""Nothing leads a set-up or a check into another checkout, and nothing stale makes a check pass.

tests/tours has the cases that need real package managers.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import pytest

from tests.support import FMLOCK, eventually
from tests.support.commands import Lingering
from tests.worktrees.repository import USER
from tests.worktrees.shop import says

PYTHON = os.path.realpath(sys.executable)
IGNORED = ".env\n/.fmlock/\ncache\nnode_modules\n.venv\nbuild\n"


@pytest.fixture(autouse=True)
def ignoring(shop):
    (shop.world.user / ".gitconfig").write_text(USER)
    shop.commit(shop.main, **{".gitignore": IGNORED})


def sh(shop, script, cwd=None):
    result = shop.world.terminal.run("sh", "-ec", script, cwd=cwd)
    assert result.status == 0, result
    return result.out.strip()


def settle(shop, check, setup="", more=""):
    setup = f"[worktree]\nsetup = {json.dumps(setup)}" if setup else ""
    shop.world.settings(f"[land]\ncheck = {json.dumps(check)}\n{more}\n{setup}")


def scratch_of(shop):
    (found,) = (shop.world.user / ".local/state/fmlock/landings").glob("*/fmlock-landing-*")
    return found


def lands(shop, tree, name, **env):
    shop.commit(tree, **{name: "new\n"})
    result = shop.world.terminal.fmlock("land", cwd=tree, env=env)
    assert result.status == 0, result
    return result


def test_each_variable_that_leads_into_a_checkout_leads_into_the_commands_own(shop):
    root, main, tree = shop.world.root, shop.main, shop.worktree("w")
    (root / "alias").symlink_to(main)
    settle(shop, f"env -0 > {root}/seen")
    given = {"PYTHONPATH": f"{main}/src:/usr/lib:{tree}/lib", "NODE_OPTIONS": f"--require {main}/hook.js"}
    given |= {"CFLAGS": f"-I{main}/include", "LINKED": f"{root}/alias/src", "NEAR": f"{main}-data/x"}
    given |= {"DATABASE_URL": f"sqlite:///{main}/db", "CARGO_TARGET_DIR": f"{root}/shared", "GIT_DIR": f"{main}/.git"}
    lands(shop, tree, "a", **given)
    seen, own = dict(each.split("=", 1) for each in (root / "seen").read_text().split("\0") if each), scratch_of(shop)
    assert {name: seen.get(name) for name in given} == {
        "PYTHONPATH": f"{own}/src:/usr/lib:{own}/lib",
        "NODE_OPTIONS": f"--require {own}/hook.js",
        "CFLAGS": f"-I{own}/include",
        "LINKED": f"{own}/src",
        "NEAR": f"{main}-data/x",
        "DATABASE_URL": f"sqlite:///{own}/db",
        "CARGO_TARGET_DIR": f"{own}/target",
        "GIT_DIR": None,
    }
    assert not own.is_relative_to(main) and own.parents[1].stat().st_mode & 0o777 == 0o700


def test_each_checkout_has_a_name_of_its_own_that_a_database_takes(shop):
    settle(shop, "true", f'echo "$FMLOCK_NAME" >> {shop.world.root}/names')
    first, _ = shop.worktree("1-Été"), shop.worktree("1_été")
    lands(shop, first, "a")
    lands(shop, first, "b")
    names = (shop.world.root / "names").read_text().split()
    assert len({*names}) == 3 and names[2] == names[3] and all(re.fullmatch(r"[a-z][a-z0-9_]{,62}", n) for n in names)


def test_a_failing_set_up_is_not_blamed_on_the_commit(shop):
    tree = shop.worktree("w", a="new\n")
    settle(shop, "true", "echo address in use; false")
    result = shop.refused(tree, "--json")
    assert result.json["error"] == "SetupFailed" and "address in use" in result.err and "ommit a fix" not in result.err


ROUTES = {
    "a link of the set-up's": ("true", 'ln -s "$FMLOCK_MAIN/node_modules" .', "node_modules is a link to"),
    "a committed link": ("true", "", "lib is a link to"),
    "a cd": ('cd "$FMLOCK_MAIN" && true', "", "it names"),
    "a search path": ("PYTHONPATH=${FMLOCK_MAIN}/node_modules true", "", "it names"),
    "a script": ("sh test.sh", "", "it names"),
    "a manifest": ("true", "", "package.json names"),
    "an included file": ("true", "", ".env names"),
    "a linked program": ("shop", "", "is a link to"),
    "a linked program behind npm": ("npm test || true", "", "is a link to"),
    "a path file": (
        "true",
        f"{PYTHON} -m venv --without-pip .venv; cd .venv/lib/*/site*; echo $FMLOCK_MAIN > a.pth",
        "loads",
    ),
    "a copied venv": ("true", 'tar -C "$FMLOCK_MAIN" -c .venv | tar -x', ".venv loads"),
    "another's pip": ("true", '"$FMLOCK_MAIN/.venv/bin/python" -c pass', "another checkout's Python environment"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_that_cannot_be_closed_stops_the_landing(shop, route):
    (check, setup, said), main, tree = ROUTES[route], shop.main, shop.worktree("w", a="new\n")
    sh(
        shop,
        f"mkdir node_modules ~/bin; {PYTHON} -m venv --without-pip .venv\n"
        "cp /bin/true cache; ln -s $PWD/cache ~/bin/shop",
    )
    if route == "a committed link":
        sh(shop, f"ln -s {main}/node_modules lib; git add lib; git commit -qm link", tree)
    elif route == "a script":
        shop.commit(tree, **{"test.sh": f"{main}/.venv/bin/python -c pass\n"})
    elif route == "a linked program behind npm":
        shop.commit(tree, **{"package.json": json.dumps({"scripts": {"test": "npm run all", "all": "shop"}})})
    elif route == "a manifest":
        shop.commit(tree, **{"package.json": json.dumps({"dependencies": {"a": f"file:{main}/node_modules"}})})
    elif route == "an included file":
        shop.commit(tree, **{".worktreeinclude": ".env\n"})
        (tree / ".env").write_text(f"PYTHONPATH={main}\n")
    settle(shop, check, setup)
    shop.world.terminal.env["PATH"] += f":{shop.world.user}/bin"
    result = shop.refused(tree, "--json")
    assert result.json["error"] == "NotIsolated" and said in result.err


def test_data_and_settings_may_come_from_the_main_checkout(shop):
    (shop.main / ".env").write_text(f"KEY=1\nUPLOAD_PATH={shop.main}\n")
    settle(shop, 'echo "$FMLOCK_MAIN"; grep KEY .env "$FMLOCK_MAIN/.env"', 'ln -s "$FMLOCK_MAIN/.env" .')
    lands(shop, shop.worktree("w"), "a")


def test_included_links_lead_into_the_copy_and_no_venv_is_copied(shop):
    shop.commit(shop.main, **{".worktreeinclude": "node_modules\n.venv\n"})
    sh(shop, f"mkdir node_modules; ln -s $PWD/a node_modules/own; {PYTHON} -m venv --without-pip .venv")
    tree = shop.worktree("w")
    assert (tree / "node_modules/own").resolve() == tree / "a" and not (tree / ".venv").exists()
    sh(shop, f"rm -r node_modules; ln -s {shop.main}/node_modules .", tree)
    settle(shop, "grep new node_modules/own && test ! -L node_modules -a ! -e .venv")
    lands(shop, tree, "a")


def test_copied_dependencies_do_not_vouch_for_a_changed_manifest(shop):
    shop.commit(shop.main, **{".worktreeinclude": "node_modules\n", "package-lock.json": "{}"})
    sh(shop, "mkdir node_modules; touch node_modules/dropped")
    result = shop.refused(shop.worktree("w", **{"package.json": "{}"}))
    assert "a copy of node_modules" in result.err and 'setup = "npm ci"' in result.err


def test_a_set_up_installs_afresh_when_a_manifest_changes(shop):
    shop.commit(shop.main, **{".worktreeinclude": "node_modules\n"})
    sh(shop, "mkdir node_modules; touch node_modules/dropped")
    tree = shop.worktree("w", **{"package.json": "{}"})
    settle(shop, "test -e node_modules/dropped", 'cp -a "$FMLOCK_MAIN/node_modules" .')
    assert "a copy of node_modules" in shop.refused(tree).err
    settle(shop, "test -e node_modules/dropped", "true")
    assert "It had no node_modules" in shop.refused(tree).err


def test_the_check_sees_what_the_set_up_has_made_of_tracked_files(shop):
    tree = shop.worktree("w", a="generated\n")
    settle(shop, "! grep generated b", "cp a b")
    assert shop.refused(tree, "--json").json["error"] == "CheckFailed"
    settle(shop, "grep generated b", "cp a b")
    assert shop.land(tree).status == 0 and "generated" not in (shop.main / "b").read_text()


def test_only_the_rules_that_make_would_run_decide_on_a_venv(shop):
    rules = "PIP = pip\ntest:\n\ttest ! -e .venv\nvenv:\n\tpython -m venv x\n"
    rules += "all: install\ninstall:\n\techo uv $(PIP) install .\n"
    shop.commit(shop.main, Makefile=rules)
    settle(shop, "make test")
    lands(shop, tree := shop.worktree("w"), "a")
    settle(shop, 'test "$VIRTUAL_ENV" = "$PWD/.venv"', "make all")
    lands(shop, tree, "b")


def test_a_binary_lock_file_is_no_trouble(shop):
    assert shop.land(shop.worktree("w", **{"bun.lockb": " /a\0b"})).status == 0


def test_a_failure_names_the_variable_whose_file_was_left_behind(shop):
    settle(shop, 'cat "$KEY_FILE"')
    (shop.main / "cache").touch()
    result = shop.world.terminal.fmlock("land", cwd=shop.worktree("w", a=""), env={"KEY_FILE": shop.main / "cache"})
    assert "the ignored file that $KEY_FILE names" in result.err


@pytest.mark.real
def test_a_folder_of_packages_above_the_usual_place_is_avoided(shop):
    sh(shop, "mkdir ~/node_modules")
    settle(shop, f"case $PWD in {shop.world.user}/*) exit 1;; esac; pwd > {shop.world.root}/seen")
    temporary = Path(shop.world.scratch_name())
    temporary.mkdir()
    lands(shop, shop.worktree("w"), "a", TMPDIR=temporary)
    assert (shop.world.root / "seen").read_text().startswith(str(temporary))


def test_what_a_check_does_to_git_stays_in_its_checkout_and_is_gone_the_next_time(shop):
    fresh = 'test -z "$(ls .git/hooks; git tag -l made; git config my.own; git stash list)" && git describe'
    settle(shop, f"{fresh} && touch .git/hooks/pre-commit && git tag made && git config my.own 1")
    shop.git("tag", "-am", "one", "v1")
    before, tree = sh(shop, "ls .git/hooks; git tag; cat .git/config"), shop.worktree("w")
    lands(shop, tree, "a")
    lands(shop, tree, "b")
    assert sh(shop, "ls .git/hooks; git tag; cat .git/config") == before


def test_a_check_cannot_hide_a_change_from_git(shop):
    settle(shop, "git update-index --assume-unchanged b; echo passing > b")
    assert "the check changed b" in shop.refused(shop.worktree("w", a="new\n")).err


@pytest.mark.real
def test_a_check_waits_for_the_named_locks_of_the_checkouts(shop):
    settle(shop, "fmlock exec --name db --wait 0 -- true")
    holder, tree = Lingering(shop.world.terminal, "--name", "db").running(), shop.worktree("w", a="new\n")
    assert "db is held by" in shop.refused(tree).err
    holder.finish()
    assert shop.land(tree).status == 0


def test_only_the_files_that_differ_are_written_again(shop):
    shop.commit(shop.main, **{".worktreeinclude": "build\n"})
    sh(shop, "mkdir build; echo 1 | tee build/same build/edited build/removed")
    settle(shop, "ls build > ~/seen; cat build/edited >> ~/seen; touch build/litter")
    lands(shop, tree := shop.worktree("w"), "a")
    files = [scratch_of(shop) / name for name in ("b", "build/same")]
    before = [(each.stat().st_ino, each.stat().st_ctime_ns) for each in files]
    sh(shop, f"echo 22 > build/edited; rm build/removed {shop.main}/build/removed", tree)
    shop.commit(shop.main, other="")
    lands(shop, tree, "c")
    assert [(each.stat().st_ino, each.stat().st_ctime_ns) for each in files] == before
    assert (shop.world.user / "seen").read_text().split() == ["edited", "same", "22"]


@pytest.mark.slow
def test_a_folder_that_has_long_been_still_is_read_again_when_it_changes(shop):
    sh(shop, "mkdir -p deep/er still; touch deep/er/file still/file; git add deep still; git commit -qm deep")
    settle(shop, "test ! -e deep/er/stale -a ! -e deep/.git -a $(stat -c %a still/file) = 644")
    lands(shop, tree := shop.worktree("w"), "a")
    time.sleep(2.1)  # until its time is trusted
    lands(shop, tree, "b")
    assert '"deep/er"' in (scratch_of(shop).parent / "record").read_text()
    sh(shop, "chmod 600 still/file; touch deep/er/stale; git init -q deep", scratch_of(shop))
    lands(shop, tree, "c")
    sh(shop, f"ln -s {shop.main} deep/link; git add deep; git commit -qm link", tree)
    assert "deep/link is a link to" in shop.refused(tree).err
    time.sleep(2.1)
    assert all("deep/link is a link to" in shop.refused(tree).err for _ in range(2))


LITTER = [
    "touch cache",
    "chmod 600 .gitignore",
    "mkdir -p build/x; chmod 0 build/x",
    "git init -q build",
    "rm -rf .git",
    "echo x > .git/HEAD",
]


@pytest.mark.parametrize("litter", LITTER)
def test_whatever_a_failed_check_leaves_the_next_finds_a_fresh_clone(shop, litter):
    settle(shop, f"{litter}; echo stale > b; false")
    shop.refused(tree := shop.worktree("w", gone=""))
    shop.git("reset", "-q", "--hard", "main", at=tree)
    settle(
        shop,
        'test "$(ls | xargs)" = "a b" -a -z "$(git status -s --ignored)" && grep 19 b'
        " && stat -c %a .gitignore | grep 644",
    )
    lands(shop, tree, "a")


@pytest.mark.parametrize("is_rebased", [False, True])
def test_a_change_of_line_ends_reaches_files_that_did_not_change(shop, is_rebased):
    settle(shop, "! grep -q \"$(printf '\\r')\" b")
    lands(shop, tree := shop.worktree("w"), "a")
    shop.commit(shop.main if is_rebased else tree, **{".gitattributes": "b text eol=crlf\n"})
    shop.commit(tree, c="")
    assert shop.refused(tree, "--json").json["error"] == "CheckFailed"


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ("echo 1 > c", "build node_modules"),
        ("rm b", "node_modules"),
        ("echo {} > package.json", ""),
        ("touch up.sh", ""),
    ],
)
def test_what_is_kept_goes_when_it_may_no_longer_fit(shop, change, kept):
    check = "ls -d build node_modules 2>/dev/null | xargs > ~/seen; mkdir -p build node_modules"
    settle(shop, check, "test ! -e up.sh || sh up.sh", 'keep = ["build", "node_modules"]')
    lands(shop, tree := shop.worktree("w"), "a")
    sh(shop, f"{change}; git add -A; git commit -qm change", tree)
    assert shop.land(tree).status == 0 and (shop.world.user / "seen").read_text().strip() == kept


@pytest.mark.real
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_files_that_cannot_be_deleted_stop_no_landing_and_doctor_names_them(shop):
    def as_a_user(*arguments, cwd):
        return shop.world.terminal.start(
            "setpriv", "--bounding-set=-all", "--inh-caps=-all", FMLOCK, *arguments, cwd=cwd
        )

    go, tree = shop.world.root / "go", shop.worktree("w", a="new\n")
    settle(shop, f"test ! -e build && touch {go}.begun && until test -e {go}; do sleep 0.02; done")
    says(first := as_a_user("land", cwd=tree), "running the check")
    eventually(go.with_suffix(".begun").exists)
    sh(shop, "mkdir build; touch build/file; chown -R 54321 build", scratch_of(shop))
    go.touch()
    assert first.result().status == 0
    shop.commit(tree, b="new\n")
    assert as_a_user("land", cwd=tree).result().status == 0
    (finding,) = [
        each
        for each in as_a_user("doctor", "--json", cwd=tree).result().json["findings"]
        if each["subject"] == "landing"
    ]
    sh(shop, finding["fix"].split("`")[1].removeprefix("sudo "))
    assert "cannot delete" not in shop.world.terminal.fmlock("doctor").out


def test_uninstalling_takes_the_scratch_checkout_along(shop):
    lands(shop, shop.worktree("w"), "a")
    scratch = scratch_of(shop)
    assert shop.world.terminal.fmlock("init", "--uninstall").status == 0 and not scratch.parent.exists()


@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.parametrize("way_on", ["git stash pop -q", "trust"])
def test_an_approved_check_that_has_vanished_stops_the_landing(shop, way_on, is_replaced):
    shop.commit(shop.main, **{".gitignore": ""})
    tree = shop.worktree("w", a="new\n")
    shop.git("stash", "-u")
    (tree / ".fmlock").mkdir(exist_ok=True)
    if is_replaced:  # a file that the agent has written in its place
        (shop.main / ".fmlock").mkdir(exist_ok=True)
        shop.world.settings("", trust=False)
    result = shop.refused(tree)
    assert "no check is left" in result.err
    if way_on == "trust":
        command = result.err.partition("user to run: ")[2].partition("\n")[0]
        assert shop.world.terminal.run("sh", "-c", command).status == 2
        sh(shop, f"{command} --yes")
    else:
        sh(shop, f"rm -f .fmlock/config.toml; {way_on}")
    assert shop.land(tree).status == 0 and len(shop.checked) == (way_on != "trust")


def test_a_project_that_never_had_a_check_lands_though_its_other_commands_have_changed(shop):
    shop.world.settings('notify = "true"')
    shop.world.settings('notify = "false"', trust=False)
    assert "no `[land] check` is set" in lands(shop, shop.worktree("w"), "a").out
