"""Recognises fmlock's registrations in agents' settings, and the commands that repair an installation.

A broken installation still loads this module.
"""

# Relative to the user's home folder. No variable changes it, so that a team's settings can name it for everyone.
LAUNCHER = ".local/share/fmlock/launcher"
# Marks a registration that names one installation: 0.1.0's, and those made where there can be no launcher.
DIRECT_MARK = "from fmlock.launch import main"
# Around the lines of git's exclude file that hide one project's registrations. The project's label follows each.
BLOCK_START, BLOCK_END = "# >>> fmlock: ", "# <<< fmlock: "

# REPAIR matches a shell command that only finds or repairs the installation, as a hook's JSON payload spells it.
# It must work in both `re` and `grep -E`. No word may start another command or redirect output.
_WORDS = r"""([^;&|<>`()"\\]|\\")*"""
_FOLDER = r"""('[^';&|<>`()"\\]*/|[^ =;&|<>`()"\\]*/)?"""  # no `=`, or `PAGER=/bin/cat git ...` would match
_PYTHON = r"python[0-9.]*'? (-P )?-m"
_STEPS = (
    rf"(fmlock'?|{_PYTHON} fmlock) (init|uninstall|doctor)",
    r"(pipx|uv tool) (install|reinstall|upgrade)",
    rf"(pip[0-9.]*|uv pip|{_PYTHON} pip) install {_WORDS}fmlock[^ ;&|<>`()\"\\]*",
    r"cd|ls|cat|pwd|which|command -v",  # to find the installation
)
_STEP = rf"{_FOLDER}({'|'.join(_STEPS)})( {_WORDS})?(2>&1 *)?"
REPAIR = rf'[{{,] *"command" *: *" *{_STEP}((&&|;|[|][|]) *{_STEP})*"'


def is_ours(text: str) -> bool:
    """Does `text` contain a registration of fmlock?"""
    return LAUNCHER in text or DIRECT_MARK in text
