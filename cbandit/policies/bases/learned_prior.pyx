"""Empirical Bayes: a prior for each arm's mean, from the means of all the arms.

The fit is part of a policy's definition, and of its saved state. It is made again when the rewards
have grown by a tenth, so in between only the played arm's index moves.
"""

from libc.math cimport INFINITY, floor

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.state.decay cimport successes_of, unscaled
from cbandit.core.state.schema cimport LOCAL, NON_NEGATIVE, Schema
from cbandit.core.state.stats cimport ArmStats

cdef enum:
    ITERATIONS = 4

cdef double LEAST_PULLS = 0.001, LEAST_DISPERSION = 0.05, MOST_DEVIATIONS = 3.5


cdef class LearnedPriorPolicy(IndexPolicy):
    cdef int declare(self, Schema schema) except -1:
        schema.scalar(&self.prior_mean, "prior_mean", LOCAL | NON_NEGATIVE, 0.5)
        schema.scalar(&self.prior_pulls, "prior_pulls", LOCAL | NON_NEGATIVE, LEAST_PULLS)
        schema.scalar(&self.dispersion, "dispersion", LOCAL | NON_NEGATIVE, 1.0)
        schema.scalar(&self.fitted_pulls, "fitted_pulls", LOCAL | NON_NEGATIVE)
        schema.scalar(&self.fitted_arms, "fitted_arms", LOCAL | NON_NEGATIVE)
        schema.scalar(&self.next_fit, "next_fit", LOCAL)
        return schema.spread(&self.stats.spread, "spread", &self.stats.count, &self.stats.total)

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        LearnedPriorPolicy.absorb(self, False)
        return 0

    cdef double unheeded_rewards(self) noexcept nogil:
        return max(floor(self.next_fit - self.stats.rounds - 1.0), 0.0)

    cdef void absorb(self, bint replaced) noexcept nogil:
        if replaced or self.stats.rounds >= self.next_fit:
            self.fit()
            invalidate(self)

    cdef void fit(self) noexcept nogil:
        """The prior may weigh only so much as the arms besides the most pulled one have shown on
        average, or it could rule out an arm that was never tried. Many arms show more of it."""
        cdef double n_arms = self.stats.n_arms, pulls = unscaled(&self.stats, self.stats.weight)
        cdef double most = 0.0, share = 0.5 + 1.5 * n_arms / (n_arms + 50.0)
        cdef Py_ssize_t arm
        for arm in range(self.stats.n_arms):
            most = max(most, self.stats.count[arm])
        cdef double cap = max(share * (pulls - unscaled(&self.stats, most)) / n_arms, LEAST_PULLS)
        self.dispersion, self.prior_pulls = dispersion_of(&self.stats), cap
        for _ in range(ITERATIONS):
            improve_prior(self)
            self.prior_pulls = min(max(self.prior_pulls, LEAST_PULLS), cap)
        widen_prior(self)
        self.fitted_pulls, self.fitted_arms = pulls, n_arms
        # A fit reads every arm, so it also waits for K / 4 rewards, or until they have doubled.
        self.next_fit = self.stats.rounds + max(0.1 * pulls, min(pulls, 0.25 * n_arms))

    cdef double mean_by_successes(self, const double* column) noexcept nogil:
        """An arm weighs its posterior mean, times the part of that which is its own."""
        cdef double pulls, weight, weights = 0.0, total = 0.0, k = self.prior_pulls
        cdef Py_ssize_t arm
        for arm in range(self.stats.n_arms):
            pulls = unscaled(&self.stats, self.stats.count[arm])
            weight = successes_of(&self.stats, arm) + k * self.prior_mean
            weight *= pulls / ((pulls + k) * (pulls + k))
            weights += weight
            total += weight * column[arm]
        return total / weights if total > 0 else 1.0

    cdef double index_given(
        self, Py_ssize_t arm, double pulls, double successes, double pending, double common_term
    ) noexcept nogil:
        return 0.0

    cdef double index(self, Py_ssize_t arm, double common_term) noexcept nogil:
        cdef const ArmStats* stats = &self.stats
        return self.index_given(
            arm, unscaled(stats, stats.count[arm]), successes_of(stats, arm),
            unscaled(stats, stats.awaited[arm]), common_term,
        )


cdef double dispersion_of(const ArmStats* stats) noexcept nogil:
    """The squared deviations within arms, over those that clicks would have: 1 for clicks."""
    cdef double pulls, successes, seen = 2.0, of_clicks = 2.0
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        pulls = unscaled(stats, stats.count[arm])
        if pulls > 1:
            successes = successes_of(stats, arm)
            seen += unscaled(stats, stats.spread[arm]) * stats.per_unit * stats.per_unit
            of_clicks += successes * (1.0 - successes / pulls)
    return min(max(seen / of_clicks, LEAST_DISPERSION), 1.0)


cdef void improve_prior(LearnedPriorPolicy self) noexcept nogil:
    """One step of the method of moments.

    An arm with n pulls and mean m has the weight w = n / (n + k), for a prior of k pulls. The
    variance between the arms is the w^2-weighted mean of (m - m0)^2, less the part that is noise.
    Two imagined arms keep it wide while there are few real ones.
    """
    cdef const ArmStats* stats = &self.stats
    cdef double k = self.prior_pulls, per_pull, w, wm
    cdef double sum_w = 0.0, sum_wm = 0.0, sum_ww = 0.0, sum_wwm = 0.0, sum_wwmm = 0.0
    cdef double sum_ww_per_n = 0.0
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms):
        if stats.count[arm] == 0:
            continue
        per_pull = 1.0 / (unscaled(stats, stats.count[arm]) + k)
        w, wm = unscaled(stats, stats.count[arm]) * per_pull, successes_of(stats, arm) * per_pull
        sum_w += w
        sum_wm += wm
        sum_ww += w * w
        sum_wwm += w * wm
        sum_wwmm += wm * wm
        sum_ww_per_n += w * per_pull
    cdef double mean = (0.5 + k * sum_wm) / (1.0 + k * sum_w), variance = mean * (1.0 - mean)
    cdef double noise = self.dispersion * variance, rarer = min(mean, 1.0 - mean)
    cdef double imagined = variance * rarer / (1.0 + rarer)  # That of a Beta with a shape of 1.
    cdef double observed = sum_wwmm - 2.0 * mean * sum_wwm + mean * mean * sum_ww
    cdef double between = (2.0 * imagined + observed - noise * sum_ww_per_n) / (2.0 + sum_ww)
    self.prior_mean = mean
    self.prior_pulls = noise / between - 1.0 if between > 0 else INFINITY


cdef void widen_prior(LearnedPriorPolicy self) noexcept nogil:
    """Keep the best arm within MOST_DEVIATIONS of the prior's mean. Moments hardly notice one good
    arm among many alike, so they would rule out a second."""
    cdef double k = self.prior_pulls, mean = self.prior_mean, pulls, lead = 0.0
    cdef Py_ssize_t arm
    for arm in range(self.stats.n_arms):
        pulls = unscaled(&self.stats, self.stats.count[arm])
        lead = max(lead, (successes_of(&self.stats, arm) - pulls * mean) / (pulls + k))
    cdef double x = mean + lead * (2.0 / 3.0)  # The index takes its variance here.
    cdef double reach = MOST_DEVIATIONS * MOST_DEVIATIONS * self.dispersion * x * (1.0 - x)
    if k * lead * lead > reach:
        self.prior_pulls = max(reach / (lead * lead), LEAST_PULLS)
