"""Each part of the package imports and cimports only from the parts before it."""

import re
import sys
from functools import cache
from pathlib import Path

import pytest

import cbandit

PACKAGE = Path(__file__).parents[1] / "cbandit"
ORDER = [
    "format",
    "files",
    "core",
    "theory",
    "policies",
    "environments",
    "simulation",
    "analysis",
    "stores",
    "testing",
    "cli",
]
APART = "reference"  # it imports nothing of the rest, which does not import it
ENTRY_POINTS = {"__init__", "__main__"}
IMPORT = re.compile(
    r"^\s*(?:from\s+(\S+)\s+c?import\s+(\([^)]*\)|.*)|c?import\s+([\w.]+)\s*(?:$|as|,|#))", re.M
)


def imported_modules(source):
    """Dotted names, with `from a import b` as a.b."""
    for origin, names, module in IMPORT.findall(source):
        yield from [module] if module else [f"{origin}.{n}" for n in re.findall(r"\w+", names)]


@cache
def imports_by_part():
    parts = {}
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".pyi", ".pyx", ".pxd"):
            part = path.relative_to(PACKAGE).parts[0].partition(".")[0]
            parts.setdefault(part, set()).update(imported_modules(path.read_text("utf-8")))
    return parts


def test_imports_are_found():
    source = "import a.b as c\ncimport d\n    from e cimport (\n f,\n g)\nfrom .h import i\n"
    assert list(imported_modules(source)) == ["a.b", "d", "e.f", "e.g", ".h.i"]


def test_every_part_has_a_place():
    assert set(imports_by_part()) <= {*ORDER, APART, *ENTRY_POINTS}


@pytest.mark.parametrize("part", sorted(set(imports_by_part()) - ENTRY_POINTS))
def test_order(part):
    allowed = [APART] if part == APART else ORDER[: ORDER.index(part) + 1]
    if part == "cli":  # it is a user of the public names
        allowed += [name for name in cbandit.__all__ if name != APART] + [""]
    for module in imports_by_part()[part]:
        package, _, rest = module.partition(".")
        assert package, f"{module} is a relative import, which this test cannot follow"
        assert package != "cbandit" or rest.partition(".")[0] in allowed, f"{part} imports {module}"


def test_reference_needs_only_the_standard_library():
    packages = {module.partition(".")[0] for module in imports_by_part()[APART]}
    assert packages - sys.stdlib_module_names == {"cbandit"}


def test_scipy_is_only_for_tests():
    for modules in imports_by_part().values():
        assert not [module for module in modules if module.startswith("scipy")]


CORE = ["native", "inputs", "random", "structures", "state", "engine", "history"]
POLICIES = ["numerics", "bases", "shortcuts", "contextual"]


def sources(folder):
    paths = sorted((PACKAGE / folder).rglob("*"))
    return [path for path in paths if path.suffix in (".py", ".pyx", ".pxd")]


@pytest.mark.parametrize(("part", "groups"), [("core", CORE), ("policies", POLICIES)])
def test_order_within(part, groups):
    """The modules at the top of a part come after all of its groups."""
    assert {path.parent.name for path in sources(part)} == {part, *groups}
    for rank, group in enumerate(groups):
        for path in sources(f"{part}/{group}"):
            for module in imported_modules(path.read_text("utf-8")):
                if module.startswith(f"cbandit.{part}."):
                    assert module.split(".")[2] in groups[: rank + 1], f"{path} imports {module}"


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"engine_of|\._engine", ["core/engine/"]),
        (r"stats\.(discount|growth|aged)\b", ["core/state/decay."]),
        (r"stats\.(n_pending|(pending|overdue)\[\w+\]) [-+]?= ", ["core/engine/pending."]),
        (r"cimport numpy", ["core/inputs/arrays."]),
        (r'"(commit|handicap|loss|share|prior_a|spread)"', ["policies/"]),
    ],
    ids=["the engine's state", "decay", "pending selections", "NumPy's C API", "policies' fields"],
)
def test_one_owner(pattern, owners):
    users = [
        path.relative_to(PACKAGE).as_posix()
        for path in sources("")
        if re.search(pattern, path.read_text("utf-8")) and path.parent.name != APART
    ]
    assert users
    assert [user for user in users if not user.startswith(tuple(owners))] == []
