"""Confidence sequences for the mean of rewards in [0, 1], from their count n and sum s alone.

The evidence against a mean mu is the likelihood ratio (q/mu)^s ((1-q)/(1-mu))^(n-s), averaged
over q ~ Beta(c/(1-mu), c/mu). At the true mean it is a supermartingale, for clicks and (by
convexity) for any bounded reward, so the chance that it ever reaches 1/alpha is at most alpha.
The mixture is centred on mu and scales with it: a rate of 0.001 is bounded as tightly, click for
click, as a rate of 0.1.
"""

from libc.math cimport INFINITY, log1p

from cbandit.core.native.stirling cimport stirling_error

# c above. Larger values tighten long tests and loosen short ones.
cdef double CONCENTRATION = 4.0

# Rounding in the log evidence grows with n. Treating more rewards as this many only widens a bound.
cdef double LARGEST_COUNT = 1e12

cdef enum:
    BISECTIONS = 64
    GRID = 16
    ZOOMS = 12


cdef inline double log_rising(double n, double x) noexcept nogil:
    """n + ln of (1 + 0x)(1 + 1x)...(1 + (n-1)x), for real n. Unlike lgamma, stable as x -> 0."""
    if x < 1e-300:
        return n
    return (1 / x + n - 0.5) * log1p(n * x) + stirling_error(1 / x + n) - stirling_error(1 / x)


cdef double log_evidence(double count, double mean, double mu) noexcept nogil:
    """ln of the evidence that `count` rewards averaging `mean` give against a true mean of mu."""
    count = min(count, LARGEST_COUNT)
    return (
        log_rising(count * mean, (1 - mu) / CONCENTRATION)
        + log_rising(count * (1 - mean), mu / CONCENTRATION)
        - log_rising(count, mu * (1 - mu) / CONCENTRATION)
    )


def bound(double count, double mean, double threshold, double edge):
    """The mean nearest `edge` (0 or 1) against which the log evidence is within `threshold`."""
    cdef double inside = mean, middle
    for _ in range(BISECTIONS):
        middle = (inside + edge) / 2
        if log_evidence(count, mean, middle) < threshold:
            inside = middle
        else:
            edge = middle
    return edge


def log_evidence_of_lead(
    double count, double mean, double rival_count, double rival_mean, double margin,
    double ratio=1.0,
):
    """The least joint log evidence against "the rival's mu is at least ratio * mu + margin".

    Each reward belongs to one arm, so the product of two arms' evidence is a supermartingale
    too. If the sample means are below that line, its minimum lies on it. It need not be convex
    there, so the search zooms in on the best point of a grid.
    """
    cdef double low = max(-margin / ratio, 0.0), high = min((1 - margin) / ratio, 1.0)
    cdef double least = INFINITY, best = 0, step, mu, evidence
    cdef int point
    if high < 0:
        return INFINITY
    for _ in range(ZOOMS):
        step = (high - low) / GRID
        for point in range(GRID + 1):
            mu = low + point * step
            evidence = log_evidence(count, mean, mu) + log_evidence(
                rival_count, rival_mean, min(max(ratio * mu + margin, 0.0), 1.0)
            )
            if evidence < least:
                least, best = evidence, mu
        low, high = max(low, best - step), min(high, best + step)
    return least
