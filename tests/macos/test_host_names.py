"""A Mac's name follows the network. That must neither wedge a lock nor make another Mac's owner dead."""

import os

import pytest

from fmlock.core.values import PidScope
from tests.macos.mac import PACKAGE, Mac
from tests.support import eventually

pytestmark = [pytest.mark.real, pytest.mark.slow]

ELSEWHERE = "dhcp-17.example"


def test_the_model_shows_the_fault_in_the_release(world, released):
    mac = Mac(world, package=released)
    mac.owner()
    mac.reboot(name=ELSEWHERE)
    assert "on another host" in mac.session().fmlock("acquire").err


@pytest.fixture(params=["now", "0.1.0"])
def writer(request, world):
    """The Mac as it is when the lock is taken. `upgraded` is the same one with this fmlock."""
    return Mac(world, package=request.getfixturevalue("released")) if request.param == "0.1.0" else Mac(world)


def upgraded(mac):
    mac.package = PACKAGE
    return mac


@pytest.mark.parametrize("sandbox", ["", "codex"])
def test_a_lock_from_before_a_reboot_and_a_new_name_is_reclaimed(writer, sandbox):
    writer.owner()
    upgraded(writer).reboot(name=ELSEWHERE)
    heir = writer.session()
    assert heir.fmlock("acquire", sandbox=sandbox).status == 0 and writer.world.lock_pid == heir.pid


@pytest.mark.parametrize("sandbox", ["", "codex"])
def test_a_live_owner_keeps_its_lock_under_a_new_name(writer, sandbox):
    owner = writer.owner()
    upgraded(writer).change(name=ELSEWHERE)
    assert owner.fmlock("check", sandbox=sandbox).status == 0
    refused = writer.session().fmlock("acquire", "--json", sandbox=sandbox)
    assert (refused.status, refused.json["liveness"]) == (1, "alive")


def test_a_lock_is_reclaimed_though_its_keeper_took_its_file_along_at_shutdown(mac):
    mac.owner()
    mac.reboot(name=ELSEWHERE)
    os.remove(mac.world.state.keeper)
    assert mac.session().fmlock("acquire").status == 0


def test_a_named_lock_does_not_outlast_them_either(writer):
    writer.terminal.start("exec", "--name", "db", "--", "sh", "-c", "touch held; sleep 600")
    eventually((writer.world.home / "held").exists)
    upgraded(writer).reboot(name=ELSEWHERE)
    assert writer.terminal.fmlock("exec", "--name", "db", "--", "true").status == 0


OTHERS = {
    "another Mac": {},
    "a clone of this virtual one": {"hardware": b"mac".ljust(16, b".")},
    "a clone, where neither has the disk": {"hardware": b"mac".ljust(16, b"."), "both": True},
}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("owner_is_remote", [False, True])
def test_a_live_owner_on_another_mac_is_never_dead(writer, other, owner_is_remote):
    facts = dict(OTHERS[other])
    writer.change(has_the_disk=not facts.pop("both", False))
    remote = Mac(writer.world, "other", writer.package, **facts)
    there, here = (remote, writer) if owner_is_remote else (writer, remote)
    owner, rival = there.owner(), upgraded(here).session()
    for sandbox in "", "codex":
        refused = rival.fmlock("acquire", "--json", sandbox=sandbox)
        assert (refused.status, refused.json["liveness"]) == (1, "unknown")
    assert owner.fmlock("check").status == 0


@pytest.mark.parametrize("sandbox", ["", "codex"])
def test_nor_on_another_mac_of_the_same_name(world, sandbox):
    Mac(world, "other", name="mac.local").owner()
    assert Mac(world).session().fmlock("acquire", "--json", sandbox=sandbox).json["liveness"] == "unknown"


@pytest.mark.parametrize(
    "other", [PidScope("mac/0123", "b", "pid:[1]"), PidScope("mac", "", ""), PidScope("mac", "", "", "another")]
)
def test_a_container_or_a_windows_guest_does_not_share_the_macs_pids(other):
    mac = PidScope("mac", "a", "", "machine")
    assert not (mac.same_kernel(other) or other.same_kernel(mac) or other.is_other_boot_of(mac))
