import math
from pathlib import Path

import numpy as np
import pytest
from compiling import compiled
from scipy import special, stats

from cbandit.analysis.sequences import bound, log_evidence_of_lead

SOURCE = Path(__file__).parents[2] / "cbandit/analysis/sequences.pyx"


@pytest.fixture(scope="module")
def log_evidence():
    """It is private to its module, so this compiles a copy that exports it."""
    source = SOURCE.read_text("utf-8") + "\nexported = log_evidence\n"
    return compiled("open_sequences", source).exported


def mixture(count, mean, mu):
    """The log of the beta-binomial likelihood ratio, written directly."""
    a, b, wins, losses = 4 / (1 - mu), 4 / mu, count * mean, count * (1 - mean)
    marginal = special.betaln(a + wins, b + losses) - special.betaln(a, b)
    return marginal - wins * np.log(mu) - losses * np.log1p(-mu)


def samples(seed, size):
    rng = np.random.default_rng(seed)
    for _ in range(size):
        count = int(10 ** rng.uniform(0, 5))
        yield count, rng.binomial(count, special.expit(rng.normal(-1, 3))) / count


GRID = special.expit(np.linspace(-12, 12, 4001))


def test_evidence_is_the_beta_binomial_mixture(log_evidence):
    for count, mean in samples(0, 50):
        for mu in (1e-4, 0.005, 0.5, 0.99):
            expected = mixture(count, mean, mu)
            assert log_evidence(count, mean, mu) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mu", [0.005, 0.3])
def test_evidence_against_the_truth_averages_one(log_evidence, mu):
    clicks = np.arange(201)
    evidence = [log_evidence(200, k / 200, mu) for k in clicks]
    assert np.exp(stats.binom.logpmf(clicks, 200, mu) + evidence).sum() == pytest.approx(1)


def test_bounds_enclose_exactly_the_means_not_ruled_out():
    for count, mean in samples(1, 200):
        low, high = (bound(count, mean, 3.0, edge) for edge in (0, 1))
        assert low <= mean <= high
        np.testing.assert_array_equal(mixture(count, mean, GRID) < 3, (low < GRID) & (high > GRID))


@pytest.mark.parametrize("tolerance", [0, 0.002, 0.3])
def test_evidence_of_a_lead_is_the_minimum_over_every_way_to_be_wrong(tolerance):
    for pair in zip(samples(2, 150), samples(3, 150), strict=True):
        rival, leader = sorted(pair, key=lambda sample: sample[1])
        mus = GRID * (1 - tolerance)
        at_least_this_good = np.minimum.accumulate(mixture(*rival, mus + tolerance)[::-1])[::-1]
        brute_force = (mixture(*leader, mus) + at_least_this_good).min()
        found = log_evidence_of_lead(*leader, *rival, tolerance)
        if brute_force < 0:
            assert found < 1e-6
        else:
            assert brute_force * 0.99 - 0.05 <= found <= brute_force + 1e-4


def test_huge_counts_stay_accurate():
    high = bound(1e18, 0.005, math.log(20), 1)
    assert 3 < (high - 0.005) / math.sqrt(0.005 / 1e12) < 6
