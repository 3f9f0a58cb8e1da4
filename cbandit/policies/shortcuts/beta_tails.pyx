"""The tails of a Beta distribution. See beta_tails.pxd for the idea."""

from libc.math cimport INFINITY, M_PI, exp, expm1, log, log1p, sqrt

from cbandit.core.native.stirling cimport stirling_error
from cbandit.core.random.rng cimport rng_uniform
from cbandit.core.random.samplers cimport exponential
from cbandit.policies.bases.sampling cimport from_log_odds
from cbandit.policies.numerics.divergence cimport log_one_plus


cdef inline double beta_kernel(double a, double b, double odds) noexcept nogil:
    """x^a (1 - x)^b / B(a, b), written about the mean so that huge shapes do not cancel."""
    cdef double n = a + b, lead = (b * odds - a) / (1.0 + odds)  # n x - a
    cdef double log_wins = (
        log_one_plus(lead / a) if lead > -0.5 * a else log(n * odds / (a + a * odds))
    )
    cdef double log_losses = log_one_plus(-lead / b) if lead < 0.5 * b else log(n / (b + b * odds))
    return sqrt(a * b / (2.0 * M_PI * n)) * exp(
        a * log_wins + b * log_losses + stirling_error(n) - stirling_error(a) - stirling_error(b)
    )


cdef double tangent_mass(Shapes shapes, double odds) noexcept nogil:
    return beta_kernel(shapes.a, shapes.b, odds) * ((1.0 + odds) / excess_of(shapes, odds))


cdef inline double quick_expm1(double x) noexcept nogil:
    """Steps are mostly small, and then Taylor's series to x^8 is as accurate."""
    cdef double x2 = x * x
    cdef double low = (1 / 2.0 + x * (1 / 6.0)) + x2 * (1 / 24.0 + x * (1 / 120.0))
    cdef double high = (1 / 720.0 + x * (1 / 5040.0)) + x2 * (1 / 40320.0)
    return x + x2 * (low + x2 * x2 * high) if x < 0.05 else expm1(x)


cdef inline bint rejects(
    double u, double a, double odds, double step, double growth
) noexcept nogil:
    """Whether 1 - u is above the density's share of its tangent, `step` past the threshold."""
    if a > 1 and 2.0 * u * odds * odds > (a - 1.0) * (1.0 + odds) * step * step:
        return False  # The log density bends most at the threshold, which bounds the share.
    cdef double log_ratio = (a - 1.0) * log_one_plus(1.0 / (odds + odds / growth))
    return 1.0 - u > exp(log_ratio - max(a - 1.0, 0.0) / odds * step)


cdef double draw_under_tangent(Rng* rng, Shapes shapes, double odds, double lead) noexcept nogil:
    cdef double step = exponential(rng) * (odds / excess_of(shapes, odds))
    if step < 1 and (1.0 + odds) * step <= (lead - odds) * (1.0 - step):
        return lead  # since exp(s) - 1 <= s / (1 - s)
    cdef double growth = quick_expm1(step)  # of 1 + odds
    if shapes.a != 1 and rejects(rng_uniform(rng), shapes.a, odds, step, growth):
        return -INFINITY
    if (1.0 + odds) * growth < 0.5 * 1e100:
        return odds + (1.0 + odds) * growth
    return from_log_odds(step + log1p(odds))
