"""The top level of the package, and the order of its files."""

import ast
import graphlib
from pathlib import Path

import grimp

import BrainTumorSegLib as library


def test_every_public_name_is_listed_typed_and_there():
    tree = ast.parse(Path(library.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    typed = {name.asname for node in imports for name in node.names}
    assert typed == set(dir(library)) >= {"segment", "score", "measure_tumour", "write_report", "load_model"}
    assert all(callable(getattr(library, name)) for name in dir(library))


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("BrainTumorSegLib", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200  # which raises at a circle
