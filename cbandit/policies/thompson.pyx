"""Thompson sampling with Beta posteriors.

Draws are compared as odds x / (1 - x), a ratio of two gammas, which keeps its precision next to
0 and 1. For thinning, s = -ln(1 - x) has density x^(a-1) (1 - x)^b / B(a, b), which beyond the
threshold lies under an exponential: the tangent to its logarithm.
"""

from libc.math cimport INFINITY, M_PI, exp, expm1, log, log1p, sqrt

from cbandit.core.checks cimport pair
from cbandit.core.intrinsics cimport likely
from cbandit.core.rng cimport rng_uniform
from cbandit.core.samplers cimport exponential, gamma, log_gamma_variate
from cbandit.core.table cimport SETTING, Schema
from cbandit.policies.base cimport per_arm, set_up_bounded
from cbandit.policies.divergence cimport log_one_plus
from cbandit.policies.quadrature cimport beta_win_chances
from cbandit.policies.sampling cimport SamplingPolicy

cdef double LARGEST_ODDS = 1e100, LARGEST_LOG_ODDS = log(1e100)


ctypedef struct Shapes:
    double a, b


cdef Shapes checked_prior(object prior) except *:
    a, b = pair("prior", prior)
    if not (1e-3 <= a <= 1e15 and 1e-3 <= b <= 1e15):
        raise ValueError(
            f"a prior is (successes, failures), each between 0.001 and 1e15, not {prior!r}"
        )
    return Shapes(a, b)


cdef inline double from_log_odds(double log_odds) noexcept nogil:
    """The odds; or, where tiny priors take them out of range, a number in the same order."""
    if log_odds > LARGEST_LOG_ODDS:
        return LARGEST_ODDS * (log_odds / LARGEST_LOG_ODDS)
    return log_odds if log_odds < -LARGEST_LOG_ODDS else exp(log_odds)


cdef double stirling_series(double x) noexcept nogil:
    """ln Gamma(x) - ((x - 1/2) ln x - x + ln(2 pi) / 2), by its series once x is at least 10."""
    cdef double z = x, product = 1.0
    while z < 10:
        product *= z
        z += 1.0
    cdef double r = 1.0 / (z * z)
    cdef double last_terms = 1 / 1260.0 - r * (1 / 1680.0 - r * (1 / 1188.0))
    cdef double series = (1 / 12.0 - r * (1 / 360.0 - r * last_terms)) / z
    if z == x:
        return series
    return series + (z - 0.5) * log(z) - (x - 0.5) * log(x) - (z - x) - log(product)


cdef double[10] WHOLE_STIRLING_ERRORS  # a few clicks are common, and take three logarithms
cdef int whole_number
for whole_number in range(1, 10):
    WHOLE_STIRLING_ERRORS[whole_number] = stirling_series(whole_number)


cdef inline double stirling_error(double x) noexcept nogil:
    return WHOLE_STIRLING_ERRORS[<int>x] if 1 <= x < 10 and x == <int>x else stirling_series(x)


cdef class Thompson(SamplingPolicy):
    """Plays the largest draw from Beta(a + successes, b + failures).

    prior is (a, b), or a mapping from arm to such a pair, with (1, 1) for the arms left out.
    A reward between the ends of reward_range counts as part success and part failure.
    """

    cdef Shapes prior
    cdef double* prior_a
    cdef double* prior_b
    cdef double log_rest  # ln(1 - x) at the threshold
    cdef Shapes bounded  # the last posterior whose tail was bounded, as many arms are alike
    cdef double bound

    def __init__(self, arms, *, prior=(1.0, 1.0), seed=None, min_probability=0.0,
                 reward_range=(0.0, 1.0), discount=1.0):
        cdef bint by_arm = type(prior) is not tuple and hasattr(prior, "keys")
        cdef Shapes common = Shapes(1.0, 1.0) if by_arm else checked_prior(prior)
        cdef Py_ssize_t arm
        set_up_bounded(self, arms, seed, min_probability, reward_range, discount)
        self.prior = common
        for arm in range(self.stats.n_arms):
            self.set_prior(arm, common)
        if by_arm:
            for arm, own in enumerate(per_arm(self, "prior", prior, (1.0, 1.0))):
                self.set_prior(arm, checked_prior(own))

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
            first = gamma(&self.rng, shapes.a)
            return first / gamma(&self.rng, shapes.b)
        first = log_gamma_variate(&self.rng, shapes.a)
        return from_log_odds(first - log_gamma_variate(&self.rng, shapes.b))

    cdef int sort_arms(self) except -1 nogil:
        self.log_rest = -log1p(max(self.threshold, 0.0))
        self.bounded = Shapes(0.0, 0.0)
        return SamplingPolicy.sort_arms(self)

    cdef double tail_bound(self, Py_ssize_t arm) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        cdef double a = shapes.a, b = shapes.b, odds = self.threshold
        cdef double excess = b * odds - max(a - 1.0, 0.0)  # the odds times the tangent's decay
        if not (
            excess > 0 and excess * excess > 0.5 * (a - 1.0) * (1.0 + odds)
            and 1 / LARGEST_ODDS < odds < LARGEST_ODDS
        ):
            return 1.0  # the threshold is not well past the mode
        if a == 1:
            return exp(b * self.log_rest)
        if a != self.bounded.a or b != self.bounded.b:
            self.bounded, self.bound = shapes, beta_kernel(a, b, odds) * (1.0 + odds) / excess
        return self.bound

    cdef double draw_tail(self, Py_ssize_t arm, double lead) noexcept nogil:
        cdef Shapes shapes = self.posterior(arm)
        cdef double odds = self.threshold, tangent = max(shapes.a - 1.0, 0.0) / odds
        cdef double step = exponential(&self.rng) / (shapes.b - tangent)
        if step < 1 and (1.0 + odds) * step <= (lead - odds) * (1.0 - step):
            return lead  # since exp(s) - 1 <= s / (1 - s)
        cdef double growth = expm1(step)  # of 1 + odds
        cdef double log_ratio = (shapes.a - 1.0) * log_one_plus(1.0 / (odds + odds / growth))
        if shapes.a != 1 and rng_uniform(&self.rng) >= exp(log_ratio - tangent * step):
            return -INFINITY
        if (1.0 + odds) * growth < 0.5 * LARGEST_ODDS:
            return odds + (1.0 + odds) * growth
        return from_log_odds(step - self.log_rest)

    cdef int integrate(
        self, const Py_ssize_t* arms, Py_ssize_t n, double* work, double* out
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef Shapes shapes
        for i in range(n):
            shapes = self.posterior(arms[i])
            work[i], work[n + i] = shapes.a, shapes.b
        return beta_win_chances(work, work + n, n, out)


cdef double beta_kernel(double a, double b, double odds) noexcept nogil:
    """x^a (1 - x)^b / B(a, b), written about the mean so that huge shapes do not cancel."""
    cdef double n = a + b, lead = (b * odds - a) / (1.0 + odds)  # n x - a
    cdef double log_wins = (
        log_one_plus(lead / a) if lead > -0.5 * a else log(n * odds / (a + a * odds))
    )
    cdef double log_losses = log_one_plus(-lead / b) if lead < 0.5 * b else log(n / (b + b * odds))
    return sqrt(a * b / (2.0 * M_PI * n)) * exp(
        a * log_wins + b * log_losses + stirling_error(n) - stirling_error(a) - stirling_error(b)
    )
