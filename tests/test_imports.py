"""import-linter keeps the packages in layers. Within one, this keeps the files from importing each other."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_even_inside_a_function_or_for_a_type():
    graph = grimp.build_graph("fmlock", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_a_deferred_module_that_its_own_package_imports_runs_once():
    code = "import fmlock.loading; fmlock.loading.defer_modules()\n"
    code += "from fmlock.agents.base import Harness; print(Harness is fmlock.agents.Harness)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
