"""help() is enough for every public name: it names each argument, and has an example that runs."""

import ast
import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import cbandit as cb

# An entry under Args or Attributes, such as "    seed: ..." or "    low, high: ...".
ENTRY = re.compile(r"^ +([\w*]+(?:, \w+)*): \S", re.MULTILINE)


def public_objects():
    """By full name. A method is listed once, under the class that defines it."""
    found = {}
    for module in cb, cb.theory, cb.stores, cb.testing:
        for value in (getattr(module, name) for name in module.__all__):
            if inspect.ismodule(value):
                continue
            found[f"{value.__module__}.{value.__name__}"] = value
            for owner in getattr(value, "__mro__", ()):
                for name, member in vars(owner).items():
                    is_property = isinstance(member, property | cached_property)
                    if not name.startswith("_") and (is_property or inspect.isroutine(member)):
                        found[f"{owner.__module__}.{owner.__name__}.{name}"] = getattr(owner, name)
    return {name: value for name, value in found.items() if name.startswith("cbandit.")}


def argument_names(value):
    """A compiled class has no signature at run time, so its stub supplies one."""
    if not inspect.isclass(value) or inspect.getfile(value).endswith(".py"):
        return set(inspect.signature(value).parameters)
    stub = Path(cb.get_include(), *value.__module__.split(".")).with_suffix(".pyi")
    for definition in ast.parse(stub.read_text("utf-8")).body:
        if isinstance(definition, ast.ClassDef) and definition.name == value.__name__:
            for method in definition.body:
                if getattr(method, "name", None) in ("__init__", "__new__"):
                    names = {node.arg for node in ast.walk(method) if isinstance(node, ast.arg)}
                    return names - {"cls"}
    return argument_names(value.__base__)


OBJECTS = public_objects()


def test_the_walk_reaches_compiled_classes_and_inherited_methods():
    assert {"Bernoulli", "add_arm", "sync", "expected_reward", "ucb_bound", "check_policy"} <= {
        name.rpartition(".")[2] for name in OBJECTS
    }


@pytest.mark.parametrize("name", OBJECTS)
def test_docstring(name, tmp_path, monkeypatch):
    value = OBJECTS[name]
    text = inspect.cleandoc(value.__doc__ or "")
    assert text
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(text, {"cb": cb, "np": np}, name, None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert not outcome.failed, "".join(report)

    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
        assert "Example:" in text and outcome.attempted
        described = {
            word.lstrip("*") for entry in ENTRY.findall(text) for word in entry.split(", ")
        }
        assert argument_names(value) - {"self"} <= described
