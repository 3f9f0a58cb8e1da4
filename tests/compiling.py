"""Compiling Cython source against the installed cbandit, as its own modules are compiled."""

import atexit
import importlib
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

SETUP = """
import cbandit, setuptools
from Cython.Build import cythonize

flags = [] if __import__("os").name == "nt" else ["-O1", "-g0", "-ffp-contract=off"]
extension = setuptools.Extension({name!r}, [{name!r} + ".pyx"], extra_compile_args=flags)
directives = dict(language_level=3, cdivision=True, cpow=True, auto_pickle=False)
modules = cythonize(extension, include_path=[cbandit.get_include()], compiler_directives=directives)
setuptools.setup(ext_modules=modules, script_args=["build_ext", "--inplace"])
"""


def compiled(name, source):
    """The module that this source makes."""
    pytest.importorskip("Cython")
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Path(folder, f"{name}.pyx").write_text(source, encoding="utf-8")
    command = [sys.executable, "-c", SETUP.format(name=name)]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    sys.path.append(folder)
    return importlib.import_module(name)


@cache
def internals():
    return compiled("internals", Path(__file__).with_name("internals.pyx").read_text("utf-8"))
