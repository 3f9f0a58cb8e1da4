"""The linear models by a dense solve on the rows themselves, with a column for every category."""

import numpy as np
from contextual.cases import ATTRIBUTES, CATALOGUE
from scipy import integrate, stats

import cbandit as cb
from cbandit.format import decode


def design(declaration, rows):
    """A 1, each number and each indicator; and which of those columns are numbers."""
    if isinstance(declaration, int):
        declaration = dict.fromkeys(range(declaration), float)
    blocks, is_number = [np.ones((len(rows), 1))], [False]
    for name, kind in declaration.items():
        cells = np.array([[row[name]] for row in rows])
        blocks.append(cells if kind is float else cells == np.array(kind))
        is_number += [kind is float] * blocks[-1].shape[1]
    return np.hstack(blocks), np.array(is_number)


class Dense:
    """`weights` are the rows' ages. AutoLinear's scales are those of the first `surveyed` rows, and
    its ridge is `stretch` times the policy's."""

    def __init__(
        self, case, policy, arms, rewards, visitors, weights=None, surveyed=None, stretch=1
    ):
        self.case, self.arms, self.shared = case, policy.arms, case.shape == "attributes"
        played, first = np.array([self.arms.index(arm) for arm in arms]), slice(surveyed)
        weights = np.ones(len(played)) if weights is None else np.asarray(weights)

        def moments(values):
            mean = np.average(values[first], 0, weights[first])
            return mean, np.average((values[first] - mean) ** 2, 0, weights[first])

        x, is_number = design(case.context, visitors)
        items, is_price = design(ATTRIBUTES, [CATALOGUE[arm] for arm in self.arms])
        self.centre, self.scale, self.base = np.zeros(x.shape[1]), np.ones(x.shape[1]), 0.0
        mean_reward, reward_variance = moments(rewards)
        if case.policy is cb.AutoLinear:
            policy.expected(visitors[0])  # It fits when asked.
            scalars = decode(policy.to_bytes())["scalars"]
            ridge, constant_ridge, self.base = stretch * scalars["ridge"], 1.0, mean_reward
            own_ridge = scalars["offset_ridge"] if self.shared else None
            mean, variance = moments(x[:, is_number])
            self.centre[is_number], self.scale[is_number] = mean, variance**-0.5
            prices = items[:, is_price]
            spread = np.maximum(prices.var(0), moments(prices[played])[1])
            items[:, is_price] = (prices - prices.mean(0)) / np.sqrt(spread)
        else:
            ridge = constant_ridge = own_ridge = policy.settings["ridge"]
            self.scale[0] = case.shape != "plain"
        self.items = items if self.shared else np.ones((len(self.arms), 1))
        z = np.array(
            [np.kron(*row) for row in zip(self.scaled(x), self.items[played], strict=True)]
        )
        prior = np.diag([constant_ridge] + [ridge] * (z.shape[1] - 1))
        self.models, r, squares = [], rewards - self.base, 0.0
        for arm in range(len(self.arms)):
            own = weights * (played == arm)
            w = weights if self.shared else own
            inverse = np.linalg.inv(prior + z.T * w @ z)
            theta = inverse @ (z.T @ (w * r))
            share = 1 / (own.sum() + own_ridge) if self.shared else 0.0
            self.models.append((theta, inverse, share * own @ (r - z @ theta), share))
            squares = w @ (r - z @ theta) ** 2 + theta @ prior @ theta + squares * (not self.shared)
        self.noise = (squares + 10 * reward_variance) / (weights.sum() + 10)
        self.ridge, self.alpha = ridge, policy.settings.get("alpha")

    def scaled(self, x):
        return (x - self.centre) * self.scale

    def predict(self, visitor):
        """Each arm's mean, and its variance in units of the noise's."""
        x, results = self.scaled(design(self.case.context, [visitor])[0][0]), []
        for item, (theta, inverse, offset, share) in zip(self.items, self.models, strict=True):
            z = np.kron(x, item)
            results.append((self.base + z @ theta + offset, z @ inverse @ z + share))
        return np.transpose(results)

    def probabilities(self, visitor, among=None):
        listed = np.isin(self.arms, among or self.arms)
        mean, variance = self.predict(visitor)[:, listed]
        sd, weights = np.sqrt(self.noise * variance), np.zeros(len(self.arms))
        if self.case.policy is cb.AutoLinear:
            weights[listed] = (sd / (np.max(mean + sd) - mean)) ** 8
        elif self.case.policy is cb.LinUCB:
            bounds = mean + self.alpha * np.sqrt(variance)
            weights[listed] = bounds == bounds.max()
        else:
            weights[listed] = win_chances(mean, sd)
        return weights / weights.sum()


def win_chances(mean, sd):
    grid = np.linspace(-8, 8, 1001)
    scores = mean[:, None] + sd[:, None] * grid
    below = stats.norm.cdf((scores[:, None] - mean[:, None]) / sd[:, None])
    below[range(len(mean)), range(len(mean))] = 1
    return integrate.trapezoid(stats.norm.pdf(grid) * below.prod(1), grid)


def assert_solves(case, policy, *log, among=None, **options):
    dense, visitors = Dense(case, policy, *log, **options), case.visitors(6, seed=99)
    expected = [dense.predict(visitor)[0] for visitor in visitors]
    np.testing.assert_allclose(policy.expected_many(visitors), expected, rtol=0, atol=1e-9)
    tolerance = 1e-5 if case.policy is cb.LinearThompson else 1e-8
    chances = [dense.probabilities(visitor, among) for visitor in visitors]
    np.testing.assert_allclose(policy.probabilities_many(visitors, among), chances, 0, tolerance)
