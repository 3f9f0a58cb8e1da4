# cython: cdivision=True
# The tails of a Beta distribution, for thinning. Values are odds x / (1 - x).
#
# s = -ln(1 - x) has density x^(a-1) (1 - x)^b / B(a, b), which beyond a point past the mode lies
# under an exponential: the tangent to its logarithm.

from cbandit.core.random.rng cimport Rng
from cbandit.policies.bases.sampling cimport Shapes


cdef double tangent_mass(Shapes shapes, double odds) noexcept nogil
# With probability (the tail's mass) / tangent_mass, a draw from the tail; otherwise -inf. A value
# that would not exceed `lead` may be given as `lead`.
cdef double draw_under_tangent(Rng* rng, Shapes shapes, double odds, double lead) noexcept nogil


cdef inline double excess_of(Shapes shapes, double odds) noexcept nogil:
    """b odds - (a - 1), which is the odds times the rate at which the tangent falls in s."""
    return shapes.b * odds - max(shapes.a - 1.0, 0.0)


cdef inline bint is_past_mode(Shapes shapes, double odds) noexcept nogil:
    """Whether the odds are far enough above the mode for the tangent to give a useful bound."""
    cdef double excess = excess_of(shapes, odds)
    return (
        excess > 0 and excess * excess > 0.5 * (shapes.a - 1.0) * (1.0 + odds)
        and 1e-100 < odds < 1e100
    )


cdef inline double lower_tail_bound(double mean, double n, double x) noexcept nogil:
    """At least the mass of the mirrored tangent below x, for shapes of 1 or more that sum to n;
    or 1, if x is not well below the mean. It takes no logarithm.

    Let z^2 = n (mean - x)^2 / V, with V the largest q (1 - q) for q between the two. As n kl is
    at least z^2 / 2, Stirling's formula bounds that mass by exp(-z^2 / 2) / sqrt(2 pi z^2).
    """
    cdef double middle = min(max(0.5, x), mean), variance = middle * (1.0 - middle)
    cdef double distance = n * (mean - x) * (mean - x)
    if not (0 < x < mean and distance > 4.0 * variance):
        return 1.0
    cdef double root = variance / (variance + distance * (1.0 / 32.0))  # >= exp(-z^2 / 32)
    for _ in range(4):
        root *= root
    return 0.2 * root
