"""Win chances against SciPy's distribution functions on a dense grid, and against closed forms."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiling import internals
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats


def beta_chances(a, b):
    return internals().chances(a, b)


def student_chances(location, scale, dof):
    return internals().chances(location, scale, dof)


Array = NDArray[np.float64]


def integrate(
    edges: Array, evaluate: Callable[[Array], tuple[Array, Array]], copies: ArrayLike
) -> Array:
    """The defining integral; `evaluate` gives the densities and the CDFs, a row for each arm."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    edges = np.unique(edges)
    half = np.diff(edges)[:, None] / 2
    density, cdf = evaluate((edges[:-1, None] + half * (1 + nodes)).ravel())
    cdf = np.maximum(cdf, 1e-200)
    product = np.prod(cdf ** np.reshape(copies, (-1, 1)), axis=0)
    chances: Array = (density / cdf * product) @ (half * weights).ravel()
    assert np.sum(chances * copies) == pytest.approx(1, abs=2e-8), "the oracle is too coarse"
    return chances


def beta_oracle(first: ArrayLike, second: ArrayLike, copies: ArrayLike = 1) -> Array:
    a, b = (np.asarray(shape, dtype=float)[:, None] for shape in (first, second))

    def evaluate(t: Array) -> tuple[Array, Array]:
        # Work from the nearer end of (0, 1). Past |t| = 200 the tail is a pure exponential.
        near, far = np.where(t < 0, a, b), np.where(t < 0, b, a)
        x = special.expit(-np.minimum(abs(t), 200))
        decay = np.exp(-near * np.maximum(abs(t) - 200, 0))
        tail = special.betainc(near, far, x) * decay
        cdf = np.where(t < 0, tail, 1 - tail)
        small = (t >= 0) & (cdf < 1e-3) & (decay == 1)
        cdf[small] = special.betaincc(near[small], far[small], np.broadcast_to(x, cdf.shape)[small])
        return stats.beta.pdf(x, near, far) * x * (1 - x) * decay, cdf

    spread = np.sqrt(1 / np.maximum(a, 1) + 1 / np.maximum(b, 1))
    around = np.log(np.maximum(a, 1) / np.maximum(b, 1)) + spread * np.linspace(-12, 12, 73)
    tails = np.geomspace(1, 1e3 / min(a.min(), b.min(), 1), 120)
    return integrate(np.r_[around.ravel(), tails, -tails, -45:45], evaluate, copies)


def student_oracle(
    location: ArrayLike, scale: ArrayLike, dof: ArrayLike, copies: ArrayLike = 1
) -> Array:
    m, s, v = (np.asarray(column, dtype=float)[:, None] for column in (location, scale, dof))

    def evaluate(x: Array) -> tuple[Array, Array]:
        return stats.t.pdf((x - m) / s, v) / s, special.stdtr(v, (x - m) / s)

    near = np.geomspace(10, 1e3, 16) * s
    far = np.geomspace(1e3 * s.min(), 1e18 * s.max(), 120)
    edges = [m + s * np.linspace(-10, 10, 61), m + near, m - near, m + far[:40], m - far[:40]]
    return integrate(
        np.r_[np.hstack(edges).ravel(), m.max() + far, m.min() - far], evaluate, copies
    )


def assert_accurate(chances: Array, expected: ArrayLike) -> None:
    expected = np.asarray(expected)
    np.testing.assert_allclose(chances, expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(chances[expected > 1e-12], expected[expected > 1e-12], rtol=1e-3)
    assert chances[expected <= 1e-12].max(initial=0) < 1.01e-12
    assert chances.min() >= 0
    assert chances.sum() == pytest.approx(1, abs=1e-9)


def random_betas(rng: np.random.Generator) -> tuple[Array, Array]:
    """Posteriors of like or unlike counts, with means a few standard errors apart."""
    n = rng.choice([2, 2, 3, 5, 10])
    rate = rng.choice([0, 1e-4, 0.02, 0.5, 0.9, 1])
    counts = 10 ** rng.uniform(*np.sort(rng.uniform(-1, 9, 2)), n)
    noise = rng.normal(size=n) * rng.choice([0.3, 2, 5]) * np.sqrt(counts * rate * (1 - rate) + 1)
    sums = np.clip(counts * rate + noise, 0, counts)
    prior = rng.choice([1e-3, 0.03, 0.5, 1, 1], 2)
    return prior[0] + sums, prior[1] + (counts - sums)


def random_students(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    n = rng.choice([2, 2, 3, 5, 10])
    scale = 10 ** (rng.uniform(-1, 1, n) * rng.choice([0, 0.5, 3]))
    dof = 10 ** rng.uniform(*np.sort(rng.uniform(0, rng.choice([0.1, 1, 3, 15]), 2)), n)
    return rng.normal(size=n) * scale * rng.choice([0.3, 2, 5, 30]), scale, dof


@pytest.mark.parametrize("seed", range(60))
def test_random_beta_posteriors(seed: int) -> None:
    a, b = random_betas(np.random.default_rng(seed))
    assert_accurate(beta_chances(a, b), beta_oracle(a, b))


@pytest.mark.parametrize("seed", range(60))
def test_random_student_posteriors(seed: int) -> None:
    arms = random_students(np.random.default_rng(seed))
    assert_accurate(student_chances(*arms), student_oracle(*arms))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, 9e8, 0.5, 30], [1, 1e8, 0.5, 4]),
        ([1e-3, 1e-3, 1e9, 1], [1e-3, 1e9, 1e-3, 1]),
        ([1e5, 100_500, 1, 2], [1e9, 1e9, 1e4, 3e4]),
        ([315.05, 74.57, 29.92], [13.68, 28.23, 7.75]),  # 1e-10, where curvature grows fast
        ([60.2, 1268.4], [10.3, 2.75]),  # a chance of 1e-12
        ([0.694, 188.8, 512.7, 0.993], [35.05, 0.0155, 292.7, 4.9]),  # 2e-12, under a steep CDF
    ],
)
def test_hard_beta_posteriors(a: list[float], b: list[float]) -> None:
    assert_accurate(beta_chances(a, b), beta_oracle(a, b))


@pytest.mark.parametrize(
    "a", [[1e-3, 2e-3, 5e-3], [1e-3, 1, 1e8], [1e15, 3e14, 1e4], [1e-9, 3e-9], range(1, 20_000)]
)
def test_beta_with_no_failures_wins_in_proportion_to_its_shape(a: list[float]) -> None:
    assert_accurate(beta_chances(a, np.ones(len(a))), np.divide(a, sum(a)))


@pytest.mark.parametrize("total", [1e-2, 1, 1e3, 1e9, 1e15])
@pytest.mark.parametrize("mean", [0.1, 0.5, 0.9])
def test_beta_beats_a_uniform_draw_as_often_as_its_mean(total: float, mean: float) -> None:
    assert_accurate(beta_chances([total * mean, 1], [total * (1 - mean), 1]), [mean, 1 - mean])


@pytest.mark.parametrize("z", [0.1, 1, 3, 6.9])
@pytest.mark.parametrize("total", [1e12, 1e15])
def test_huge_counts_reach_the_normal_limit(z: float, total: float) -> None:
    # Equal totals make the difference of the draws symmetric, so the limit is off by O(1 / total).
    lead = round(z * np.sqrt(2 * 0.21 * total))
    a = np.array([0.3 * total, 0.3 * total + lead])
    z = lead / np.sqrt(np.sum(a * (total - a)) / total)
    assert_accurate(beta_chances(a, total - a), special.ndtr([-z, z]))
    assert_accurate(student_chances([0, 5 * z], [3, 4], [total, total]), special.ndtr([-z, z]))


@pytest.mark.parametrize("lead", [0.5, 1e3, 1e11])
@pytest.mark.parametrize("scale", [2, 1e-9, 1e-200])
def test_two_cauchy_draws_differ_by_a_cauchy_draw(lead: float, scale: float) -> None:
    behind = np.arctan2(1 + scale, lead) / np.pi
    assert_accurate(student_chances([7, 7 + lead], [scale, 1], [1, 1]), [behind, 1 - behind])


@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-300, 0), (2.0**-1070, 0), (5e307, 0), (1, 2.0**50), (1, -(2.0**50))]
)
def test_student_ignores_unit_and_offset(unit: float, offset: float) -> None:
    location, scale, dof = np.array([0, 1, -2]), np.array([1, 0.25, 3]), [1, 40, 2.5]
    chances = student_chances(location * unit + offset, scale * unit, dof)
    assert_accurate(chances, student_oracle(location, scale, dof))


def test_peaks_narrower_than_the_spacing_of_doubles_split_their_share() -> None:
    chances = student_chances([5, 5, 6], [1e-40, 3e-40, 1], [3, 50, 4])
    share = stats.t.cdf(-1, 4)
    assert_accurate(chances, [share / 2, share / 2, 1 - share])


@pytest.mark.parametrize("n", [1, 2, 5000])
def test_equal_arms_share_equally(n: int) -> None:
    ones = np.ones(n)
    assert np.all(beta_chances(3 * ones, ones) == 1 / n)
    assert np.all(student_chances(ones, ones, ones) == 1 / n)


def test_crowds_of_equal_arms() -> None:
    copies = np.array([200_000, 1, 3000])
    for compute, oracle, arms in [
        (beta_chances, beta_oracle, ([1, 5, 2], [3, 1, 2.5])),
        (student_chances, student_oracle, ([0, 4, 1], [1, 2, 1], [30, 3, 9])),
    ]:
        chances = compute(*np.repeat(arms, copies, axis=1))
        expected = oracle(*arms, copies)
        assert_accurate(chances, np.repeat(expected, copies))
        shares = np.add.reduceat(chances, np.cumsum(copies) - copies)
        np.testing.assert_allclose(shares, expected * copies, rtol=0, atol=1e-6)


@pytest.mark.parametrize("place", [0, 50_000, 100_000])
def test_hopeless_arms_get_nothing_wherever_they_stand(place: int) -> None:
    a = np.insert(np.linspace(1, 5000, 100_000), place, [8000, 8040])
    expected = np.insert(np.zeros(100_000), place, beta_oracle([8000, 8040], [2000, 1960]))
    assert_accurate(beta_chances(a, 10_000 - a), expected)
    expected[place : place + 2] = student_oracle([8000, 8040], [40, 40], [500, 500])
    assert_accurate(student_chances(a, np.full_like(a, 40), np.full_like(a, 500)), expected)


def test_absurd_parameters_still_give_a_distribution() -> None:
    rng = np.random.default_rng(0)
    for _ in range(500):
        magnitudes = 10 ** rng.uniform(*np.sort(rng.uniform(-320, 308, 2)), (3, 4))
        for chances in (
            beta_chances(*10 ** rng.uniform(*np.sort(rng.uniform(-100, 18, 2)), (2, 4))),
            student_chances(magnitudes[0] * [1, -1, 0, 0], magnitudes[1], 1 + magnitudes[2]),
        ):
            assert chances.min() >= 0
            assert chances.sum() == pytest.approx(1)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1, 0, 1e19])
def test_bad_shapes_are_refused(bad: float) -> None:
    for shapes in ([1, bad], [1, 1]), ([1, 1], [bad, 1]):
        with pytest.raises(ValueError, match="Beta shapes must lie in"):
            beta_chances(*shapes)


@pytest.mark.parametrize(
    "arm", [(np.nan, 1, 1), (np.inf, 1, 1), (0, 0, 1), (0, np.inf, 1), (0, 1, 0.5), (0, 1, np.nan)]
)
def test_bad_student_parameters_are_refused(arm: tuple[float, float, float]) -> None:
    with pytest.raises(ValueError, match="needs a finite location"):
        student_chances(*np.transpose([(0, 1, 1), arm]))


def test_an_empty_table_is_refused() -> None:
    with pytest.raises(ValueError, match="at least one arm"):
        beta_chances([], [])


def test_threads_agree_with_one_thread() -> None:
    tables = np.random.default_rng(0).uniform(1, 20, (40, 2, 300))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(beta_chances, tables[:, 0], tables[:, 1]))
    np.testing.assert_array_equal(results, [beta_chances(*table) for table in tables])


def test_results_have_the_same_bits_without_vector_instructions() -> None:
    script = f"""
import sys
sys.path.append({os.path.dirname(internals().__file__)!r})
import numpy as np
from cbandit.core.native.vector import uses_avx2
from internals import chances

print(uses_avx2)
for table in 10 ** np.random.default_rng(0).uniform(0, 2, (50, 3, 7)):
    print(chances(*table[:2]).tolist(), chances(*table).tolist())
"""
    baseline, default = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"CBANDIT_SIMD": switch}, text=True
        ).splitlines()
        for switch in "01"
    )
    assert baseline[0] == "False"
    if default[0] == "False":
        pytest.skip("this processor has no AVX2")
    assert baseline[1:] == default[1:]
