"""Rules for git, gh and other version control. Data only."""

from attrs import evolve

from fmlock.gate.rules.rule import (
    ADDS_WORKTREE,
    CHANGES_CHECKOUT,
    CLONES,
    OTHER,
    READER,
    READS,
    REMOVES_WORKTREE,
    SYNCS_CHECKOUT,
    UNKNOWN,
    WRITES,
    WRITES_HERE,
    Rule,
    reading,
    table,
)

# Settings that `git -c` may change. Many others name a program to run.
HARMLESS_SETTINGS = (
    "color.* core.quotepath=* core.abbrev=* core.pager=cat core.pager= pager.*=false user.* advice.* log.* "
    "diff.renames=* diff.noprefix=* diff.algorithm=* safe.directory=* commit.gpgsign=* init.defaultbranch=* "
    "core.editor=true core.autocrlf=* status.* grep.*"
)

_CHANGES = Rule(CHANGES_CHECKOUT)
_LOG = Rule(READS, outputs="--output", valued="-S -G -n -L --grep --author --since --until")
_LISTING = "--contains --no-contains --merged --no-merged --points-at --list -l"


def _changes_except(verbs: str, bare: str = "") -> Rule:
    return Rule(CHANGES_CHECKOUT, verbs=table({verbs: _LOG}), bare=bare)


GIT = Rule(
    UNKNOWN,
    bare=READS,
    chdir="-C",
    settings="-c",
    valued="--git-dir --work-tree --namespace",
    unsafe="--config-env --exec-path",
    verbs=table(
        {
            "status blame annotate ls-files ls-tree rev-parse describe cat-file "
            "merge-base name-rev for-each-ref show-ref show-branch check-ignore "
            "check-attr check-ref-format check-mailmap count-objects cherry var version "
            "help verify-commit verify-tag verify-pack patch-id merge-tree stripspace": READER,
            "log show diff shortlog whatchanged rev-list diff-tree diff-files diff-index range-diff": _LOG,
            "grep": Rule(READS, valued="-e -f -A -B -C", unsafe="-O --open-files-in-pager"),
            "ls-remote": Rule(READS, unsafe="--upload-pack"),
            "fsck": Rule(READS, when={"--lost-found": CHANGES_CHECKOUT}),
            "hash-object": Rule(READS, when={"-w": CHANGES_CHECKOUT}),
            "archive": Rule(READS, outputs="-o --output", unsafe="--exec"),
            "format-patch": Rule(
                WRITES_HERE, when={"--stdout": READS}, into="-o --output-directory", outputs="--output"
            ),
            "checkout switch restore reset merge revert cherry-pick am pull update-index "
            "update-ref read-tree checkout-index gc prune repack pack-refs maintenance "
            "filter-branch filter-repo replace mergetool rerere commit-tree write-tree "
            "stage": _CHANGES,
            "rebase": Rule(CHANGES_CHECKOUT, unsafe="-x --exec"),
            "commit": Rule(CHANGES_CHECKOUT, when={"--dry-run": READS}, valued="-m --message -F -C -c"),
            "add rm mv clean push": Rule(CHANGES_CHECKOUT, when={"-n --dry-run": READS}, valued="-e --exclude -o"),
            "apply": Rule(
                CHANGES_CHECKOUT,
                when={"--apply": CHANGES_CHECKOUT, "--check --stat --numstat --summary": READS},
                unsafe="--unsafe-paths",
            ),
            # Remote-tracking refs are nobody's work. These options change more than those.
            "fetch": Rule(
                READS,
                when={
                    "--dry-run": READS,
                    "-u --update-head-ok -f --force -P --prune-tags --refmap --set-upstream --stdin --depth "
                    "--deepen --unshallow --shallow-since --shallow-exclude --filter": SYNCS_CHECKOUT,
                    "--prune": READS,  # or it would be read as short for --prune-tags
                },
                unsafe="--upload-pack",
            ),
            "branch": Rule(
                CHANGES_CHECKOUT,
                bare=READS,
                valued="--sort --format",
                when={
                    "-d -D -m -M -c -C -u -f --delete --move --copy --set-upstream-to --unset-upstream "
                    "--edit-description": CHANGES_CHECKOUT,
                    _LISTING: READS,
                },
            ),
            "tag": Rule(
                CHANGES_CHECKOUT,
                bare=READS,
                valued="--sort --format -m -F",
                when={"-d --delete -a -s -f": CHANGES_CHECKOUT, f"{_LISTING} -n -v --verify": READS},
            ),
            # With one operand it prints that key, and with two it sets it.
            "config": Rule(
                CHANGES_CHECKOUT,
                skip=1,
                bare=READS,
                valued="--type --default -f --file",
                when={
                    "--unset --unset-all --add --replace-all --remove-section "
                    "--rename-section -e --edit": CHANGES_CHECKOUT,
                    "--get --get-all --get-regexp --get-urlmatch --list -l": READS,
                },
                verbs=table({"get list": READER, "edit": _CHANGES}),
            ),
            "symbolic-ref": Rule(CHANGES_CHECKOUT, skip=1, bare=READS, when={"-d --delete": CHANGES_CHECKOUT}),
            "stash": Rule(CHANGES_CHECKOUT, valued="-m --message", verbs=table({"list show": _LOG})),
            "remote": _changes_except("show get-url update prune", READS),
            "notes": _changes_except("list show", READS),
            "sparse-checkout": _changes_except("list"),
            "reflog": evolve(_LOG, verbs=table({"expire delete drop write": _CHANGES})),
            "bisect": Rule(CHANGES_CHECKOUT, verbs={"log": READER, "run": Rule(CHANGES_CHECKOUT, unsafe="*")}),
            "submodule": Rule(CHANGES_CHECKOUT, bare=READS, verbs=table({"status summary": READER, "foreach": OTHER})),
            "lfs": reading("ls-files status env version"),
            "init": Rule(WRITES, default=".", valued="-b --initial-branch --template", outputs="--separate-git-dir"),
            "clone": Rule(
                CLONES,
                valued="-b --branch --depth -o --origin --filter --reference -j --jobs --shallow-since",
                outputs="--separate-git-dir",
                unsafe="-u --upload-pack -c --config",
            ),
            "worktree": Rule(
                UNKNOWN,
                verbs=table(
                    {
                        "list": READER,
                        "add": Rule(ADDS_WORKTREE, valued="-b -B --reason"),
                        "remove move": Rule(REMOVES_WORKTREE),
                        "prune": Rule(SYNCS_CHECKOUT, when={"-n --dry-run": READS}),
                    }
                ),
            ),
        }
    ),
)

_GH_READS = "list ls view status diff checks watch get"
GH = Rule(
    UNKNOWN,
    valued="-R --repo",
    verbs=table(
        {
            "status search version help": READER,
            "issue workflow label gist auth cache secret variable ruleset project config extension": reading(
                _GH_READS, valued="-R --repo"
            ),
            "pr": Rule(UNKNOWN, valued="-R --repo", verbs=table({_GH_READS: READER, "checkout co": _CHANGES})),
            "repo": Rule(UNKNOWN, verbs=table({_GH_READS: READER, "clone": Rule(CLONES)})),
            "run release": Rule(
                UNKNOWN,
                verbs=table({_GH_READS: READER, "download": Rule(WRITES_HERE, into="-D --dir", unsafe="-O --output")}),
            ),
            "api": Rule(READS, valued="-q --jq -H --header -t -X --method -f -F --field --raw-field", unsafe="--input"),
        }
    ),
)

_JJ_CHDIR = "-R --repository"
_JJ_READS = Rule(READS, unsafe="--tool")
_JJ_CHANGES = Rule(CHANGES_CHECKOUT, chdir=_JJ_CHDIR)
JJ = Rule(
    UNKNOWN,
    bare=READS,
    chdir=_JJ_CHDIR,
    valued="--at-op --at-operation --color",
    verbs=table(
        {
            "log status st diff show evolog obslog interdiff root version help": _JJ_READS,
            "new commit ci describe desc edit restore abandon squash split rebase undo redo revert backout absorb "
            "duplicate next prev fix diffedit parallelize": _JJ_CHANGES,
            "resolve": evolve(_JJ_CHANGES, when={"-l --list": READS}),
            "bookmark b tag op operation file sparse": evolve(
                _JJ_CHANGES, verbs=table({"list l log show diff annotate search": _JJ_READS})
            ),
            "workspace config": reading("list root get path"),
            "git": Rule(UNKNOWN, verbs={"push": _JJ_CHANGES, "remote": reading("list")}),
        }
    ),
)
HG = Rule(
    UNKNOWN,
    chdir="-R --repository --cwd",
    verbs=table(
        {
            "log status st diff show annotate blame summary root heads branches files info ls list": READER,
            "cat": Rule(READS, outputs="-o --output"),
            "add remove rm delete move mv commit ci amend revert update up goto switch merge rebase pull purge "
            "shelve unshelve": evolve(_CHANGES, chdir="-R --repository --cwd"),
        }
    ),
)
