"""Thompson sampling with Beta posteriors."""

from cbandit.core.native.doubles cimport fill
from cbandit.core.native.intrinsics cimport likely
from cbandit.core.random.samplers cimport beta_odds, log_gamma_variate
from cbandit.core.state.decay cimport successes_of, unscaled
from cbandit.core.state.schema cimport NON_NEGATIVE, SETTING, Schema
from cbandit.policies.bases.sampling cimport Shapes, from_log_odds
from cbandit.policies.numerics.quadrature cimport beta_win_chances
from cbandit.policies.shortcuts.beta_thinning cimport BetaThinning

from cbandit.policies.bases.priors import FLAT, checked_prior, is_by_arm, priors_by_arm


cdef class Thompson(BetaThinning):
    """Plays the largest draw from Beta(a + successes, b + failures).

    A reward between the ends of reward_range counts as part success and part failure.

    Args:
        prior: The pair (a, b), or a mapping from arm to pair. The default for any arm is (1, 1).
        arms, seed, min_probability, salt, reward_range, half_life, discount: As in Policy.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says.

    Example:
        >>> policy = cb.Thompson(["old", "new"], prior={"old": (50, 950)})
        >>> arm, propensity = policy.choose()
        >>> policy.update(arm, 1.0)
    """

    cdef Shapes common_prior
    cdef double* prior_a
    cdef double* prior_b

    def __init__(self, arms, prior=(1.0, 1.0), *, seed=None, min_probability=0.0, salt=None,
                 reward_range=(0.0, 1.0), half_life=None, discount=1.0):
        self.set_up(arms, seed, min_probability, salt, reward_range, discount, half_life)
        cdef bint by_arm = type(prior) is not tuple and is_by_arm(prior)
        self.common_prior.a, self.common_prior.b = FLAT if by_arm else checked_prior(prior)
        fill(self.prior_a, self.stats.n_arms, self.common_prior.a)
        fill(self.prior_b, self.stats.n_arms, self.common_prior.b)
        if by_arm:
            for arm, shapes in enumerate(priors_by_arm(prior, self.arms, arms)):
                self.prior_a[arm], self.prior_b[arm] = shapes

    cdef Shapes prior(self, Py_ssize_t arm) noexcept nogil:
        return Shapes(self.prior_a[arm], self.prior_b[arm])

    cdef Shapes posterior(self, Py_ssize_t arm) noexcept nogil:
        cdef double count = unscaled(&self.stats, self.stats.count[arm])
        cdef double wins = successes_of(&self.stats, arm)
        return Shapes(self.prior_a[arm] + wins, self.prior_b[arm] + (count - wins))

    cdef double draw(self, Py_ssize_t arm) noexcept nogil:
        """It is the odds x / (1 - x), a ratio of two gammas, which is precise next to 0 and 1."""
        cdef Shapes shapes = Thompson.posterior(self, arm)
        cdef double first
        if likely(min(shapes.a, shapes.b) >= 1):
            return beta_odds(&self.rng, shapes.a, shapes.b)
        first = log_gamma_variate(&self.rng, shapes.a)
        return from_log_odds(first - log_gamma_variate(&self.rng, shapes.b))

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, bint as_drawn, double* work, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef Shapes shapes
        for i in range(n):
            shapes = Thompson.posterior(self, arms[i])
            work[i], work[n + i] = shapes.a, shapes.b
        return beta_win_chances(work, work + n, n, out)

    cdef dict parameters(self):
        return {"prior": (self.common_prior.a, self.common_prior.b)}

    def _arm_settings(self):
        cdef Shapes common = self.common_prior
        cdef Py_ssize_t arm, n = self.stats.n_arms
        for arm in range(n):
            if self.prior_a[arm] != common.a or self.prior_b[arm] != common.b:
                pairs = [(self.prior_a[arm], self.prior_b[arm]) for arm in range(n)]
                return {"prior": dict(zip(self.arms, pairs))}
        return {}

    cdef int declare(self, Schema schema) except -1:
        schema.column(&self.prior_a, "prior_a", SETTING | NON_NEGATIVE, 1.0)
        schema.column(&self.prior_b, "prior_b", SETTING | NON_NEGATIVE, 1.0)
        return BetaThinning.declare(self, schema)

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        prior = settings.pop("prior", (self.common_prior.a, self.common_prior.b))
        self.prior_a[arm], self.prior_b[arm] = checked_prior(prior)
        return BetaThinning.admit(self, arm, settings)
