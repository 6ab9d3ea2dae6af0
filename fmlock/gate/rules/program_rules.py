"""What each known program does. Data only; a program that is not here gets a question."""

from attrs import evolve

from fmlock.gate.rules.check_rules import CHECKERS, RUNNERS
from fmlock.gate.rules.git_rules import GH, GIT, HG, JJ
from fmlock.gate.rules.rule import (
    AWK,
    CHANGES_ENVIRONMENT,
    CHANGES_PROJECT,
    CHECKER,
    CHECKS,
    COPIES,
    COPIES_BLOCKS,
    DOWNLOADS,
    EDITS,
    FIND,
    FMLOCK,
    LINKS,
    MAKES_DIRECTORY,
    MOVES,
    NODE,
    OTHER,
    PYTHON,
    READER,
    READS,
    REMOVES,
    RUNS,
    SCRIPT,
    SED,
    SHELL,
    TASK,
    TASK_OR_PROGRAM,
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
    "/*/.local/bin /*/.cargo/bin /*/go/bin *vendor/bin"
)
# Launchers that a project keeps a copy of, so they are known anywhere.
LAUNCHERS = ("fmlock", "gradlew", "mvnw", "manage.py", "rails", "rspec", "rubocop")
# GNU's tools as Homebrew names them, such as `gsed`.
GNU_PREFIXED = "sed find grep tar make timeout xargs rm cp mv ln mkdir touch chmod install sort head tail stat date"
# With one of these as its verb, a program that has no rule is taken to read.
READING_VERBS = ("list", "ls", "show", "status", "search", "info", "view", "describe", "help", "whoami")
# Their arguments are text, whatever they look like.
TAKES_TEXT = ("echo", "printf", "print", "test", "[", "grep", "egrep", "fgrep", "rg", "git grep")
# Variables that make a known program run or write something else.
RISKY_VARIABLES = (
    "PATH CDPATH IFS ENV BASH_ENV PS4 LD_PRELOAD DYLD_INSERT_LIBRARIES *PAGER LESSOPEN "
    "*EDITOR GIT_CONFIG* GIT_EXTERNAL_DIFF GIT_SSH* GIT_EXEC_PATH GIT_TRACE* GIT_ASKPASS "
    "NODE_OPTIONS TAR_OPTIONS RIPGREP_CONFIG_PATH"
)
HARMLESS_NODE_OPTIONS = "--max*old*space*size=* --experimental-vm-modules --no-warnings --no-deprecation"
HARMLESS_VALUES = ("", "cat", "true", "less", ":", "0", "1")
GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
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
PYTHON_MODULES = ("pip", "json.tool", "venv", "fmlock", "tox", "nox", *CHECKERS)
# Commands that print only names of files or revisions.
PRINTS_NAMES = (
    "ls", "fd", "which", "command -v", "basename", "dirname", "realpath", "readlink", "whoami", "uname",
    "git ls-files", "git rev-parse", "git merge-base", "git rev-list", "git describe", "git branch",
    "git tag", "git symbolic-ref", "git for-each-ref", "go list", "go env", "npm root",
)  # fmt: skip
# With one of these options, so do grep, rg and git.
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
# Commands that pass on some of the lines that they are given.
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
FMLOCK_INIT = Rule(WRITES, valued="--home --state-dir --agent --from")
# fmlock's verbs that any session may run: they only read, or check the lock for themselves.
FMLOCK_GUARDED = (
    "status check whoami log sessions doctor statusline note acquire release exec tasks watch run startup away"
    " worktree land env"
)
FMLOCK_ACQUIRING = ("acquire", "exec", "run", "watch")
FMLOCK_FOR_PERSON = ("takeover", "trust")

_PROJECT = Rule(CHANGES_PROJECT)
_REWRITES = "-U --update-all -i --interactive"
_COPY = Rule(COPIES, into="-t --target-directory", valued="-S --suffix")
_PIP = Rule(
    UNKNOWN,
    verbs=table(
        {
            "list show freeze check index inspect debug help tree": READER,
            "install uninstall sync": Rule(CHANGES_ENVIRONMENT, when={"--dry-run": READS}, into="-t --target --prefix"),
        }
    ),
)
_NODE_CHDIR = "--prefix --cwd -C --dir"
NODE_MEMBERS = "--filter -F --workspace"
NODE_ALL_MEMBERS = "-r --recursive --workspaces -ws"
_NODE_CHANGE = Rule(CHANGES_PROJECT, when={"--dry-run": READS, "-g --global": UNKNOWN}, chdir=_NODE_CHDIR)
_NODE_SCRIPT = Rule(SCRIPT, chdir=_NODE_CHDIR, valued=NODE_MEMBERS)
_NODE_VERBS = table(
    {
        "ls list ll view info show outdated why explain search root prefix whoami help": READER,
        "audit": Rule(READS, when={"--fix": CHANGES_PROJECT}, verbs={"fix": _NODE_CHANGE}),
        "config pkg pm": reading("get list ls"),
        "run run-script": evolve(_NODE_SCRIPT, bare=READS),
        "install i ci add remove rm uninstall update up upgrade dedupe prune init link rebuild": _NODE_CHANGE,
        "version": evolve(_NODE_CHANGE, bare=READS),
        "exec dlx x": Rule(RUNS, unsafe="-c --call", valued=f"-p --package {NODE_MEMBERS}"),
    }
)
_NODE = evolve(_NODE_SCRIPT, verbs=_NODE_VERBS)
_NPM_SCRIPT = evolve(_NODE_SCRIPT, valued=f"{NODE_MEMBERS} -w")
_PACKAGES = Rule(
    UNKNOWN,
    chdir="-C --directory",
    verbs=table(
        {
            "show list check info outdated graph": READER,
            "add remove install update lock build require": _PROJECT,
            "run": Rule(TASK_OR_PROGRAM),
            "exec": Rule(RUNS),
        }
    ),
)
_UV_CHDIR = "--directory --project"
_UV_RUN = Rule(
    RUNS, valued="--from --with -p --python --extra --group --package --project --env-file", chdir="--directory"
)
_CONTAINERS = reading("ls list ps logs inspect images top port version", valued="-f --file -p --project-name")

_GENERAL = table(
    {
        # Programs with no way to write a file.
        "ls cat head tail wc grep egrep fgrep zgrep zcat bzcat xzcat echo printf print pwd true "
        "false : test [ stat du df which whereis type whoami id groups uname nproc "
        "uptime free ps pgrep pstree pidof lsof ss netstat printenv basename dirname "
        "realpath readlink cut tr paste join comm column nl tac rev fold fmt expand "
        "unexpand od hexdump strings md5sum sha1sum sha256sum sha512sum shasum md5 cksum "
        "cmp diff diff3 jq seq expr bc sleep wait jobs tty locale getconf getent lscpu "
        "lsblk lsb_release sw_vers nm ldd objdump readelf size otool cal yes numfmt dig "
        "nslookup host ping man tokei bat eza vmstat top w who zipinfo more "
        "mdfind mdls pbpaste setopt unsetopt whence set shopt ulimit umask hash "
        "shift getfacl lsattr": READER,
        "date": Rule(READS, valued="-d -r -I", unsafe="-s --set"),
        "hostname": Rule(UNKNOWN, bare=READS),
        "file": Rule(READS, unsafe="-C --compile"),
        "rg ag ack": Rule(READS, valued="-e -g -t", unsafe="--pre --pager --hostname-bin"),
        "fd fdfind": Rule(READS, valued="-e -t -E", unsafe="-x -X --exec --exec-batch"),
        "sort": Rule(READS, outputs="-o --output", valued="-k -t -S -T", unsafe="--compress-program"),
        "tree": Rule(READS, outputs="-o --output", valued="-L -I -P", unsafe="-R"),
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
        "ditto": Rule(COPIES),
        "cp": evolve(_COPY, when={"-s -l --symbolic-link --link": LINKS}),
        "install": evolve(_COPY, when={"-d --directory": MAKES_DIRECTORY}, valued="-m -o -g --mode"),
        "mv": evolve(_COPY, does=MOVES),
        "ln": evolve(_COPY, does=LINKS),
        "rsync": Rule(
            COPIES,
            when={"-n --dry-run": READS, "--remove-source-files": MOVES},
            valued="--exclude --include --exclude-from --files-from --filter -f",
            outputs="--log-file",
            unsafe="-e --rsh --backup-dir",
        ),
        # `chmod -x f` has a mode that looks like an option.
        "chmod": Rule(EDITS, skip=1, skip_unless="-x -w -r -s -t -X --reference"),
        "chown chgrp chflags": Rule(EDITS, skip=1, skip_unless="--reference"),
        "dd": Rule(COPIES_BLOCKS),
        "dos2unix unix2dos": Rule(EDITS),
        # Search and replace. Their first operand is a pattern, even if it reads like a verb.
        "sd": Rule(EDITS, when={"-p --preview": READS}, skip=2, valued="-f --flags -n --max-replacements"),
        "rename prename perl-rename file-rename rpl": Rule(EDITS, skip=1, unsafe="*"),
        "fastmod ambr": Rule(EDITS, skip=2, default=".", unsafe="*"),
        "ruplacer": Rule(READS, when={"--go": CHANGES_PROJECT}),
        "comby": Rule(UNKNOWN, when={"-i -in-place": CHANGES_PROJECT}, whole_options=True),
        "ast-grep sg": Rule(
            UNKNOWN,
            when={_REWRITES: CHANGES_PROJECT},
            verbs=table({"run scan test": Rule(CHECKS, when={_REWRITES: CHANGES_PROJECT}, valued="-p -r -l -c")}),
        ),
        "apply_patch": evolve(_PROJECT, unsafe="*"),  # the patch names its own files
        "split": Rule(WRITES, skip=1, default="xaa", valued="-l -b -n -a -C", unsafe="--filter"),
        "patch": Rule(
            CHANGES_PROJECT,
            when={"--dry-run": READS},
            chdir="-d --directory",
            valued="-i --input -p",
            outputs="-o --output -r",
        ),
        "sed": Rule(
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
        "tar bsdtar": Rule(
            UNKNOWN,
            when={
                "-x --extract --get": CHANGES_PROJECT,
                "-c --create -r --append -u --update --delete": WRITES,
                "-t --list -d": READS,
            },
            valued="-f --file -C --directory --exclude -T -X --strip-components",
            unsafe="-I --use-compress-program --to-command --checkpoint-action --remove-files -P --absolute-names -g "
            "--one-top-level",
        ),
        "unzip": Rule(WRITES_HERE, when={"-l -t -p -v -Z": READS}, into="-d"),
        "zip": Rule(WRITES, unsafe="-m --move -O --out -T"),
        "gzip gunzip bzip2 bunzip2 xz unxz": Rule(EDITS, when={"-c --stdout -l --list -t --test": READS}),
        "curl": Rule(
            READS,
            when={"-O --remote-name --remote-name-all": WRITES_HERE},
            outputs="-o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --etag-save",
            chdir="--output-dir",
            valued="-H --header -w --write-out -u -A -m -e -b -x -X --request",
            unsafe="-K --config -d --data --data-raw --data-binary --data-urlencode --json -F --form -T --upload-file",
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
            valued="-u --unset -P",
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
        "timeout": Rule(RUNS, skip=1, valued="-s --signal -k --kill-after"),
        "nice ionice": Rule(RUNS, valued="-n -c --adjustment"),
        "time": Rule(RUNS, valued="-f --format", outputs="-o --output"),
        "stdbuf": Rule(RUNS, valued="-i -o -e"),
        "nohup setsid builtin noglob nocorrect cross-env corepack": Rule(RUNS),
        "arch": Rule(RUNS, valued="-arch -e -d", whole_options=True),
        "caffeinate": Rule(RUNS, valued="-t -w"),
        "xvfb-run": Rule(RUNS, valued="-n -s --server-args"),
        "dotenv": Rule(RUNS, valued="-e -f -v", verbs={"run": Rule(RUNS), "set": OTHER}),
        "source .": OTHER,
        # It shortens another program's output.
        "rtk": Rule(
            RUNS,
            verbs=table({"proxy test err summary": Rule(RUNS), "read json deps gain": READER, "lint": CHECKER}),
        ),
        "exec": Rule(RUNS, valued="-a", forgets="-c"),
        "command": Rule(RUNS, when={"-v -V": READS}),
        "xargs": Rule(XARGS, valued="-I -J -n -P -L -R -S -d -s -E -a --arg-file --max-args --max-procs --delimiter"),
        "npx bunx": Rule(RUNS, valued="-p --package", unsafe="-c --call"),
        "uvx": _UV_RUN,
        "pipx": Rule(UNKNOWN, verbs={"list": READER, "run": Rule(RUNS, valued="--spec --python")}),
        "python": Rule(PYTHON, valued="-c -W -X"),
        "node": Rule(
            NODE,
            when={"--test --check -c": CHECKS},
            valued="-e --eval -p --print -r --require --import --loader --input-type",
        ),
        "tsx ts-node": Rule(NODE, when={"--test": CHECKS}),
        # Their first operand is code, a file, a host or a prompt, and never a verb.
        "ruby php java ssh sqlite3 psql mysql claude codex gemini vi vim nano code open sponge watch parallel flock "
        "script gcc g++ cc clang cmake ninja rustc rimraf mkdirp del ncp mmv srgn sad ctags swiftformat "
        "cookiecutter degit yo plop hygen": OTHER,
        "fmlock": FMLOCK_OPTIONS,
        "git": GIT,
        "gh": GH,
        "jj": JJ,
        "hg sl svn": HG,
        # Package managers and builds.
        "pip": _PIP,
        "venv virtualenv": Rule(EDITS, valued="-p --python --prompt"),
        "uv": Rule(
            UNKNOWN,
            chdir=_UV_CHDIR,
            verbs=table(
                {
                    "pip": _PIP,
                    "add remove sync lock init build": Rule(
                        CHANGES_PROJECT, when={"--check --dry-run": READS}, chdir=_UV_CHDIR
                    ),
                    "venv": Rule(EDITS, valued="-p --python", default=".venv"),
                    "python": reading("list find dir"),
                    "tool": Rule(UNKNOWN, verbs={"list": READER, "run": _UV_RUN}),
                    "run": _UV_RUN,
                    "tree": READER,
                }
            ),
        ),
        "poetry pdm pipenv bundle": _PACKAGES,
        "composer": evolve(_PACKAGES, does=TASK),
        "npm": evolve(
            _NPM_SCRIPT,
            verbs=_NODE_VERBS | table({"run run-script": evolve(_NPM_SCRIPT, bare=READS)}),
        ),
        "pnpm": _NODE,
        "yarn": evolve(
            _NODE,
            bare=CHANGES_PROJECT,
            verbs=_NODE_VERBS | {"workspace": evolve(_NODE_SCRIPT, skip=1), "version": _NODE_CHANGE},
        ),
        "bun": evolve(_NODE, verbs=_NODE_VERBS | {"test": CHECKER}, unsafe="-e --eval -p --print"),
        "cargo": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "tree metadata search version locate-project": READER,
                    "fmt": Rule(CHANGES_PROJECT, when={"--check": CHECKS}),
                    "build add remove update clean fix init doc generate-lockfile": _PROJECT,
                    "test t check c clippy": CHECKER,
                    "nextest deny": Rule(UNKNOWN, verbs=table({"run list check": CHECKER})),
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
                    "vet": Rule(CHECKS, unsafe="-vettool", whole_options=True),
                    "test build": Rule(
                        CHECKS,
                        outputs="-o",
                        valued="-tags -ldflags -gcflags -mod -p -run",
                        unsafe="-fuzz -exec -toolexec",
                        whole_options=True,
                    ),
                    "tool": Rule(UNKNOWN, verbs={"cover": Rule(READS, outputs="-o", whole_options=True)}),
                    "env": Rule(READS, unsafe="-w -u"),
                    "fmt get fix": _PROJECT,
                    "mod": Rule(UNKNOWN, verbs=table({"graph why verify": READER, "tidy init edit vendor": _PROJECT})),
                }
            ),
        ),
        "terraform": Rule(
            UNKNOWN,
            verbs=table(
                {
                    "version show output": READER,
                    "validate": CHECKER,
                    "fmt": Rule(EDITS, when={"-check": CHECKS}, default="."),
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
                    "compose": evolve(
                        _CONTAINERS, verbs=_CONTAINERS.verbs | {"config": Rule(READS, outputs="-o --output")}
                    ),
                }
            ),
        ),
        "kubectl": reading("get describe logs top version explain api-resources", valued="-n --namespace --context"),
        "systemctl": reading("status is-active is-enabled list-units show cat"),
        "brew apt apt-cache": reading("list info search show policy outdated"),
        "conda mamba micromamba": Rule(
            UNKNOWN,
            verbs=table({"list info search": READER, "run": Rule(RUNS, valued="-n --name -p", chdir="--cwd")}),
        ),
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
PROGRAMS = _GENERAL | CHECKERS | RUNNERS
