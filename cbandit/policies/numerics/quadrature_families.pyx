"""The Beta and Student families as the integration engine sees them (see quadrature_sweep.pxd)."""

from libc.math cimport M_PI, NAN, exp, expm1, fabs, log, log1p, sqrt

from cbandit.core.native.stirling cimport stirling_error
from cbandit.core.native.vector cimport kernels
from cbandit.policies.numerics.quadrature_sweep cimport (
    NODES,
    Contender,
    Point,
    height_above,
    negligible_exponent,
)

# What one panel resolves: this many local standard deviations, and this much rise or fall in the
# log density on the way down. A fall is held tighter, since there the CDF needs relative accuracy.
# These and the limits below were set by trial, for errors about a tenth of those promised or less.
cdef enum:
    DEVIATIONS = 5
    RISE = 45
    FALL = 14


cdef inline double panel_width(double slope, double curvature, double limit) noexcept nogil:
    """Blend those bounds with a `limit` that keeps clear of singularities off the real axis."""
    cdef double rise = limit * min(slope, 0.0) / RISE, fall = limit * max(slope, 0.0) / FALL
    cdef double bend = limit * limit * curvature / (DEVIATIONS * DEVIATIONS)
    return limit / (sqrt(1 + rise * rise + bend) + fall)


cdef double tail_ratio(double a, double b, double x, double y) noexcept nogil:
    """I_x(a, b) / (x^a y^b / B(a, b)) below the mean, or NaN if it does not settle.

    The continued fraction of DiDonato and Morris (1992), in which huge shapes do not cancel.
    """
    cdef double slope = a * y - b * x
    if not slope > 0:
        return NAN
    cdef double value = a * (slope + 1) / (a + 1)
    cdef double upper = value, lower = 0, inverse, shared, numerator, denominator
    cdef int m
    for m in range(1, 100):  # Lentz's method
        inverse = 1 / (a + (2 * m - 1))
        shared = m * (b - m) * x * inverse
        numerator = (a + (m - 1)) * (a + b + (m - 1)) * shared * x * inverse
        denominator = m + shared + (a + m) * (slope + 1 + m * (1 + y)) / (a + (2 * m + 1))
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        value *= upper * lower
        if fabs(upper * lower - 1) < 1e-6:
            return 1 / value
    return NAN


# Beta(a, b), on the axis t = logit x. There the density x^a y^b / B(a, b) is smooth and
# log-concave for all shapes. Its log peaks at log(a / b), with slope a y - b x and curvature
# (a + b) x y.

cdef enum:
    KNEE = 0  # log(a + b + 2): beyond this |t| the log density is nearly straight
    LOG_SCALE = 1  # the constant term of the log density


cdef inline bint is_huge(double a, double b) noexcept nogil:
    """Whether a log x + b log y would cancel too many digits against log B(a, b)."""
    return min(a, b) > 1e5


cdef double beta_reach(double a, double b) noexcept nogil:
    """A distance d above the mode at which the mass left is negligible.

    By Chernoff's bound the mass is below exp(-D), with D = a (u - 1 - log u) + b (v - 1 - log v),
    where u and v are x and y over their means, and d = log(u / v).
    """
    cdef double needed = negligible_exponent()
    # Start where either term would do alone. `excess` is a (u - 1) = b (1 - v).
    cdef double log_v = -(sqrt(2 * needed / b) + needed / b)
    cdef double excess = -b * expm1(log_v), for_a = sqrt(2 * needed * a) + needed
    if for_a < excess:
        excess = for_a
        log_v = log1p(-excess / b)
    cdef double log_u = log1p(excess / a)
    # D is convex in d with slope `excess`, so a Newton step stays on the safe side.
    return log_u - log_v + (a * log_u + b * log_v + needed) / excess


cdef bint beta_is_below(const Contender* arm, const Point* floor) noexcept nogil:
    """Chernoff's exponent D is at least slope^2 / (2 b x) above the mode."""
    cdef double slope = beta_slope(arm, floor)
    return slope * fabs(slope) < -2 * negligible_exponent() * arm.parameters[1] * floor.x


cdef void beta_describe(Contender* arm) noexcept nogil:
    cdef double a = arm.parameters[0], b = arm.parameters[1]
    arm.centre = log(a / b)
    arm.reach = beta_reach(a, b)
    arm.constants[KNEE] = log(a + b + 2)


cdef double beta_depth(const Contender* arm) noexcept nogil:
    return beta_reach(arm.parameters[1], arm.parameters[0])


cdef void beta_prepare(Contender* arm) noexcept nogil:
    cdef double a = arm.parameters[0], b = arm.parameters[1]
    cdef double at_mode = (
        0.5 * log(a * b / (2 * M_PI * (a + b)))
        + stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    )
    if is_huge(a, b):
        arm.constants[LOG_SCALE] = at_mode
    else:  # -log B(a, b)
        arm.constants[LOG_SCALE] = (
            at_mode + min(a, b) * fabs(arm.centre) + (a + b) * log1p(min(a, b) / max(a, b))
        )


cdef void beta_locate(Point* point) noexcept nogil:
    cdef double t = point.high
    cdef double odds = exp(-fabs(t))
    cdef double larger = 1 / (1 + odds), log_larger = -log1p(odds)
    point.x, point.y = (larger, odds * larger) if t > 0 else (odds * larger, larger)
    point.log_x, point.log_y = log_larger + min(t, 0.0), log_larger - max(t, 0.0)


cdef inline double beta_slope(const Contender* arm, const Point* point) noexcept nogil:
    return arm.parameters[0] * point.y - arm.parameters[1] * point.x


cdef inline double beta_log_density(const Contender* arm, const Point* point) noexcept nogil:
    cdef double a = arm.parameters[0], b = arm.parameters[1], slope
    if is_huge(a, b):
        slope = beta_slope(arm, point)
        return arm.constants[LOG_SCALE] + (a * log1p(-slope / a) + b * log1p(slope / b))
    return arm.constants[LOG_SCALE] + (a * point.log_x + b * point.log_y)


cdef double beta_widest_panel(const Contender* arm, const Point* top) noexcept nogil:
    cdef double curvature = (arm.parameters[0] + arm.parameters[1]) * top.x * top.y
    cdef double past_knee = max(fabs(top.high) - arm.constants[KNEE], 0.0)
    if top.high <= 0:
        return panel_width(beta_slope(arm, top), curvature, 5 + 4 * past_knee)
    curvature += 2.5 * (top.x - top.y) * sqrt(curvature)  # it grows on the way down to t = 0
    return panel_width(beta_slope(arm, top), curvature, 3 + 0.75 * past_knee)


cdef void beta_log_densities(
    Contender** arms, Py_ssize_t n, const Point* top, double width, const double* depths,
    double* out,
) noexcept nogil:
    # At a distance d below the top, the log density has changed by -slope d - (a + b) bend, where
    # bend = log(1 + y expm1(d)) - y d for every arm. It is the same with x and -d for y and d,
    # and the smaller of x and y cancels less.
    cdef double[NODES] bend
    cdef double smaller = min(top.x, top.y), step = width if top.high > 0 else -width
    cdef double log_width = log(width), at_top, fall, total
    cdef Py_ssize_t i, k
    for k in range(NODES):
        bend[k] = step * depths[k]
    kernels().expm1(bend, NODES)
    for k in range(NODES):
        bend[k] *= smaller
    kernels().log1p(bend, NODES)
    for k in range(NODES):
        bend[k] -= smaller * step * depths[k]
    for i in range(n):
        at_top = beta_log_density(arms[i], top) + log_width
        fall = beta_slope(arms[i], top) * width
        total = arms[i].parameters[0] + arms[i].parameters[1]
        for k in range(NODES):
            out[i * NODES + k] = at_top - fall * depths[k] - total * bend[k]


cdef double beta_tail(const Contender* arm, const Point* point) noexcept nogil:
    cdef double ratio = tail_ratio(arm.parameters[0], arm.parameters[1], point.x, point.y)
    return exp(beta_log_density(arm, point)) * ratio


# Student's t. In w = (x - location) / unit, with unit = scale sqrt(dof), the density is
# (1 + w^2)^(-(dof + 1) / 2) / B(dof / 2, 1 / 2).

cdef enum:
    UNIT = 0


cdef bint student_is_below(const Contender* arm, const Point* floor) noexcept nogil:
    """The mass above w is below (1 + w^2)^(-dof / 2), and log(1 + w^2) >= 2 w^2 / (2 + w^2)."""
    cdef double z = height_above(floor, arm.parameters[0]) / arm.parameters[1]
    cdef double dof = arm.parameters[2], needed = negligible_exponent()
    return z > 0 and z * z * (dof - needed) > 2 * needed * dof


cdef double student_reach_for(const Contender* arm, double exponent) noexcept nogil:
    """The mass above w is below (1 + w^2)^(-dof / 2)."""
    return arm.constants[UNIT] * sqrt(expm1(2 * exponent / arm.parameters[2]))


cdef void student_describe(Contender* arm) noexcept nogil:
    arm.centre = arm.parameters[0]
    arm.constants[UNIT] = arm.parameters[1] * sqrt(arm.parameters[2])
    arm.reach = student_reach_for(arm, negligible_exponent())


cdef double student_depth(const Contender* arm) noexcept nogil:
    return arm.reach


cdef void student_prepare(Contender* arm) noexcept nogil:
    cdef double half = arm.parameters[2] / 2
    arm.constants[LOG_SCALE] = (
        stirling_error(half + 0.5) - stirling_error(half) + half * log1p(0.5 / half) - 0.5
        - log(sqrt(2 * M_PI) * arm.parameters[1])
    )


cdef void student_locate(Point* point) noexcept nogil:
    pass  # A point on this axis needs nothing but its position.


cdef inline double standardised(const Contender* arm, const Point* point) noexcept nogil:
    return height_above(point, arm.centre) / arm.constants[UNIT]


cdef double student_widest_panel(const Contender* arm, const Point* top) noexcept nogil:
    cdef double w = min(standardised(arm, top), 1e100)
    cdef double curvature = (arm.parameters[2] + 1) / (1 + w * w)  # This is an upper bound.
    cdef double limit = 1.2 + 0.78 * w if w > 0 else 1.5 - 4 * w
    return arm.constants[UNIT] * panel_width(-w * curvature, curvature, limit)


cdef void student_log_densities(
    Contender** arms, Py_ssize_t n, const Point* top, double width, const double* depths,
    double* out,
) noexcept nogil:
    cdef double log_width = log(width), at_top, span, w, at_centre, power
    cdef Py_ssize_t i, k
    for i in range(n):
        at_top, span = standardised(arms[i], top), width / arms[i].constants[UNIT]
        for k in range(NODES):
            w = at_top - span * depths[k]
            out[i * NODES + k] = w * w
    kernels().log1p(out, n * NODES)
    for i in range(n):
        at_centre = arms[i].constants[LOG_SCALE] + log_width
        power = (arms[i].parameters[2] + 1) / 2
        for k in range(NODES):
            out[i * NODES + k] = at_centre - power * out[i * NODES + k]


cdef double student_tail(const Contender* arm, const Point* point) noexcept nogil:
    """I_x(dof / 2, 1 / 2) / 2, at x = 1 / (1 + w^2)."""
    cdef double dof = arm.parameters[2], w = fabs(standardised(arm, point))
    cdef double x = 1 / (1 + w * w)
    cdef double density = exp(
        arm.constants[LOG_SCALE] + log(w * arm.constants[UNIT]) - (dof + 1) / 2 * log1p(w * w)
    )
    return density * tail_ratio(dof / 2, 0.5, x, w * w * x) / 2


BETA = Family(
    is_below=beta_is_below,
    describe=beta_describe,
    depth=beta_depth,
    prepare=beta_prepare,
    locate=beta_locate,
    widest_panel=beta_widest_panel,
    log_densities=beta_log_densities,
    tail=beta_tail,
    reach_for=NULL,
)
STUDENT = Family(
    is_below=student_is_below,
    describe=student_describe,
    depth=student_depth,
    prepare=student_prepare,
    locate=student_locate,
    widest_panel=student_widest_panel,
    log_densities=student_log_densities,
    tail=student_tail,
    reach_for=student_reach_for,
)
