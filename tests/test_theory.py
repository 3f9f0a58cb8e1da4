import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special

from cbandit import Hedge, theory


def decimal_kl(p, q):
    with localcontext(prec=400):
        p, q = Decimal(p), Decimal(q)
        return float(p * (p / q).ln() + (1 - p) * ((1 - p) / (1 - q)).ln())


@pytest.mark.parametrize("p", [1e-200, 1e-12, 1e-4, 0.3, 0.5, 0.9, 1 - 1e-12])
@pytest.mark.parametrize("ratio", [1 - 1e-15, 1 - 1e-8, 0.99, 0.91, 0.9, 0.5, 1e-110])
def test_kl_is_relatively_accurate(p, ratio):
    for pair in [(p, p * ratio), (p * ratio, p)]:
        assert theory.kl_bernoulli(*pair) == pytest.approx(decimal_kl(*pair), rel=1e-10, abs=0)


def test_kl_broadcasts_and_handles_the_ends():
    p = np.linspace(0, 1, 11)
    q = p[:, None]
    expected = special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)
    np.testing.assert_allclose(theory.kl_bernoulli(p, q), expected, rtol=1e-12)
    assert type(theory.kl_bernoulli(0, 0)) is float


@pytest.mark.parametrize(
    ("means", "constant"),
    [
        ([0.9, 0.8], 2.2521),
        ({"a": 0.8, "b": 0.9, "c": 0.9}, 2.2521),
        (np.arange(1, 10) / 10, 7.5165),
        ([1.0, 0.5], 0),
        ([0.3], 0),
    ],
)
def test_lai_robbins(means, constant):
    assert theory.lai_robbins(means) == pytest.approx(constant, abs=5e-5)


def test_pseudo_regret_of_one_run_and_of_many():
    assert theory.pseudo_regret([5, -1, 4], [10, 2, 3]) == 15
    assert theory.pseudo_regret([5, -1, 4], [[10, 2, 3], [0, 0, 1]]).tolist() == [15, 1]


def test_bounds_at_worked_values():
    means, horizon = [0.75, 0.5, 0.25], math.e**2
    assert theory.ucb_pulls_bound(means, horizon) == pytest.approx([math.inf, 258, 66])
    assert theory.ucb_bound(means, horizon) == pytest.approx(258 / 4 + 66 / 2)
    assert theory.ucb_minimax_bound(5, horizon, alpha=3) == pytest.approx(math.e * math.sqrt(75))
    assert theory.exp3_bound(2, 10_000) == pytest.approx(166.511, abs=1e-3)
    assert theory.exp3_bound(2, 10_000, anytime=True) == pytest.approx(235.482, abs=1e-3)
    assert theory.hedge_bound(2, 10_000) == pytest.approx(58.871, abs=1e-3)
    assert theory.hedge_small_loss_bound(10, 50) == pytest.approx(17.4769, abs=1e-4)
    assert theory.hedge_small_loss_bound(4, 3, math.log(2)) == pytest.approx(10 * math.log(2) - 3)
    assert theory.hedge_small_loss_rate(4, 2 * math.log(4)) == pytest.approx(math.log(2))
    assert theory.epsilon_floor(means, 100, 0.29) == 29 / 4


def hedge_regret(rate, n_arms, rounds, adversary):
    """Exact expected regret and the best arm's loss. The adversary sees the probabilities."""
    policy, suffered, totals = Hedge(n_arms, learning_rate=rate), 0.0, np.zeros(n_arms)
    for t in range(rounds):
        shares = policy.probabilities()
        losses = adversary(t, shares)
        policy.update_all(1 - losses)
        suffered, totals = suffered + shares @ losses, totals + losses
    return suffered - totals.min(), totals.min()


def hit_the_favourite(t, shares):
    return 1.0 * (np.arange(len(shares)) == shares.argmax())


def random_losses(t, shares):
    return np.random.default_rng(t).random(len(shares)) ** np.linspace(1, 30, len(shares))


def rare_losses(t, shares):
    return 1.0 * (np.random.default_rng(t).random(len(shares)) < 0.05)


@pytest.mark.parametrize("adversary", [hit_the_favourite, random_losses, rare_losses])
@pytest.mark.parametrize("n_arms", [1, 2, 30])
@pytest.mark.parametrize("rate", [0.01, 0.5, 6.0])
def test_hedge_keeps_its_small_loss_bound(rate, n_arms, adversary):
    regret, best = hedge_regret(rate, n_arms, 299, adversary)
    assert regret <= theory.hedge_small_loss_bound(n_arms, best, rate)


@pytest.mark.parametrize(("best_loss", "share"), [(0, 0.9), (3, 0.8), (20, 0.55)])
def test_the_small_loss_bound_is_nearly_reached(best_loss, share):
    """Arms lose by turns, and the last is spared once it has lost `best_loss` times."""
    n_arms, rate = 300, theory.hedge_small_loss_rate(300, best_loss)

    def spare_the_last(t, shares):
        arm = t % n_arms if t < n_arms * best_loss else t % (n_arms - 1)
        return 1.0 * (np.arange(n_arms) == arm)

    regret, best = hedge_regret(rate, n_arms, n_arms * (best_loss + 20), spare_the_last)
    assert best == best_loss
    assert share * theory.hedge_small_loss_bound(n_arms, best) < regret
    assert regret <= theory.hedge_small_loss_bound(n_arms, best, rate)


@pytest.mark.parametrize("n_arms", [2, 10, 10**6])
@pytest.mark.parametrize("most", [0, 1e-3, 1, 50, 1e9])
def test_the_tuned_rate_gives_the_tuned_bound_for_any_smaller_loss(n_arms, most):
    rate = theory.hedge_small_loss_rate(n_arms, most)
    curve = theory.hedge_small_loss_bound(n_arms, np.linspace(0, most, 9), rate)
    assert curve.max() == curve[-1] <= theory.hedge_small_loss_bound(n_arms, most) * (1 + 1e-9)


def test_an_array_of_horizons_gives_a_curve():
    means, horizons = [0.9, 0.8, 0.9], [1, 10, 1000]
    for bound in (theory.ucb_bound, theory.ucb_pulls_bound):
        np.testing.assert_allclose(bound(means, horizons), [bound(means, t) for t in horizons])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (theory.kl_bernoulli, ([0.5, 1.5], 0.5), "p must be between 0 and 1, not 1.5"),
        (theory.kl_bernoulli, (0.5, math.nan), "q must be finite"),
        (theory.kl_bernoulli, ("half", 0.5), "p must be a number"),
        (theory.lai_robbins, ([],), "one mean for each arm"),
        (theory.pseudo_regret, ([0.1, 0.2], [1, 2, 3]), "each of the 2 arms"),
        (theory.pseudo_regret, ([0.1, 0.2], [1, -2]), "pulls must be at least 0"),
        (theory.ucb_bound, ([0.1, 0.2], 100, 2), "alpha > 2"),
        (theory.hedge_bound, (2, 0), "horizon must be at least 1"),
        (theory.hedge_small_loss_bound, (2, -1), "best_loss must be at least 0"),
        (theory.hedge_small_loss_bound, (2, 1, 0), "learning_rate must be above 0"),
        (theory.hedge_small_loss_rate, (2, math.inf), "best_loss must be finite"),
        (theory.exp3_bound, (0, 10), "n_arms must be at least 1"),
        (theory.exp3_bound, ([0.1, 0.2], 10), "the number of arms"),
        (theory.epsilon_floor, ([0.1, 0.2], 10, 2), "epsilon must be between"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(*arguments)
