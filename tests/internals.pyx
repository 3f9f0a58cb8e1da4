"""Python faces for private C functions, so that they can be tested by themselves."""

from libc.math cimport exp
from libc.stdint cimport int64_t

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.random.rng cimport Rng, Xoshiro256
from cbandit.core.random.samplers cimport (
    beta,
    binomial,
    exponential,
    log_gamma_variate,
    normal,
    student,
)
from cbandit.policies.numerics.quadrature cimport beta_win_chances, student_win_chances

import numpy as np

FAMILIES = "normal", "gamma", "beta", "student", "exponential", "binomial"


def sample(Xoshiro256 generator, str family, Py_ssize_t size, double a=1.0, double b=1.0):
    """`size` variates of the named family, whose parameters are a and b."""
    cdef int kind = FAMILIES.index(family)
    cdef Rng* rng = generator.rng
    array = np.empty(size)
    cdef double* out = <double*>data_of(array)
    for i in range(size):
        if kind == 0:
            out[i] = normal(rng)
        elif kind == 1:
            out[i] = exp(log_gamma_variate(rng, a))
        elif kind == 2:
            out[i] = beta(rng, a, b)
        elif kind == 3:
            out[i] = student(rng, a)
        elif kind == 4:
            out[i] = exponential(rng)
        else:
            out[i] = <double>binomial(rng, <int64_t>a, b)
    return array


def chances(*columns):
    """Each arm's chance of the largest draw from Beta(a, b), or location + scale * t(dof)."""
    table = np.array([*columns, columns[0]], dtype=np.float64)  # The last row takes the result.
    cdef Py_ssize_t n = table.shape[1]
    cdef bint is_beta = len(columns) == 2
    cdef double* rows = <double*>data_of(table)
    with nogil:
        if is_beta:
            beta_win_chances(rows, rows + n, n, rows + 2 * n)
        else:
            student_win_chances(rows, rows + n, rows + 2 * n, n, rows + 3 * n)
    return table[len(columns)]
