import numpy as np
import pytest
from scipy import stats

from cbandit.analysis.bounds import Interval, WeightedSums, mean_interval, weighted_interval


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
@pytest.mark.parametrize(("rows", "clicks"), [(20, 10), (1000, 5), (1000, 995), (10**9, 5 * 10**6)])
def test_unweighted_clicks_give_clopper_pearson(rows, clicks, level):
    exact = stats.binomtest(clicks, rows).proportion_ci(level)
    interval = weighted_interval(WeightedSums(rows, clicks, rows, clicks, clicks, 1), level)
    assert interval == pytest.approx(exact, abs=0.01 * (exact.high - exact.low))


def test_no_clicks_still_leave_room_above():
    interval = weighted_interval(WeightedSums(1000, 0, 1000, 0, 0, 1), 0.95)
    assert interval == pytest.approx((0, 1 - 0.025 ** (1 / 1000)), rel=0.01)


def test_rare_weighted_clicks_give_the_gamma_interval():
    rows, terms, heaviest = 10**6, np.array([1.0] * 20 + [8.0] * 5), 30.0
    total, squares = terms.sum(), (terms**2).sum()

    def quantile(p, mean, variance):
        return stats.gamma.ppf(p, mean**2 / variance, scale=variance / mean) / rows

    expected = (
        quantile(0.025, total, squares),
        quantile(0.975, total + heaviest, squares + heaviest**2),
    )
    interval = mean_interval(rows, total, squares, Interval(0, heaviest), 0.95)
    assert interval == pytest.approx(expected, rel=0.005)


def test_many_rows_give_the_normal_interval():
    terms = np.random.default_rng(0).uniform(-3, 5, 10**6)
    radius = 1.96 * stats.sem(terms)
    interval = mean_interval(len(terms), terms.sum(), terms @ terms, Interval(-3, 5), 0.95)
    assert interval == pytest.approx((terms.mean() - radius, terms.mean() + radius), abs=2e-5)


@pytest.mark.parametrize("level", [1e-9, 0.5, 0.95, 1 - 1e-12])
def test_awkward_samples_give_ordered_bounds(level):
    rng = np.random.default_rng(1)
    for _ in range(500):
        w = 10 ** rng.uniform(-8, 8, rng.integers(1, 5))
        y = rng.choice([0, 1e-9, 0.3, 1], len(w))
        sums = WeightedSums(w.sum(), w @ y, w @ w, w * w @ y, w * w @ y**2, w.max())
        low, high = weighted_interval(sums, level)
        assert 0 <= low <= high <= 1
