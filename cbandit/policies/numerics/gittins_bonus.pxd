# How far above its posterior mean an arm's approximate Gittins index lies.

from libc.math cimport sqrt


# z^2 / 2, where z = h (pdf(z) - z (1 - cdf(z))) for the standard normal. At z standard deviations
# above the arm's mean, a rival's sure lead over one pull is just repaid by the chance that the arm
# proves better for h pulls more. h is taken to be from 1 to 2^64.
cdef double exploration_level(double h) noexcept nogil


cdef inline double upper_quantile(double mean, double budget) noexcept nogil:
    """The q above the mean with (q - mean)^2 = 2 budget x (1 - x), at x = (mean + 2 q) / 3.

    That is kl(mean, q) = budget to third order in q - mean, and it needs no iteration. Where few
    pulls have a high mean it is more hopeful than the divergence, and may be above 1.
    """
    cdef double square = 1.0 + budget * (8.0 / 9.0)
    cdef double linear = budget * (2.0 / 3.0) * (1.0 - 2.0 * mean)
    cdef double constant = 2.0 * budget * mean * (1.0 - mean)
    return mean + (linear + sqrt(linear * linear + constant * square)) / square
