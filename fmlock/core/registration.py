"""How fmlock's registrations are known, and which commands repair them. A broken installation still loads this."""

# Below the user's home folder. No variable moves it, so that a team's settings can name it for everyone.
LAUNCHER = ".local/share/fmlock/launcher"
# In a registration that names one installation: 0.1.0's, and those made where there can be no launcher.
DIRECT_MARK = "from fmlock.launch import main"
# Around the lines of git's exclude file that hide one project's registrations. Its label follows each.
BLOCK_START, BLOCK_END = "# >>> fmlock: ", "# <<< fmlock: "

# For both `re` and `grep -E`, on a command as JSON spells it. No word may start another command or name an output.
_WORDS = r"""([^;&|<>`()"\\]|\\")*"""
_FOLDER = r"""('[^';&|<>`()"\\]*/|[^ =;&|<>`()"\\]*/)?"""  # and no `PAGER=/bin/cat git ...`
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
    return LAUNCHER in text or DIRECT_MARK in text
