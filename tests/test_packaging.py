"""What is installed, and what importing it does."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import cbandit as cb

PACKAGE = Path(cb.__file__).parent
SOURCE = Path(__file__).parents[1] / "cbandit"
CYTHON_SOURCES = sorted([*SOURCE.rglob("*.pyx"), *SOURCE.rglob("*.pxd")])


def run_python(script, cwd):
    return subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, text=True)


def test_the_version_is_the_installed_one():
    try:
        installed = importlib.metadata.version("cbandit")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("cbandit is built in place but not installed")
    assert cb.__version__ == installed


def test_headers_and_stubs_are_installed():
    wanted = [path for pattern in ("*.pxd", "*.pyi", "py.typed") for path in SOURCE.rglob(pattern)]
    installed = [Path(cb.get_include(), "cbandit", path.relative_to(SOURCE)) for path in wanted]
    assert len(installed) > 30
    assert [path for path in installed if not path.exists()] == []


def test_every_public_name_can_be_reached():
    assert [name for name in cb.__all__ if not hasattr(cb, name)] == []
    assert set(cb.__all__) <= set(dir(cb))
    with pytest.raises(AttributeError, match="Thomson"):
        cb.Thomson  # noqa: B018


def test_serving_imports_nothing_heavy(tmp_path):
    script = """
import sys, numpy
before = set(sys.modules)
import cbandit
policy = cbandit.from_bytes(cbandit.Thompson(2).to_bytes())
policy.update(policy.select(), 1.0)
print(*set(sys.modules) - before)
"""
    added = run_python(script, tmp_path).stdout.split()
    assert "cbandit.policies" in added
    assert {name.partition(".")[0] for name in added} - sys.stdlib_module_names <= {
        "cbandit",
        "cython_runtime",
        *(name for name in added if name.startswith("_cython_")),
    }
    lazy = re.compile(r"cbandit\.(analysis|cli|reference|simulation|stores|testing|theory)")
    assert list(filter(lazy.match, added)) == []


def test_the_unbuilt_folder_says_how_to_build_it(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "cbandit", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    message = run_python("import cbandit", tmp_path).stderr.partition("\nImportError: ")[2]
    assert "has not been compiled" in message
    assert "pip install -e" in message


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_no_module_turns_the_gil_back_on(tmp_path):
    modules = [
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        for path in SOURCE.rglob("*.pyx")
        if not path.stem.endswith("_avx2")  # imported only where the processor can run it
    ]
    script = f"import sys, {', '.join(modules)}; print(sys._is_gil_enabled())"
    assert run_python(script, tmp_path).stdout == "False\n"


def test_cimports_are_written_so_that_a_changed_header_rebuilds_its_users():
    """Cython's dependency scan misses `from package cimport module`: use `cimport a.b as b`."""
    packages = {"cbandit", *(f"cbandit.{path.name}" for path in SOURCE.iterdir() if path.is_dir())}
    assert CYTHON_SOURCES
    for path in CYTHON_SOURCES:
        sources = re.findall(r"^from ([\w.]+) cimport", path.read_text("utf-8"), re.MULTILINE)
        assert packages.isdisjoint(sources), path


def test_label_types_can_be_written_in_annotations():
    assert cb.UCB[str].__origin__ is cb.UCB
    assert cb.UCB[str](["a"]).select() == "a"
