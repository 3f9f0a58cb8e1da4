"""Integrate f_i times the product of the other F_j, for all i at once.

The sweep runs down the axis panel by panel. With P the product of all the CDFs, arm i gains the
integral of P f_i / F_i. Each F_i comes from integrating the polynomial through f_i at the same
Gauss-Legendre nodes: this is Gauss collocation, whose order is twice the number of nodes.

An arm joins when the sweep comes within its reach, and the sweep ends when P is negligible. As P
halves with each median passed, the number of panels hardly depends on the number of arms.
"""

from libc.math cimport INFINITY, M_PI, cos, exp, fabs, log

from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.native.vector cimport kernels

cdef enum:
    BLOCK = 32  # arms evaluated together, few enough to stay in the first-level cache
    MAX_PANELS = 20000  # a backstop, far above what any valid input needs

# The gains in a panel must add up to the fall in P, this closely in absolute and relative terms.
cdef double ABSOLUTE_TOLERANCE = 2e-8
cdef double RELATIVE_TOLERANCE = 1e-6
# Subtracting mass from 1 leaves a CDF below this with too few digits.
cdef double SMALL_CDF = 1e-4
# The most mass that all arms together may have above the start of the sweep. The error is below
# half of this in relative terms, and half its square in absolute terms.
cdef double SKIPPED_MASS = 1e-4

# The rule on a panel of width 1. PARTIAL_WEIGHTS[j, k] weighs node j in the integral from the
# lower edge up to node k.
cdef double[NODES] DEPTHS
cdef double[NODES] WEIGHTS
cdef double[NODES * NODES] PARTIAL_WEIGHTS

cdef struct Sweep:
    const Family* family
    Contender** arms  # those that have joined come first
    Py_ssize_t n, joined
    Point top, bottom  # the current panel
    double width
    double* ratios  # a row for each arm that has joined: width * f / F at the nodes
    double[NODES] product  # P at the nodes, times their weights
    double top_product, bottom_product  # P at the edges


cdef void legendre(double x, double* values) noexcept nogil:
    """The Legendre polynomials of degree 0 to NODES at x."""
    cdef int m
    values[0], values[1] = 1, x
    for m in range(1, NODES):
        values[m + 1] = ((2 * m + 1) * x * values[m] - m * values[m - 1]) / (m + 1)


cdef void build_rule() noexcept nogil:
    cdef double[NODES][NODES + 1] p
    cdef double x, slope = 0, total
    cdef int j, k, m
    for k in range(NODES):
        x = cos(M_PI * (k + 0.75) / (NODES + 0.5))
        for _ in range(6):  # Newton's method
            legendre(x, p[k])
            slope = NODES * (p[k][NODES - 1] - x * p[k][NODES]) / (1 - x * x)
            x -= p[k][NODES] / slope
        DEPTHS[k] = (1 - x) / 2
        WEIGHTS[k] = 1 / ((1 - x * x) * slope * slope)
    # Expand in Legendre polynomials, where P_m integrates to (P_(m+1) - P_(m-1)) / (2m + 1).
    for j in range(NODES):
        for k in range(NODES):
            total = 1 + p[k][1]
            for m in range(1, NODES):
                total += p[j][m] * (p[k][m + 1] - p[k][m - 1])
            PARTIAL_WEIGHTS[j * NODES + k] = WEIGHTS[j] * total / 2


build_rule()


cdef inline double rounding_error(double a, double b) noexcept nogil:
    """What the sum a + b loses, exactly (Knuth's two-sum)."""
    cdef double total = a + b
    cdef double b_part = total - a
    return (a - (total - b_part)) + (b - b_part)


cdef Point point_at(const Family* family, double base, double offset) noexcept nogil:
    cdef Point point = Point(base + offset, rounding_error(base, offset), 0, 0, 0, 0)
    family.locate(&point)
    return point


cdef inline double gap_to(const Contender* arm, const Point* point) noexcept nogil:
    """How far `point` is above the arm's reach, understated so that rounding cannot overshoot."""
    return height_above(point, arm.centre) * (1 - 1e-12) - arm.reach


cdef inline double dot(const double* a, const double* b) noexcept nogil:
    cdef double[4] lanes
    cdef int k
    for k in range(4):
        lanes[k] = (
            (a[k] * b[k] + a[k + 4] * b[k + 4]) + (a[k + 8] * b[k + 8] + a[k + 12] * b[k + 12])
        )
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline void multiply_by_power(
    double* product, double* factors, int n, Py_ssize_t power
) noexcept nogil:
    """product *= factors^power, by repeated squaring, which overwrites the factors."""
    cdef int k
    while True:
        if power & 1:
            for k in range(n):
                product[k] *= factors[k]
        power >>= 1
        if power == 0:
            return
        for k in range(n):
            factors[k] *= factors[k]


cdef Contender* admit(Sweep* sweep, Py_ssize_t i) noexcept nogil:
    """Move the i-th arm among those that have joined."""
    cdef Contender* arm = sweep.arms[i]
    sweep.family.prepare(arm)
    arm.cdf = 1
    sweep.arms[i] = sweep.arms[sweep.joined]
    sweep.arms[sweep.joined] = arm
    sweep.joined += 1
    return arm


cdef void start(Sweep* sweep) noexcept nogil:
    """Start above every arm's reach or, where tails are heavy, above all but SKIPPED_MASS."""
    cdef const Family* family = sweep.family
    cdef Contender* arm
    cdef double copies = 0, exponent, reach
    cdef Py_ssize_t i
    for i in range(sweep.n):
        copies += sweep.arms[i].copies
    exponent = log(copies / SKIPPED_MASS)
    for i in range(sweep.n):
        arm = sweep.arms[i]
        reach = family.reach_for(arm, exponent) if family.reach_for else arm.reach
        if i == 0 or height_above(&sweep.top, arm.centre) < reach:
            sweep.top = point_at(family, arm.centre, reach)
    if family.reach_for == NULL:
        return
    for i in range(sweep.n):
        if gap_to(sweep.arms[i], &sweep.top) < 0:
            arm = admit(sweep, i)
            arm.chance = family.tail(arm, &sweep.top)  # a draw this high all but surely wins
            arm.cdf -= arm.chance


cdef void plan_panel(Sweep* sweep) noexcept nogil:
    """Choose a width that suits every arm, and admit the arms it reaches."""
    cdef Contender* arm
    cdef double width = INFINITY, gap
    cdef Py_ssize_t i
    for i in range(sweep.n):
        arm = sweep.arms[i]
        gap = gap_to(arm, &sweep.top)
        if gap < width:
            width = min(width, max(gap, sweep.family.widest_panel(arm, &sweep.top)))
    for i in range(sweep.joined, sweep.n):
        if gap_to(sweep.arms[i], &sweep.top) < width:
            admit(sweep, i)
    sweep.width = width


cdef inline void include_arm(
    Sweep* sweep, Contender* arm, double* row, const double* partial_masses
) noexcept nogil:
    """Multiply P by the arm's CDF, and turn its row of densities into ratios."""
    cdef double[NODES] cdf
    cdef double[2] edges
    cdef double mass = dot(row, WEIGHTS)
    cdef double lowest = arm.cdf - mass, tail
    cdef int k
    if lowest < SMALL_CDF:
        tail = sweep.family.tail(arm, &sweep.bottom)
        lowest = max(tail if tail >= 0 else lowest, 1e-100)
    arm.next_cdf = lowest
    for k in range(NODES):
        cdf[k] = lowest + max(partial_masses[k], 0.0)
        row[k] /= cdf[k]
    multiply_by_power(sweep.product, cdf, NODES, arm.copies)
    edges[0], edges[1] = lowest + mass, lowest
    multiply_by_power(&sweep.top_product, edges, 1, arm.copies)
    multiply_by_power(&sweep.bottom_product, edges + 1, 1, arm.copies)


cdef double try_panel(Sweep* sweep) noexcept nogil:
    """Evaluate the current panel, and return its error as a multiple of the tolerance."""
    cdef double[BLOCK * NODES] partial_masses
    cdef double[NODES] total_ratio
    cdef double* rows
    cdef double copies
    cdef Py_ssize_t first = 0, count, i, k

    sweep.bottom = point_at(
        sweep.family,
        sweep.top.high - sweep.width,
        sweep.top.low + rounding_error(sweep.top.high, -sweep.width),
    )
    sweep.top_product = sweep.bottom_product = 1
    for k in range(NODES):
        sweep.product[k] = WEIGHTS[k]
        total_ratio[k] = 0
    while first < sweep.joined:
        count = min(sweep.joined - first, <Py_ssize_t>BLOCK)
        rows = sweep.ratios + first * NODES
        sweep.family.log_densities(sweep.arms + first, count, &sweep.top, sweep.width, DEPTHS, rows)
        kernels().exp(rows, count * NODES)
        kernels().multiply_rows(rows, count, PARTIAL_WEIGHTS, partial_masses)
        for i in range(count):
            include_arm(sweep, sweep.arms[first + i], rows + i * NODES, partial_masses + i * NODES)
            copies = sweep.arms[first + i].copies
            for k in range(NODES):
                total_ratio[k] += copies * rows[i * NODES + k]
        first += count

    cdef double error = dot(total_ratio, sweep.product) - (sweep.top_product - sweep.bottom_product)
    return fabs(error) / min(ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE * sweep.top_product + 1e-18)


cdef void accept_panel(Sweep* sweep) noexcept nogil:
    cdef Contender* arm
    cdef Py_ssize_t i
    for i in range(sweep.joined):
        arm = sweep.arms[i]
        arm.chance += dot(sweep.ratios + i * NODES, sweep.product)
        arm.cdf = arm.next_cdf
    sweep.top = sweep.bottom


cdef bint run(Sweep* sweep) noexcept nogil:
    """Sweep until P is negligible. Returns whether that point was reached."""
    cdef double negligible = exp(-negligible_exponent())
    plan_panel(sweep)
    for _ in range(MAX_PANELS):
        if not try_panel(sweep) <= 1:
            sweep.width *= 0.6
            continue
        accept_panel(sweep)
        if sweep.bottom_product < negligible:
            return True
        plan_panel(sweep)
    return False


cdef int integrate(const Family* family, Contender* contenders, Py_ssize_t n) except -1 nogil:
    cdef Sweep sweep
    cdef Py_ssize_t i
    sweep.family, sweep.n, sweep.joined, sweep.ratios = family, n, 0, NULL
    resize_block(&sweep.ratios, n * (NODES * sizeof(double) + sizeof(Contender*)))
    sweep.arms = <Contender**>(sweep.ratios + n * NODES)
    for i in range(n):
        sweep.arms[i] = contenders + i
        contenders[i].chance = 0
    start(&sweep)
    cdef bint finished = run(&sweep)
    free_block(sweep.ratios)
    if not finished:
        raise ArithmeticError("the chances of winning did not converge")
    return 0
