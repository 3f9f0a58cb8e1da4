"""The compiled policies against their plain twins, at every round."""

import numpy as np
import pytest
from contextual.cases import ARMS, cases, teach
from contextual.dense import win_chances
from support import assert_frequencies

import cbandit as cb
from cbandit import reference as ref

SHAPES = "plain", "named"


def twin_of(case, **options):
    return getattr(ref, case.policy.__name__)(ARMS, case.context, seed=0, **options)


def chances_of(twin, visitor):
    if isinstance(twin, ref.LinearThompson):
        return win_chances(*np.transpose(twin.posterior(visitor)))
    return twin.probabilities(visitor)


def assert_agree(case, log, **options):
    policy, twin = case.make(**options), twin_of(case, **options)
    tolerance = 1e-5 if case.policy is cb.LinearThompson else 1e-8
    for arm, reward, visitor in zip(*log, strict=True):
        assert policy.expected(visitor) == pytest.approx(twin.expected(visitor), abs=1e-8)
        assert policy.probabilities(visitor) == pytest.approx(
            chances_of(twin, visitor), abs=tolerance
        )
        for each in policy, twin:
            each.update(arm, float(reward), visitor)


@cases(SHAPES)
@pytest.mark.parametrize("rewards", ["real", "clicks", "noise"])
def test_every_round(case, rewards):
    arms, real, visitors = case.log(200, seed=len(rewards))
    kinds = {"real": real, "clicks": (real > 1) & (np.arange(200) > 13), "noise": real[::-1]}
    assert_agree(case, (arms, kinds[rewards], visitors))


@cases(SHAPES, [cb.LinUCB, cb.LinearThompson])
def test_settings(case):
    assert_agree(
        case, case.log(60), ridge=0.3, **{"alpha": 2.5} if case.policy is cb.LinUCB else {}
    )


@cases(["named"])
def test_a_twin_draws_as_the_compiled_policy_would(case):
    twin, (visitor,) = teach(twin_of(case), *case.log(25)), case.visitors(1, seed=7)
    arms = [twin.select(visitor) for _ in range(2000)]
    assert_frequencies([arms.count(arm) for arm in ARMS], case.trained(25).probabilities(visitor))
