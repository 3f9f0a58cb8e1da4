# Passes over the statistics of many arms. Like the loops of vector.pxd they are compiled twice,
# run with AVX2 where the processor has it, and give the same bits either way.

from libc.math cimport fabs

from cbandit.core.state.stats cimport ArmStats


ctypedef struct Rows:  # of totals
    Py_ssize_t n
    const Py_ssize_t* arms  # perhaps in the caller's array: check each as it is read
    const double* count
    const double* total
    const double* squares  # or NULL


ctypedef struct Survey:  # of rows
    double count  # their sum; NaN if any row is impossible
    double lowest, highest  # of their means


cdef struct Bulk:
    void (*derive)(ArmStats* stats) noexcept nogil  # recompute the fields that are not saved
    void (*pool)(ArmStats* stats) noexcept nogil  # recompute the sums over arms
    void (*multiply)(ArmStats* stats, double factor) noexcept nogil  # the weight of every reward
    void (*report_means)(const ArmStats* stats, double* out) noexcept nogil

    # The first arm, if the others follow it one by one and all exist; otherwise -1.
    Py_ssize_t (*start_of_run)(const ArmStats* stats, const Rows* rows) noexcept nogil
    Survey (*survey)(const ArmStats* stats, const Rows* rows) noexcept nogil
    # Add the rows to their arms' columns, or put them in their place. `first` is as above.
    void (*write)(ArmStats* stats, const Rows* rows, Py_ssize_t first, bint replace) noexcept nogil


cdef const Bulk* bulk() noexcept nogil
cdef bint stats_age(ArmStats* stats, double growth) noexcept nogil
cdef bint next_reward_rescales(const ArmStats* stats) noexcept nogil


# What a row must meet. A relative 1e-6 is allowed, since databases often sum in single precision.

cdef inline bint count_is_possible(double count) noexcept nogil:
    return (count == 0) | ((1e-15 <= count) & (count <= 1e15))


cdef inline bint sum_is_possible(const ArmStats* stats, double count, double total) noexcept nogil:
    cdef double slack = 1e-6 * max(fabs(stats.low), fabs(stats.high))
    return (count * (stats.low - slack) <= total) & (total <= count * (stats.high + slack))


cdef inline double spread_of(double count, double total, double squares) noexcept nogil:
    return squares - total * (total / count) if count > 0 else squares


cdef inline bint squares_are_possible(double count, double total, double squares) noexcept nogil:
    return (spread_of(count, total, squares) >= -1e-6 * squares) & (squares <= count * 1e200)
