# Long loops look for Ctrl-C a few times a second, however much or little one step costs.

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic

from cbandit.core.native.intrinsics cimport unlikely


ctypedef struct Pacer:
    Py_ssize_t stride  # Steps between looks at the clock: few enough that each may scan every arm.
    Py_ssize_t steps
    double due  # When signals are next handled; 0 before the first look.


cdef inline Pacer start_pacer(Py_ssize_t n_arms) noexcept nogil:
    return Pacer(1 + (1 << 18) // <size_t>n_arms, 0, 0.0)


cdef inline bint signals_are_due(Pacer* pacer) noexcept nogil:
    """Call after each stride. Handling signals takes the GIL, which may mean a wait."""
    cdef double now = monotonic()
    cdef bint is_due = 0 < pacer.due <= now
    if is_due or pacer.due == 0:
        pacer.due = now + 0.2
    return is_due


cdef inline int pace(Pacer* pacer) except -1 nogil:
    """Call at each step. It raises whatever a signal's handler raises."""
    pacer.steps += 1
    if unlikely(pacer.steps == pacer.stride):
        pacer.steps = 0
        if signals_are_due(pacer):
            with gil:
                PyErr_CheckSignals()
    return 0
