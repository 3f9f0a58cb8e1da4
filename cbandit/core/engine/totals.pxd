from cbandit.core.engine.contract cimport Learner


cdef int learn_totals(
    Learner policy, object arms, object counts, object sums, object squares, object at,
    bint replace,
) except -1
