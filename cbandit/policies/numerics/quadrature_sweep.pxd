# The integration engine, and what it needs to know about a family of distributions.

from cbandit.core.native.vector cimport ROW

cdef enum:
    NODES = ROW  # Gauss-Legendre nodes in a panel

# A place on the axis. `low` holds what `high` rounds away, so a distribution may be far narrower
# than the spacing of doubles at its centre.
cdef struct Point:
    double high, low
    double x, y, log_x, log_y  # for Beta: x = logistic(high) and y = 1 - x

# A distribution, shared by `copies` arms.
cdef struct Contender:
    double[3] parameters
    double centre
    double reach  # the mass above centre + reach is negligible
    double[2] constants  # the family's own
    Py_ssize_t copies
    double cdf, next_cdf  # at the upper and lower edges of the current panel
    double chance  # that one given copy wins

cdef struct Family:
    # Whether a quick test of the parameters shows that the mass above `floor` is negligible.
    bint (*is_below)(const Contender* arm, const Point* floor) noexcept nogil
    # Set the centre, the reach and what `widest_panel` needs.
    void (*describe)(Contender* arm) noexcept nogil
    # How far below the centre the mass becomes negligible.
    double (*depth)(const Contender* arm) noexcept nogil
    # Work out what only `log_densities` and `tail` need.
    void (*prepare)(Contender* arm) noexcept nogil
    # Fill in the family's fields of a point.
    void (*locate)(Point* point) noexcept nogil
    # The widest panel below `top` on which the nodes resolve the density.
    double (*widest_panel)(const Contender* arm, const Point* top) noexcept nogil
    # A row of NODES for each arm: log(width * density) at top - width * depths[k].
    void (*log_densities)(
        Contender** arms, Py_ssize_t n, const Point* top, double width, const double* depths,
        double* out,
    ) noexcept nogil
    # The mass beyond a point far down the lower tail, to a small relative error; else NaN.
    double (*tail)(const Contender* arm, const Point* point) noexcept nogil
    # How far above the centre the mass left is below exp(-exponent). NULL unless tails are heavy
    # enough to be worth skipping, in which case `tail` must serve the upper tail too.
    double (*reach_for)(const Contender* arm, double exponent) noexcept nogil


cdef inline double negligible_exponent() noexcept nogil:
    """Mass below exp(-this), about 2e-16, is left out."""
    return 36


cdef inline double height_above(const Point* point, double centre) noexcept nogil:
    return (point.high - centre) + point.low


cdef Point point_at(const Family* family, double base, double offset) noexcept nogil

# Set the chance of each of n >= 1 described contenders.
cdef int integrate(const Family* family, Contender* contenders, Py_ssize_t n) except -1 nogil
