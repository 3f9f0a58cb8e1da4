"""Thompson sampling with Beta posteriors.

Draws are compared as odds x / (1 - x), a ratio of two gammas, which keeps its precision next to
0 and 1.
"""

from libc.math cimport INFINITY, exp, log1p

from cbandit.core.engine.contract cimport grant_lease
from cbandit.core.engine.lease cimport Lease, limit_mean, limit_uniform, open_lease
from cbandit.core.inputs.checks cimport pair
from cbandit.core.native.intrinsics cimport likely
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport beta_odds, log_gamma_variate
from cbandit.core.state.table cimport SETTING, Schema
from cbandit.policies.bases.builtin cimport set_up_bounded
from cbandit.policies.bases.sampling cimport SamplingPolicy
from cbandit.policies.numerics.beta_tails cimport (
    Shapes,
    draw_under_tangent,
    from_log_odds,
    is_past_mode,
    lower_tail_bound,
    tangent_mass,
)
from cbandit.policies.numerics.quadrature cimport beta_win_chances

import numpy as np

from cbandit.core.inputs.per_arm import in_order, split_labels


cdef Shapes checked_prior(object prior) except *:
    a, b = pair("prior", prior)
    if not (1e-3 <= a <= 1e15 and 1e-3 <= b <= 1e15):
        raise ValueError(
            f"a prior is (successes, failures), each between 0.001 and 1e15, not {prior!r}"
        )
    return Shapes(a, b)


cdef bint is_by_arm(object prior) except -1:
    """Otherwise it is one pair for all arms."""
    if isinstance(prior, (tuple, list)):
        return False
    labels, values = split_labels("prior", prior, series=True)
    is_column_of_pairs = np.ndim(values) == 1 and any([np.ndim(cell) for cell in values])
    return labels is not None or is_column_of_pairs


cdef class Thompson(SamplingPolicy):
    """Plays the largest draw from Beta(a + successes, b + failures).

    prior is (a, b), or a mapping from arm to such a pair, with (1, 1) for the arms left out.
    A reward between the ends of reward_range counts as part success and part failure.
    """

    cdef Shapes prior
    cdef double* prior_a
    cdef double* prior_b
    cdef double level, log_rest  # x and ln(1 - x) at the threshold; level is 0 if x is near 0 or 1
    cdef Shapes bounded  # the last posterior whose tail was bounded, as many arms are alike
    cdef double bound

    def __init__(self, arms, prior=(1.0, 1.0), *, seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef bint by_arm = is_by_arm(prior)
        cdef Shapes common = Shapes(1.0, 1.0) if by_arm else checked_prior(prior)
        cdef Py_ssize_t arm
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.prior = common
        for arm in range(self.stats.n_arms):
            self.set_prior(arm, common)
        if by_arm:
            prior = list(
                in_order("prior", prior, self.arms, source=arms, series=True, default=(1.0, 1.0))
            )
            if len(prior) != self.stats.n_arms:
                raise ValueError(
                    f"prior has {len(prior):,} pairs, but there are {self.stats.n_arms:,} arms"
                )
            for arm in range(self.stats.n_arms):
                try:
                    self.set_prior(arm, checked_prior(prior[arm]))
                except (TypeError, ValueError) as error:
                    raise type(error)(f"arm {self.arms[arm]!r}: {error}") from None

    def probability_best(self):
        """The posterior probability that each arm has the highest mean.

        It is not a stopping rule: to ask repeatedly whether a test is settled, use winner().
        """
        return self.best_array()

    cdef inline void set_prior(self, Py_ssize_t arm, Shapes prior) noexcept:
        self.prior_a[arm], self.prior_b[arm] = prior.a, prior.b

    cdef dict parameters(self):
        return {"prior": (self.prior.a, self.prior.b)}

    cdef dict arm_settings(self):
        cdef Py_ssize_t arm, n = self.stats.n_arms
        for arm in range(n):
            if self.prior_a[arm] != self.prior.a or self.prior_b[arm] != self.prior.b:
                pairs = [(self.prior_a[arm], self.prior_b[arm]) for arm in range(n)]
                return {"prior": dict(zip(self.labels.as_tuple(), pairs))}
        return {}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.prior_a, "prior_a", SETTING)
        schema.column(&self.prior_b, "prior_b", SETTING)
        return SamplingPolicy.declare(self, schema)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        self.set_prior(arm, self.prior)
        if "prior" in settings:
            self.set_prior(arm, checked_prior(settings.pop("prior")))
        return SamplingPolicy.admit(self, arm, settings)

    cdef inline Shapes posterior(self, Py_ssize_t arm) noexcept nogil:
        cdef double count = self.stats.count[arm]
        cdef double wins = (self.stats.total[arm] - count * self.stats.low) * self.stats.per_unit
        wins = min(max(wins, 0.0), count)
        if self.stats.growth > 1:
            wins, count = wins / self.stats.scale, count / self.stats.scale
        return Shapes(self.prior_a[arm] + wins, self.prior_b[arm] + (count - wins))

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        cdef double first
        if likely(min(shapes.a, shapes.b) >= 1):
            return beta_odds(&self.rng, shapes.a, shapes.b)
        first = log_gamma_variate(&self.rng, shapes.a)
        return from_log_odds(first - log_gamma_variate(&self.rng, shapes.b))

    cdef int sort_arms(self) except -1 nogil:
        cdef double odds = max(self.threshold, 0.0)
        self.log_rest = -log1p(odds)
        self.level = odds / (1.0 + odds) if 1e-50 < odds < 1e6 else 0.0
        self.bounded = Shapes(0.0, 0.0)
        return SamplingPolicy.sort_arms(self)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        if not is_past_mode(shapes, self.threshold):
            return 1.0
        if shapes.a == 1:
            return exp(shapes.b * self.log_rest)
        if shapes.a != self.bounded.a or shapes.b != self.bounded.b:
            self.bounded, self.bound = shapes, tangent_mass(shapes, self.threshold)
        return self.bound

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        return draw_under_tangent(&self.rng, self.posterior(arm), self.threshold, lead)

    cdef double shortfall_bound(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        cdef double n = shapes.a + shapes.b
        if min(shapes.a, shapes.b) < 1:
            return 1.0
        return lower_tail_bound(shapes.a / n, n, self.level)

    cdef double draw_shortfall(self, Py_ssize_t arm, double bound) noexcept nogil:
        """1 - x has the same shapes in reverse, and the inverse odds."""
        cdef Shapes shapes = self.posterior(arm), mirror = Shapes(shapes.b, shapes.a)
        cdef double odds = 1.0 / self.threshold
        if rng_uniform(&self.rng) * bound >= tangent_mass(mirror, odds):
            return INFINITY
        odds = draw_under_tangent(&self.rng, mirror, odds, 0.0)
        return min(1.0 / odds, self.threshold) if odds > 0 else INFINITY

    cdef void lease_leader(self, Py_ssize_t arm, double risk) noexcept nogil:
        """The bound falls as the posterior's mean or weight rises. Let the mean lose a little."""
        cdef Shapes shapes = self.posterior(arm)
        cdef double n = shapes.a + shapes.b, count = self.stats.count[arm]
        cdef double least = 0.95 * (shapes.a / n) + 0.05 * self.level
        cdef double drag = least * (self.prior_a[arm] + self.prior_b[arm]) - self.prior_a[arm]
        cdef Lease lease = open_lease(&self.stats, arm)
        risk += 1.000001 * lower_tail_bound(least, n, self.level)
        # shortfall_bound needs b >= 1. Unless the prior gives that, rounding could take it away.
        if risk < 0.5 and count > 0 and (self.prior_b[arm] >= 1 or shapes.b >= 2):
            limit_mean(&lease, &self.stats, least + max(drag, 0.0) / count, 0.0)
            limit_uniform(&lease, risk, 1.0)
            grant_lease(self, lease)

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef Shapes shapes
        for i in range(n):
            shapes = self.posterior(arms[i])
            work[i], work[n + i] = shapes.a, shapes.b
        return beta_win_chances(work, work + n, n, out)
