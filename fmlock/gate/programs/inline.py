"""Recognises Python and JavaScript, written on the command line, that plainly only reads and prints."""

import ast
import re
import warnings

from fmlock.gate.marks import is_dynamic, plain
from fmlock.gate.programs.names import word_set
from fmlock.gate.programs.scripts import SCRIPT_LIMIT

_MODULES = word_set(
    "ast base64 binascii collections csv datetime decimal difflib fnmatch functools glob hashlib html itertools "
    "json math os os.path pathlib platform pprint random re statistics string struct sys textwrap time tomllib "
    "unicodedata urllib.parse uuid yaml"
)
_OS_READS = word_set("path listdir scandir walk stat getcwd environ getenv sep readlink")
_INDIRECT = word_set("exec eval compile getattr setattr globals locals vars breakpoint help")
_WRITING = word_set(
    "write_text write_bytes unlink rmdir mkdir rename touch chmod lchmod symlink_to hardlink_to link_to copy_into "
    "move move_into os sys modules builtins io request"
)
_PATH_CLASSES = word_set("Path PosixPath WindowsPath")
_NODE_MODULE = r"""require\(\s*(['"])((node:)?(fs|path|util|os|url)|[^'"]+\.json)\1\s*\)"""
_NODE_MAY_WRITE = (
    r"\b(require|import|eval|Function|fetch|global\w*|module|constructor|child_process|Bun|Deno|Worker|WebSocket|"
    r"https?\.|net\.|cluster|worker_threads|vm|v8|sqlite|writeReport|"
    r"kill|dlopen|\w*[bB]inding|getBuiltinModule)\b|"
    r"\bfs\s*\[|\)\s*\[\s*[^\d\s]|"
    r"\b(write[Fv]\w*|writeSync|fs\.write|(appendFile|mkdir|mkdtemp|rm|rmdir|unlink|rename|copyFile|cp|symlink|link|"
    r"open|[fl]?(truncate|chmod|chown|utimes))(Sync)?|createWriteStream)\b"
)


def node_only_prints(code: str) -> bool:
    if is_dynamic(code) or len(code) > SCRIPT_LIMIT:
        return False
    return not re.search(_NODE_MAY_WRITE, re.sub(_NODE_MODULE, " fs", plain(code)))


def python_only_prints(code: str) -> bool:
    if is_dynamic(code) or len(code) > SCRIPT_LIMIT:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(plain(code))))
    except (SyntaxError, ValueError, MemoryError):
        return False
    # `open`, `os`, and methods such as `replace` that both paths and strings have, pass only in a visibly harmless use.
    seen: set[ast.AST] = {node.func for node in nodes if isinstance(node, ast.Call) and _is_reading_call(node)}
    if _uses_path_class_indirectly(nodes):  # `Path.replace(a, b)` has two arguments too
        seen = {node for node in seen if getattr(node, "attr", "") not in ("replace", "open")}
    seen |= {node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in _OS_READS}
    return all(node in seen or _is_harmless(node) for node in nodes)


def _uses_path_class_indirectly(nodes: list[ast.AST]) -> bool:
    """Does the code use a `Path` class for more than making paths, as in `Path.replace(a, b)`?"""
    makers = {node.func for node in nodes if isinstance(node, ast.Call)}
    makers |= {node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in ("cwd", "home")}
    imports = [node for node in nodes if isinstance(node, ast.alias) and node.name in (*_PATH_CLASSES, "pathlib")]
    if any(each.asname and each.name != "pathlib" for each in imports):
        return True
    used = ((node, getattr(node, "id", "") or getattr(node, "attr", "")) for node in nodes)
    return bool(imports) and any(
        name == "type" or (name in _PATH_CLASSES and node not in makers) for node, name in used
    )


def _is_reading_call(call: ast.Call) -> bool:
    """Is this a call of `open`, `replace` or `copy` whose arguments show that it writes no file?"""
    is_method = isinstance(call.func, ast.Attribute)
    name = getattr(call.func, "attr" if is_method else "id", "")
    if any(isinstance(each, ast.Starred) for each in call.args) or any(each.arg is None for each in call.keywords):
        return False
    if name != "open":
        return (name == "replace" and len(call.args) > 1) or (name == "copy" and not call.args + call.keywords)
    modes = call.args[0 if is_method else 1 :][:1] + [each.value for each in call.keywords if each.arg == "mode"]
    return all(isinstance(each, ast.Constant) and each.value in ("r", "rb", "rt") for each in modes)


def _is_harmless(node: ast.AST) -> bool:
    """Is the node free of imports, names and attributes that could write files or run other code?"""
    match node:
        case ast.Import(names=names):
            return all(each.name in _MODULES and not (each.asname and each.name == "os") for each in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            known = all(
                each.name in _OS_READS if module == "os" else each.name not in (*_WRITING, "*") for each in names
            )
            return module in _MODULES and known and not level
        case ast.Name(id=name):
            return name not in (*_INDIRECT, "open", "os") and (name == "__name__" or not name.startswith("__"))
        case ast.Attribute(attr=name):
            return name not in (*_WRITING, "open", "replace", "copy") and (name == "__name__" or name[0] != "_")
    return True
