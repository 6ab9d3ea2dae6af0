"""Each worktree's block of ports, and who gets it."""

import errno
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fmlock.home import ports
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder
from tests.support import eventually


@pytest.fixture
def system(tmp_path):
    return System({"XDG_STATE_HOME": str(tmp_path / "state")})


@pytest.fixture
def git_dir(tmp_path):
    def make(name, project="shop"):
        (path := tmp_path / project / ".git/worktrees" / name).mkdir(parents=True)
        return str(path)

    return make


def state_of(system):
    return Path(user_state_folder(system.environ))


def test_checkouts_that_claim_at_once_from_one_hash_get_a_block_each(system, git_dir, monkeypatch):
    monkeypatch.setattr(ports, "short_hash", lambda _: "0")
    folders = [git_dir("a", f"project-{number}") for number in range(12)]
    with ThreadPoolExecutor(12) as pool:
        claimed = list(pool.map(lambda each: ports.of(system, each), folders))
    assert len(set(claimed)) == 12 and set(claimed) <= set(range(20000, 30000, 10))
    assert [ports.of(system, each) for each in folders] == claimed


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_block_with_a_port_in_use_is_passed_over_but_never_taken_away(system, git_dir, address):
    first = ports.of(system, folder := git_dir("a"))
    try:
        server = socket.create_server(
            (address, first + 9), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError:
        pytest.skip("no IPv6")
    with server:
        assert ports.of(system, folder) == first
        ports.release(system, folder)
        assert ports.of(system, folder) != first


def test_a_machine_without_ipv6_has_free_ports(system, git_dir, monkeypatch):
    def only_ipv4(family, real=socket.socket):
        if family == socket.AF_INET6:
            raise OSError(errno.EAFNOSUPPORT, "no IPv6")
        return real(family)

    monkeypatch.setattr(socket, "socket", only_ipv4)
    port = ports.of(system, git_dir("a"))
    assert list(json.loads((state_of(system) / "ports.json").read_text())) == [str(port)]


def test_a_block_outlasts_a_rename_and_a_new_git_folder(system, git_dir, tmp_path):
    port = ports.of(system, git_dir("a"))
    (tmp_path / "shop").rename(tmp_path / "store")
    renamed = str(tmp_path / "store/.git/worktrees/a")
    assert ports.of(system, renamed) == port
    assert ports.of(system, git_dir("a")) != port
    os.rename(renamed, renamed + "-old")
    assert ports.of(system, git_dir("a", "store")) == port


def test_the_block_of_a_checkout_that_is_gone_is_used_last(system, git_dir, monkeypatch):
    monkeypatch.setattr(ports, "FIRST_PORTS", range(29100, 29120, 10))
    monkeypatch.setattr(ports, "short_hash", lambda _: "0")
    first = ports.of(system, gone := git_dir("a"))
    os.rmdir(gone)
    assert ports.of(system, git_dir("b")) != first
    assert ports.of(system, git_dir("c")) == first
    assert ports.of(system, git_dir("d")) in ports.FIRST_PORTS


def test_the_last_release_leaves_no_file(system, git_dir):
    one, other = git_dir("a"), git_dir("b")
    ports.release(system, one)
    assert not state_of(system).exists()
    ports.of(system, one)
    kept = ports.of(system, other)
    os.rmdir(one)
    ports.release(system, one)
    assert list(json.loads((state_of(system) / "ports.json").read_text())) == [str(kept)]
    ports.release(system, other)
    assert not list(state_of(system).iterdir())


@pytest.mark.parametrize("text", ["", "{", "[]", '{"20000": 1, "x": {}, "20010": {"git_dir": 1, "identity": ""}}'])
def test_a_damaged_list_is_written_anew(system, git_dir, text):
    state_of(system).mkdir(parents=True)
    (listed := state_of(system) / "ports.json").write_text(text)
    port = ports.of(system, git_dir("a"))
    assert list(json.loads(listed.read_text())) == [str(port)]


@pytest.mark.parametrize("environ", [{}, {"XDG_STATE_HOME": os.devnull}])
def test_with_no_state_folder_the_port_stays_the_same_while_it_is_served(git_dir, environ):
    port = ports.of(system := System(environ), folder := git_dir("a"))
    with socket.create_server(("127.0.0.1", port)):
        assert ports.of(system, folder) == port
    ports.release(system, folder)


def port_of(shop, folder):
    return shop.world.terminal.fmlock("env", "--json", cwd=folder).json["FMLOCK_PORT"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_check_has_ports_of_its_own_until_fmlock_is_taken_out(shop, is_ours):
    world, seen = shop.world, shop.world.root / "seen"
    shop.check(f"echo $FMLOCK_PORT $PORT >> {seen}", f"[worktree]\nsetup = 'echo $FMLOCK_PORT $PORT >> {seen}'\n")
    port = port_of(shop, folder := shop.worktree("a", c="c"))
    inherited = {"FMLOCK_PORT": port, "PORT": port if is_ours else "3000"}
    assert world.terminal.fmlock("land", cwd=folder, env=inherited).status == 0
    in_worktree, *in_scratch = seen.read_text().splitlines()
    own = in_scratch[0].split()[0]
    assert in_worktree == port != own and in_scratch == [f"{own} {own if is_ours else 3000}"] * 2
    assert list(world.root.rglob("ports.json"))
    assert world.terminal.fmlock("init", shop.main, "--uninstall", "--force").status == 0
    assert not list(world.root.rglob("ports.*"))


@pytest.mark.real
def test_a_task_gets_the_ports_of_its_own_checkout(shop):
    port = port_of(shop, folder := shop.worktree("a"))
    sessions = {each: shop.world.terminal.claude().at(each) for each in (folder, shop.main)}

    def seen_in(place, **env):
        seen = Path(shop.world.scratch_name())
        assert sessions[place].fmlock("run", "sh", "-c", f"echo $FMLOCK_PORT:$PORT > {seen}", env=env).status == 0
        return eventually(lambda: seen.exists() and seen.read_text().strip())

    assert seen_in(folder) == seen_in(folder, FMLOCK_PORT=1, PORT=1) == f"{port}:{port}"
    assert seen_in(folder, PORT=3000) == f"{port}:3000"
    assert seen_in(shop.main, FMLOCK_PORT=port, PORT=port) == ":"
    assert seen_in(shop.main, FMLOCK_PORT=port, PORT=3000) == ":3000"
