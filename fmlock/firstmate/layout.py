"""How a home stands with firstmate, and where firstmate keeps its things."""

import os

from attrs import frozen

from fmlock.system.files import Files

VARIABLES = HOME_VARIABLE, STATE_VARIABLE = ("FM_HOME", "FM_STATE_OVERRIDE")
STATE = "state"
APART = ".fmlock-own"  # in STATE: the folder for files whose names firstmate's scripts would take for their own
RECEIPT = os.path.join(".fmlock", "firstmate.json")
MARK = os.path.join(".git", "fmlock-firstmate")  # in a main checkout, where no `git clean` reaches
# Three markers of `init --firstmate` in three folders, so that deleting one folder does not hide the set-up.
SIGNS = (RECEIPT, MARK, os.path.join(STATE, APART))
# The scripts in firstmate's bin/ that `init --firstmate` replaces.
SCRIPTS = ("fm-lock.sh", "fm-session-lock-lib.sh", "fm-sessionstart-nudge.sh")


@frozen(slots=False)
class Layout:
    """What a state directory's location says about firstmate. `Home.shares_state` also heeds the setting."""

    is_named: bool = False  # one of firstmate's variables named it, as the launchers do that replace its hooks
    is_beside: bool = False  # after `init --firstmate`: both sides' hooks run, and neither sees the other's tasks

    @property
    def is_shared(self) -> bool:
        """Firstmate's scripts use this directory."""
        return self.is_named or self.is_beside


ALONE, NAMED, BESIDE = Layout(), Layout(is_named=True), Layout(is_beside=True)


def has_signs(files: Files, folder: str) -> bool:
    """Say whether `init --firstmate` was run in this folder."""
    return any(files.exists(folder + os.sep + sign) for sign in SIGNS)
