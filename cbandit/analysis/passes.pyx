"""The two compiled passes over a log: finding each row's arm, and summing weights and rewards."""

from libc.stdint cimport int32_t, uint32_t

from cbandit.core.checks cimport column, data_of, float_column
from cbandit.core.labels cimport Labels, Positions, checked_label, make_labels, position_of

import numpy as np

from cbandit.core.labels import UnknownArmError


cdef enum:
    CHUNK_ROWS = 1 << 16  # few enough for a chunk's positions to stay in cache


# The fields of estimators.Cells, in its order.
ctypedef struct Cell:
    double rows, y, w, wy, ww, wwy, wwyy, heaviest


def locate(known, logged):
    """The `known` arms followed by any others in `logged`, and each row's position among them."""
    cdef Labels labels = make_labels(known)
    cdef Positions found
    cdef Py_ssize_t start, row
    logged = column("arms", logged)
    located = np.zeros(len(logged), np.int32)
    cdef int32_t* positions = <int32_t*>data_of(located)
    for start in range(0, len(located), CHUNK_ROWS):
        chunk = logged[start : min(start + CHUNK_ROWS, len(located))]
        try:
            found = labels.look_up_many("arms", chunk)
        except (UnknownArmError, TypeError):
            admit(labels, chunk, start)
            found = labels.look_up_many("arms", chunk)
        for row in range(found.n):
            positions[start + row] = <int32_t>found.items[row]
    return labels.as_tuple(), located


cdef int admit(Labels labels, object chunk, Py_ssize_t start) except -1:
    """Add the chunk's new labels, or name the first row that holds no label."""
    cdef Py_ssize_t row
    for row, label in enumerate(chunk if isinstance(chunk, list) else chunk.tolist(), start):
        try:
            position_of(labels, label, -1)
        except UnknownArmError:
            labels.add(checked_label(label if isinstance(label, str) else int(label)))
        except TypeError as error:
            raise ValueError(f"row {row}: {error}") from None
    return 0


def sum_cells(positions, shares, rewards, propensities, double low, double high):
    """The sums of estimators.Cells, of shape (8, 2, arms), for rewards between low and high.

    `shares` holds the target's probability of each arm. With no `positions` it holds one
    probability for each row, and all rows count as one arm.
    """
    rewards = float_column("rewards", rewards)
    cdef Py_ssize_t rows = len(rewards), row, arm = 0
    cdef bint by_arm = positions is not None
    propensities = float_column("propensities", propensities, rows)
    shares = float_column("target", shares, -1 if by_arm else rows)
    cdef Py_ssize_t n_arms = len(shares) if by_arm else 1
    cdef const uint32_t* position = NULL
    if by_arm:
        positions = np.require(positions, np.int32, "CA").reshape(rows)
        position = <uint32_t*>data_of(positions)
    sums = np.zeros((n_arms, 2, sizeof(Cell) // sizeof(double)))

    cdef Cell* cells = <Cell*>data_of(sums)
    cdef Cell* cell
    cdef const double* share = <double*>data_of(shares)
    cdef const double* reward = <double*>data_of(rewards)
    cdef const double* propensity = <double*>data_of(propensities)
    cdef double w, y, wy, span = high - low
    with nogil:
        for row in range(rows):
            if by_arm:
                arm = position[row]
                if arm >= n_arms:
                    raise IndexError("a position is past the last arm")
            w = share[arm if by_arm else row] / propensity[row]
            y = (reward[row] - low) / span
            wy = w * y
            cell = &cells[2 * arm + (row & 1)]
            cell.rows += 1
            cell.y += y
            cell.w += w
            cell.wy += wy
            cell.ww += w * w
            cell.wwy += w * wy
            cell.wwyy += wy * wy
            cell.heaviest = max(cell.heaviest, w)
    return sums.T
