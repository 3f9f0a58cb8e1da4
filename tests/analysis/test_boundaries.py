"""The boundaries, against SciPy and against simulated noise."""

import numpy as np
import pytest
from scipy import optimize, stats

from cbandit.analysis.boundaries import RHOS, WEIGHTS, boundary, mean_radius, reward_span


@pytest.mark.parametrize("variance", [0.01, 3, 400, 1e5, 1e9])
def test_the_boundary_is_where_the_likelihood_ratio_reaches_its_threshold(variance):
    def excess(u):
        mixed = stats.norm.logpdf(u, scale=np.sqrt(variance + variance**2 / RHOS))
        return np.exp(mixed - stats.norm.logpdf(u, scale=variance**0.5)) @ WEIGHTS - 1 / 0.02

    root = optimize.brentq(excess, 0, 8 * (variance + 2) ** 0.5)
    assert boundary(variance, 1, 0.01) == pytest.approx(root, rel=1e-6)
    assert boundary(variance * 1e-12, 1e-6, 0.01) == pytest.approx(root * 1e-6, rel=1e-6)


def test_a_random_walk_seldom_crosses():
    times = np.geomspace(0.1, 1e7, 1000)
    steps = np.random.default_rng(0).normal(size=(4000, 1000)) * np.sqrt(np.diff(times, prepend=0))
    assert 0.03 < (steps.cumsum(axis=1) > boundary(times, 1, 0.05)).any(axis=1).mean() < 0.055


def test_one_look_tends_to_the_normal_quantile():
    assert boundary(1e6, 1, 0.025, one_look=True) == pytest.approx(1959.964, rel=1e-5)


def test_spans():
    rates = np.array([0.001, 0.3, 0.5, 0.99])
    assert reward_span(rates, rates * (1 - rates), 0, 1) == pytest.approx(1)
    assert reward_span(0.8, 0.05**2, 0, 1) == pytest.approx(0.1)
    assert boundary(0, reward_span(0, 0, 0, 0), 0.05) == np.inf


@pytest.mark.parametrize("kind", ["scores", "clicks", "revenue"])
def test_a_mean_stays_within_its_radius_from_the_first_reward(kind):
    rng, shape = np.random.default_rng(1), (300, 3000)
    rewards, truth = {
        "scores": (rng.normal(0.8, 0.05, shape), 0.8),
        "clicks": (1.0 * (rng.random(shape) < 0.003), 0.003),
        "revenue": ((rng.random(shape) < 0.05) * rng.lognormal(3, 1, shape), 0.05 * np.exp(3.5)),
    }[kind]
    counts = np.unique(np.geomspace(1, 3000, 60).astype(int))
    means = rewards.cumsum(axis=1)[:, counts - 1] / counts
    variances = np.maximum((rewards**2).cumsum(axis=1)[:, counts - 1] / counts - means**2, 0)
    spans = 1 if kind == "clicks" else reward_span(means, variances, 0)
    radii = mean_radius(counts, variances, spans, 0.025, clicks=kind == "clicks")
    assert (abs(means - truth) > radii).any(axis=1).mean() <= 0.05
    assert np.median(radii[:, -1]) < 9 * rewards.std() / 3000**0.5
