"""Imports point one way, as docs/architecture.md says. Lazy and typing imports count too."""

import ast
import graphlib

from tests.support import ROOT

PACKAGE = ROOT / "python/coterie"
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}

#: From the bottom up. Whatever is not named here lies below them all.
LAYERS = [
    "distributed",
    "_predictions _base _centres _shrinking",
    "datasets distance metrics preprocessing",
    "partitioning constrained hierarchy density grid model pattern",
    "automatic _choosing",
    "plot _saving",
    "__init__",
    "cli __main__",
]
HEIGHTS = {name: at for at, names in enumerate(LAYERS, 1) for name in names.split()}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, *parts in (name.split(".") for name in names):
            if package == "coterie" and parts[:1] != ["_core"]:
                nearest_first = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
                yield next((name for name in nearest_first if name in FILES), "__init__")


IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}


def top(name):
    return name.partition(".")[0]


def test_no_module_imports_from_a_higher_layer():
    assert HEIGHTS.keys() <= FILES.keys()
    assert not [
        (name, other)
        for name, others in IMPORTS.items()
        for other in others
        if HEIGHTS.get(top(other), 0) > HEIGHTS.get(top(name), 0)
    ]


def test_neither_modules_nor_subpackages_import_in_a_circle():
    assert "_base" in IMPORTS["_centres"]
    graphlib.TopologicalSorter(IMPORTS).prepare()
    subpackages = graphlib.TopologicalSorter()
    for name, others in IMPORTS.items():
        subpackages.add(top(name), *{top(other) for other in others} - {top(name)})
    subpackages.prepare()
