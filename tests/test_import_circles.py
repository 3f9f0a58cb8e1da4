"""No .py module of the package imports itself by way of others.

Imports inside functions and under TYPE_CHECKING count like any other.
"""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "cbandit"


def module_name(path, package):
    parts = path.relative_to(package.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def imported_modules(path, modules):
    """`from a import b` imports the module a.b if there is one, and otherwise a."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def find_circle(package):
    """The modules of one circle, or None."""
    sources = {module_name(path, package): path for path in package.rglob("*.py")}
    assert sources
    modules = {*sources, *(module_name(path, package) for path in package.rglob("*.pyx"))}
    graph = {name: set(imported_modules(path, modules)) for name, path in sources.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_the_package_has_no_circle():
    assert find_circle(PACKAGE) is None


@pytest.mark.parametrize(
    "closing_import",
    [
        "import shop.first",
        "from shop import first",
        "from shop import name_in_init",
        "def later():\n    from shop.first import name",
        "if TYPE_CHECKING:\n    from shop.first import Name",
    ],
)
def test_a_circle_is_found(closing_import, tmp_path):
    package = tmp_path / "shop"
    package.mkdir()
    (package / "__init__.py").write_text("from shop.first import name_in_init")
    (package / "first.py").write_text("from shop import second")
    (package / "second.py").write_text("import os")
    assert find_circle(package) is None
    (package / "second.py").write_text(closing_import)
    assert {"shop.first", "shop.second"} <= set(find_circle(package))
