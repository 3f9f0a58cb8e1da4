"""Writing and reading the sums over pairs of arms. See pairs.pxd for the idea."""

from libc.stdint cimport int64_t, uint64_t

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.labels cimport make_labels
from cbandit.core.random.keys cimport hash_label
from cbandit.core.random.splitmix cimport splitmix64

import numpy as np


cdef int find_seeds(Labels labels, double* seeds) except -1:
    cdef Py_ssize_t arm
    if labels.n <= FEW_ARMS:
        for arm in range(labels.n):
            try:
                seeds[arm] = <int64_t>(hash_label(labels, arm) >> 11)
            except ValueError:  # The label has no UTF-8, as with a lone surrogate.
                seeds[arm] = 0.0
    return 0


cdef inline void write_signature(double seed, double* out) noexcept nogil:
    """After the 1 come signed bytes, over 128. Each word gives eight."""
    cdef uint64_t word = <uint64_t><int64_t>seed
    cdef int half, byte
    for half in range(FEW_ARMS // 8):
        word = splitmix64(word)
        for byte in range(8):
            out[8 * half + byte] = <signed char>(word >> 8 * byte) / 128.0
    out[0] = 1.0


cdef void add_pairs(
    double* cells, const double* seeds, const double* pulls, const double* centred,
    Py_ssize_t n_arms, double sign,
) noexcept nogil:
    cdef double[FEW_ARMS] signature, shown
    cdef double* vector = cells + PAIR_CELLS - FEW_ARMS
    cdef double factor
    cdef Py_ssize_t arm, i, j
    for i in range(FEW_ARMS):
        shown[i] = 0.0
    for arm in range(n_arms):
        write_signature(seeds[arm], signature)
        for i in range(FEW_ARMS):
            shown[i] += pulls[arm] * signature[i]
            vector[i] += sign * centred[arm] * signature[i]
    for i in range(FEW_ARMS if shown[0] > 0 else 0):
        factor = sign * shown[i] / shown[0]
        for j in range(i + 1):
            cells[j] += factor * shown[j]
        cells += i + 1


def read_pairs(cells, list labels):
    """The table of pairs and the centred sums, or None if the labels are too many. They are right
    only if these are all the arms that there have been."""
    if len(labels) > FEW_ARMS or np.shape(cells) != (PAIR_CELLS,):
        return None
    cdef double[FEW_ARMS] seeds
    cdef Py_ssize_t arm
    find_seeds(make_labels(labels), seeds)
    signatures = np.empty((len(labels), FEW_ARMS))
    for arm in range(len(labels)):
        write_signature(seeds[arm], <double*>data_of(signatures) + arm * FEW_ARMS)
    matrix, inverse = np.empty((FEW_ARMS, FEW_ARMS)), np.linalg.pinv(signatures)
    rows, columns = np.tril_indices(FEW_ARMS)
    matrix[rows, columns] = matrix[columns, rows] = cells[:len(rows)]
    return inverse.T @ matrix @ inverse, cells[len(rows):] @ inverse
