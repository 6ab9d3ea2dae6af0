"""What each known program does. Data only; a program that is not here gets a question."""

from fmlock.gate.git_rules import GH, GIT
from fmlock.gate.rule import (
    AWK,
    CHANGES_ENVIRONMENT,
    CHANGES_PROJECT,
    COPIES,
    COPIES_BLOCKS,
    DOWNLOADS,
    EDITS,
    FIND,
    FMLOCK,
    LINKS,
    MAKES_DIRECTORY,
    MOVES,
    OTHER,
    READER,
    READS,
    REMOVES,
    RUNS,
    SED,
    SHELL,
    UNKNOWN,
    WRITES,
    WRITES_HERE,
    XARGS,
    Rule,
    reading,
    table,
)

# A program is known by its name only in these directories: `bin/test` is somebody's script.
PROGRAM_DIRECTORIES = (
    "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin *venv*/bin *node_modules/.bin "
    "/*/.local/bin /*/.cargo/bin"
)
# Variables that make a known program run or write something else.
RISKY_VARIABLES = (
    "PATH CDPATH IFS ENV BASH_ENV PS4 LD_PRELOAD DYLD_INSERT_LIBRARIES *PAGER LESSOPEN "
    "*EDITOR GIT_CONFIG* GIT_EXTERNAL_DIFF GIT_SSH* GIT_EXEC_PATH GIT_TRACE* GIT_ASKPASS "
    "NODE_OPTIONS TAR_OPTIONS RIPGREP_CONFIG_PATH"
)
HARMLESS_VALUES = ("", "cat", "true", "less", ":", "0", "1")
GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# Not in PROGRAMS, yet known to do nothing else when asked only for their version or help.
TELLS_VERSION = (
    "node deno bun ruby php java javac rustc rustup gcc g++ cc clang cmake ninja pytest tox nox pre-commit "
    "psql mysql sqlite3 redis-cli dotnet swift gradle mvn claude codex gemini aws gcloud helm ssh jest vitest"
)
VERSION_OPTIONS = ("--version", "--help", "-version")
VERSION_LETTERS = {
    "node": "-v",
    "npm": "-v",
    "yarn": "-v",
    "pnpm": "-v",
    "ruby": "-v",
    "php": "-v",
    "python": "-V",
}
# Modules that `python -m` runs as the program of the same name.
PYTHON_MODULES = "pip ruff black isort mypy flake8 pylint pyflakes pycodestyle json.tool venv fmlock"
# Commands that print names, and those that pass on some of the lines they are given.
PRINTS_NAMES = (
    "ls", "fd", "which", "command -v", "basename", "dirname", "realpath", "readlink", "whoami", "uname",
    "git ls-files", "git rev-parse", "git merge-base", "git rev-list", "git describe", "git branch",
    "git tag", "git symbolic-ref", "git for-each-ref",
)  # fmt: skip
NAME_OPTIONS = (
    "-l",
    "-rl",
    "-lr",
    "-Rl",
    "-ril",
    "-rli",
    "-rlE",
    "--files",
    "--name-only",
    "--format=%h",
    "--format=%H",
)
FILTERS = ("sort", "uniq", "head", "tail", "grep", "tac")

FIND_RUNS = ("-exec", "-ok", "-execdir", "-okdir")
FIND_OUTPUTS = ("-fprint", "-fprint0", "-fprintf", "-fls")
FIND_VALUED = (
    "-name",
    "-iname",
    "-path",
    "-ipath",
    "-regex",
    "-newer",
    "-newermt",
    "-user",
    "-mtime",
    "-mmin",
)

FMLOCK_OPTIONS = Rule(FMLOCK, valued="--home --state-dir")
FMLOCK_WRAPPER = Rule(RUNS, valued="--home --state-dir --name --wait --timeout --until")
FMLOCK_INIT = Rule(WRITES, valued="--home --state-dir --agent")
FMLOCK_GUARDED = (
    "status check whoami log sessions doctor statusline note acquire release exec tasks watch run startup away"
)
FMLOCK_ACQUIRING = ("acquire", "exec", "run", "watch")
FMLOCK_FOR_PERSON = ("takeover", "trust")

_PROJECT = Rule(CHANGES_PROJECT)
_COPY = Rule(COPIES, into="-t --target-directory", valued="-S --suffix")
_CHECK = "--check --diff"
_PIP = Rule(
    UNKNOWN,
    verbs=table(
        {
            "list show freeze check index inspect debug help tree": READER,
            "install uninstall sync": Rule(CHANGES_ENVIRONMENT, when={"--dry-run": READS}, into="-t --target --prefix"),
        }
    ),
)
_NODE_PLACE = "--prefix --cwd -C --dir"
_NODE_CHANGE = Rule(CHANGES_PROJECT, when={"--dry-run": READS, "-g --global": UNKNOWN}, chdir=_NODE_PLACE)
_NODE = Rule(
    UNKNOWN,
    chdir=_NODE_PLACE,
    verbs=table(
        {
            "ls list ll view info show outdated why explain search root prefix whoami help": READER,
            "audit": Rule(READS, when={"--fix": CHANGES_PROJECT}, verbs={"fix": _NODE_CHANGE}),
            "config pkg": reading("get list ls"),
            "run": Rule(UNKNOWN, bare=READS),
            "install i ci add remove rm uninstall update up upgrade dedupe prune init link rebuild": _NODE_CHANGE,
            "version": _NODE_CHANGE.replace(bare=READS),
            "exec dlx": Rule(RUNS, unsafe="-c --call", valued="-p --package"),
        }
    ),
)
_UV_PLACE = "--directory --project"
_UV_RUN = Rule(RUNS, valued="--from --with -p --python --extra --group --package --project", chdir="--directory")
_CONTAINERS = reading("ls list ps logs inspect images top port version", valued="-f --file -p --project-name")

PROGRAMS = table(
    {
        # Programs with no way to write a file.
        "ls cat head tail wc grep egrep fgrep zgrep zcat bzcat xzcat echo printf pwd true "
        "false : test [ stat du df which whereis type whoami id groups uname arch nproc "
        "uptime free ps pgrep pstree pidof lsof ss netstat printenv basename dirname "
        "realpath readlink cut tr paste join comm column nl tac rev fold fmt expand "
        "unexpand od hexdump strings md5sum sha1sum sha256sum sha512sum shasum md5 cksum "
        "cmp diff diff3 jq seq expr bc sleep wait jobs tty locale getconf getent lscpu "
        "lsblk lsb_release sw_vers nm ldd objdump readelf size otool cal yes numfmt dig "
        "nslookup host ping man tokei bat eza vmstat top w who zipinfo more shellcheck "
        "pyflakes pycodestyle hadolint yamllint actionlint set shopt ulimit umask hash "
        "shift getfacl lsattr": READER,
        "date": Rule(READS, valued="-d -r -I", unsafe="-s --set"),
        "hostname": Rule(UNKNOWN, bare=READS),
        "file": Rule(READS, unsafe="-C --compile"),
        "rg ag ack": Rule(READS, valued="-e -g -t", unsafe="--pre --pager --hostname-bin"),
        "fd fdfind": Rule(READS, valued="-e -t -E", unsafe="-x -X --exec --exec-batch"),
        "sort": Rule(READS, outputs="-o --output", valued="-k -t -S -T", unsafe="--compress-program"),
        "tree": Rule(READS, outputs="-o", valued="-L -I -P", unsafe="-R"),
        "less": Rule(READS, outputs="-o -O --log-file"),
        "shuf base64 iconv": Rule(READS, outputs="-o --output"),
        "cloc": Rule(READS, outputs="--out --report-file"),
        "uniq": Rule(WRITES, skip=1, valued="-f -s -w"),
        "xxd": Rule(WRITES, skip=1, valued="-l -s -c -g -n"),
        "json.tool": Rule(WRITES, skip=1, valued="--indent"),
        "yq": Rule(READS, when={"-i --inplace --in-place": EDITS}, skip=1, unsafe="-s --split-exp"),
        # Files.
        "tee": Rule(WRITES),
        "touch": Rule(WRITES, valued="-d -r -t --date --reference"),
        "truncate shred": Rule(WRITES, valued="-s --size -r --reference -n"),
        "mkfifo": Rule(WRITES, valued="-m"),
        "mkdir": Rule(MAKES_DIRECTORY, valued="-m --mode"),
        "mktemp": Rule(WRITES, when={"-t --tmpdir": READS}, into="-p", valued="--suffix"),
        "rm rmdir unlink trash": Rule(REMOVES),
        "cp": _COPY.replace(when={"-s -l --symbolic-link --link": LINKS}),
        "install": _COPY.replace(when={"-d --directory": MAKES_DIRECTORY}, valued="-m -o -g --mode"),
        "mv": _COPY.replace(does=MOVES),
        "ln": _COPY.replace(does=LINKS),
        "rsync": Rule(
            COPIES,
            when={"-n --dry-run": READS, "--remove-source-files": MOVES},
            valued="--exclude --include --exclude-from --files-from --filter -f",
            outputs="--log-file",
            unsafe="-e --rsh --backup-dir",
        ),
        # `chmod -x f` has a mode that looks like an option.
        "chmod": Rule(EDITS, skip=1, skip_unless="-x -w -r -s -t -X --reference"),
        "chown chgrp": Rule(EDITS, skip=1, skip_unless="--reference"),
        "dd": Rule(COPIES_BLOCKS),
        "dos2unix unix2dos": Rule(EDITS),
        "apply_patch": _PROJECT.replace(unsafe="*"),  # the patch names its own files
        "split": Rule(WRITES, skip=1, default="xaa", valued="-l -b -n -a -C", unsafe="--filter"),
        "patch": Rule(
            CHANGES_PROJECT,
            when={"--dry-run": READS},
            chdir="-d --directory",
            valued="-i --input -p",
            outputs="-o --output -r",
        ),
        "sed gsed": Rule(
            SED,
            when={"-i -I --in-place": EDITS},
            valued="-e --expression -l",
            unsafe="-f --file",
            skip=1,
            skip_unless="-e --expression",
        ),
        "awk gawk mawk nawk": Rule(
            AWK, valued="-F -v", unsafe="-f --file -i --include -e --source -l --load -E -o -p -d"
        ),
        "perl": Rule(UNKNOWN, when={"-i": EDITS}, valued="-e -E -M -I", unsafe="*"),
        "find": Rule(FIND),
        # Archives and downloads.
        "tar": Rule(
            UNKNOWN,
            when={
                "-x --extract --get": CHANGES_PROJECT,
                "-c --create -r --append -u --update --delete": WRITES,
                "-t --list -d": READS,
            },
            valued="-f --file -C --directory --exclude -T -X --strip-components",
            unsafe="-I --use-compress-program --to-command --checkpoint-action --remove-files -P --absolute-names -g",
        ),
        "unzip": Rule(WRITES_HERE, when={"-l -t -p -v -Z": READS}, into="-d"),
        "zip": Rule(WRITES, unsafe="-m --move -O --out -T"),
        "gzip gunzip bzip2 bunzip2 xz unxz": Rule(EDITS, when={"-c --stdout -l --list -t --test": READS}),
        "curl": Rule(
            READS,
            when={"-O --remote-name --remote-name-all": WRITES_HERE},
            outputs="-o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --etag-save",
            chdir="--output-dir",
            valued="-H --header -w --write-out -u -A -m -e -b -x",
            unsafe="-K --config -X --request -d --data --data-raw --data-binary --data-urlencode "
            "--json -F --form -T --upload-file",
        ),
        "wget": Rule(
            DOWNLOADS,
            when={"--spider": READS},
            outputs="-O --output-document -o --output-file -a --save-cookies",
            into="-P --directory-prefix",
            unsafe="-e --execute --post-data --post-file --method",
        ),
        # Wrappers.
        "sh bash zsh dash ksh": Rule(SHELL, valued="-o -O", unsafe="--rcfile --init-file"),
        "env": Rule(
            RUNS,
            valued="-u --unset",
            chdir="-C --chdir",
            unsafe="-S --split-string",
            forgets="-i --ignore-environment -u --unset",
        ),
        "sudo doas": Rule(
            RUNS,
            valued="-u --user -g --group -p",
            chdir="-D --chdir",
            unsafe="-e --edit -i --login -s --shell -R",
            forgets="*",
        ),
        "timeout gtimeout": Rule(RUNS, skip=1, valued="-s --signal -k --kill-after"),
        "nice ionice": Rule(RUNS, valued="-n -c --adjustment"),
        "time": Rule(RUNS, valued="-f --format", outputs="-o --output"),
        "stdbuf": Rule(RUNS, valued="-i -o -e"),
        "nohup setsid builtin": Rule(RUNS),
        "exec": Rule(RUNS, valued="-a", forgets="-c"),
        "command": Rule(RUNS, when={"-v -V": READS}),
        "xargs": Rule(XARGS, valued="-I -J -n -P -L -d -s -E -a --arg-file --max-args --max-procs --delimiter"),
        "npx bunx": Rule(RUNS, valued="-p --package", unsafe="-c --call"),
        "uvx": _UV_RUN,
        "pipx": Rule(UNKNOWN, verbs={"list": READER, "run": Rule(RUNS, valued="--spec --python")}),
        "python": Rule(UNKNOWN),
        "fmlock": FMLOCK_OPTIONS,
        "git": GIT,
        "gh": GH,
        # Formatters and linters. The caches that they keep do not count as writes.
        "ruff": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "check": Rule(
                        READS,
                        when={"--diff --no-fix": READS, "--fix --fix-only --add-noqa": EDITS},
                        valued="--select --ignore --extend-select --config --output-format --exclude",
                        outputs="-o --output-file",
                        default=".",
                    ),
                    "format": Rule(EDITS, when={_CHECK: READS}, valued="--config --line-length --exclude", default="."),
                    "rule config linter version": READER,
                    "clean": _PROJECT,
                }
            ),
        ),
        "black": Rule(EDITS, when={_CHECK: READS}, valued="-l --line-length -t --config --exclude"),
        "isort": Rule(EDITS, when={f"{_CHECK} --check-only -c": READS}, valued="--profile -l"),
        "rustfmt": Rule(EDITS, when={"--check": READS}, valued="--edition --config"),
        "prettier": Rule(READS, when={"-w --write": EDITS}, valued="--config --ignore-path"),
        "eslint stylelint markdownlint": Rule(
            READS,
            when={"--fix": EDITS},
            outputs="-o --output-file",
            valued="--ext -c --config -f --format",
            unsafe="--init",
            default=".",
        ),
        "gofmt goimports shfmt": Rule(READS, when={"-w --write": EDITS}, valued="-i -r -local"),
        "clang-format autopep8 yapf": Rule(READS, when={"-i --in-place": EDITS}),
        "biome": Rule(
            UNKNOWN,
            verbs=table(
                {"check lint format ci": Rule(READS, when={"--write --fix --apply --apply-unsafe": EDITS}, default=".")}
            ),
        ),
        "mypy": Rule(READS, outputs="--junit-xml --html-report --txt-report --xml-report", unsafe="--install-types"),
        "pyright": Rule(READS, unsafe="--createstub"),
        "flake8 pylint": Rule(READS, outputs="--output-file --output"),
        "tsc": Rule(CHANGES_PROJECT, when={"--noEmit --showConfig --listFilesOnly -v": READS}),
        # Package managers and builds.
        "pip": _PIP,
        "venv virtualenv": Rule(EDITS, valued="-p --python --prompt"),
        "uv": Rule(
            UNKNOWN,
            chdir=_UV_PLACE,
            verbs=table(
                {
                    "pip": _PIP,
                    "add remove sync lock init build": Rule(
                        CHANGES_PROJECT, when={"--check --dry-run": READS}, chdir=_UV_PLACE
                    ),
                    "venv": Rule(EDITS, valued="-p --python", default=".venv"),
                    "python": reading("list find dir"),
                    "tool": Rule(UNKNOWN, verbs={"list": READER, "run": _UV_RUN}),
                    "run": _UV_RUN,
                    "tree": READER,
                }
            ),
        ),
        "poetry pdm pipenv bundle composer": Rule(
            UNKNOWN,
            chdir="-C --directory",
            verbs=table(
                {
                    "show list check info outdated graph": READER,
                    "add remove install update lock build require": _PROJECT,
                    "run exec": Rule(RUNS),
                }
            ),
        ),
        "npm pnpm": _NODE,
        "yarn": _NODE.replace(bare=CHANGES_PROJECT),
        "cargo": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "tree metadata search version locate-project": READER,
                    "fmt": Rule(CHANGES_PROJECT, when={"--check": READS}),
                    "build add remove update clean fix init doc generate-lockfile": _PROJECT,
                    "clippy": Rule(UNKNOWN, when={"--fix": CHANGES_PROJECT}),
                    "new": Rule(WRITES, valued="--name --vcs --edition"),
                }
            ),
        ),
        "go": Rule(
            UNKNOWN,
            chdir="-C",
            verbs=table(
                {
                    "version list doc": READER,
                    "vet": Rule(READS, unsafe="-vettool"),
                    "env": Rule(READS, unsafe="-w -u"),
                    "fmt get fix": _PROJECT,
                    "mod": Rule(UNKNOWN, verbs=table({"graph why verify": READER, "tidy init edit vendor": _PROJECT})),
                }
            ),
        ),
        "make": OTHER,  # even `make -n` runs the Makefile's $(shell ...)
        "terraform": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "version validate show output": READER,
                    "fmt": Rule(EDITS, when={"-check": READS}, default="."),
                }
            ),
        ),
        # The machine.
        "docker podman": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "ps images logs inspect version info top stats history": READER,
                    "container image volume network": _CONTAINERS,
                    "compose": _CONTAINERS.replace(
                        verbs=_CONTAINERS.verbs | {"config": Rule(READS, outputs="-o --output")}
                    ),
                }
            ),
        ),
        "kubectl": reading("get describe logs top version explain api-resources", valued="-n --namespace --context"),
        "systemctl": reading("status is-active is-enabled list-units show cat"),
        "brew apt apt-cache conda": reading("list info search show policy outdated"),
        "journalctl": Rule(
            READS, valued="-u -n -p", unsafe="--rotate --flush --vacuum-size --vacuum-time --cursor-file"
        ),
        "crontab": Rule(UNKNOWN, when={"-e -r": UNKNOWN, "-l": READS}),
        "openssl": Rule(
            UNKNOWN,
            verbs=table({"x509 dgst rand version": Rule(READS, outputs="-out", unsafe="-CAcreateserial")}),
        ),
        "dpkg": Rule(UNKNOWN, when={"-l -L -s -S --list": READS}),
    }
)
