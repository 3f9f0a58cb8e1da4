"""Each policy's file, compiled on the plain base that its shortcut extends, is the same policy."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from compiling import compiled
from support import POLICIES, SPREADING, WEIGHTED, assert_frequencies

import cbandit as cb

FOLDER = Path(__file__).parents[2] / "cbandit" / "policies"
SHORTCUT = re.compile(r"^from cbandit\.policies\.shortcuts\.\w+ cimport (\w+)$", re.M)
WITH_SHORTCUTS = [
    name for name in POLICIES if "shortcuts" in type(POLICIES[name](2)).__base__.__module__
]


def without_shortcut(source):
    """The source, with the shortcut's name standing for its nearest base that is not one."""
    (shortcut,) = SHORTCUT.findall(source)
    policy = getattr(cb, re.search(r"^cdef class (\w+)", source, re.M)[1])
    base = next(cls for cls in policy.__mro__ if ".bases." in cls.__module__)
    if policy is cb.Maillard:  # Its tree holds only bounds, so it is part of the shortcut.
        base = base.__base__
    source = SHORTCUT.sub(f"from {base.__module__} cimport {base.__name__}", source)
    return source.replace(shortcut, base.__name__)


@pytest.fixture(scope="module")
def plain():
    sources = [path.read_text("utf-8") for path in sorted(FOLDER.glob("*.pyx"))]
    source = "\n".join(without_shortcut(each) for each in sources if SHORTCUT.search(each))
    assert "shortcuts" not in source
    return compiled("plain_policies", source)


@pytest.mark.parametrize("n_arms", [5, 70])
@pytest.mark.parametrize("name", WITH_SHORTCUTS)
def test_same_distribution(plain, name, n_arms):
    make = partial(POLICIES[name])
    fast = make(n_arms, seed=0)
    slow = getattr(plain, make.func.__name__)(n_arms, seed=0, **make.keywords)
    assert not [cls for cls in type(slow).__mro__ if "shortcuts" in cls.__module__]
    world = np.random.default_rng(0)
    for step in range(400):
        among = None if step % 3 or name in WEIGHTED else world.permutation(n_arms)[:4]
        expected = slow.probabilities(among)
        assert fast.probabilities(among) == pytest.approx(expected, abs=1e-9)
        arm, propensity = fast.choose(among)
        assert propensity == pytest.approx(expected[arm])
        reward = 0.7 * world.beta(1 + arm % 7, 3)  # No two indices tie, not even by rounding.
        for policy in fast, slow:
            policy.update(arm, reward, propensity)
    if name not in SPREADING:
        expected = slow.probabilities()
        for policy in fast, slow:
            assert_frequencies(np.bincount(policy.select_many(20_000), minlength=n_arms), expected)
