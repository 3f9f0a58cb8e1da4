"""The two compiled passes over a log: finding each row's arm, and summing weights and rewards."""

from libc.stdint cimport int32_t, uint32_t

from cbandit.core.checks cimport column, contiguous, data_of, float_column
from cbandit.core.labels cimport Labels, Positions, checked_label, make_labels, position_of

import numpy as np

from cbandit.core.labels import UnknownArmError


cdef enum:
    CHUNK_ROWS = 1 << 16  # few enough for a chunk's positions to stay in cache


# The fields of estimators.Cells, in its order.
ctypedef struct Cell:
    double rows, y, w, wy, ww, wwy, wwyy, heaviest


ctypedef struct Columns:
    const double* shares
    const double* rewards
    const double* propensities
    Py_ssize_t rows
    double low, per_unit  # y = (reward - low) per_unit


def locate(known, logged):
    """The `known` arms followed by any others in `logged`, and each row's position among them."""
    cdef Labels labels = make_labels(known)
    cdef Positions found
    cdef Py_ssize_t start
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
        narrow(found.items, found.n, positions + start)
    return labels.as_tuple(), located


cdef void narrow(const Py_ssize_t* wide, Py_ssize_t n, int32_t* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n):
        out[row] = <int32_t>wide[row]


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


cdef inline void add_row(Cell* cell, Columns* log, Py_ssize_t row, double share) noexcept nogil:
    cdef double w = share / log.propensities[row]
    cdef double y = (log.rewards[row] - log.low) * log.per_unit, wy = w * y
    cell.rows += 1
    cell.y += y
    cell.w += w
    cell.wy += wy
    cell.ww += w * w
    cell.wwy += w * wy
    cell.wwyy += wy * wy
    cell.heaviest = max(cell.heaviest, w)


cdef int sum_by_arm(
    Columns log, const uint32_t* positions, Py_ssize_t n_arms, Cell* cells
) except -1 nogil:
    cdef Py_ssize_t row, arm
    for row in range(log.rows):
        arm = positions[row]
        if arm >= n_arms:
            raise IndexError("a position is past the last arm")
        add_row(&cells[2 * arm + (row & 1)], &log, row, log.shares[arm])
    return 0


cdef void sum_as_one_arm(Columns log, Cell* cells) noexcept nogil:
    """Local sums stay in registers, where each row need not wait for the last to be stored."""
    cdef Cell even = cells[0], odd = cells[1]
    cdef Py_ssize_t row
    for row in range(1, log.rows, 2):
        add_row(&even, &log, row - 1, log.shares[row - 1])
        add_row(&odd, &log, row, log.shares[row])
    if log.rows & 1:
        add_row(&even, &log, log.rows - 1, log.shares[log.rows - 1])
    cells[0], cells[1] = even, odd


def sum_cells(positions, shares, rewards, propensities, double low, double high):
    """The sums of estimators.Cells, of shape (8, 2, arms), for rewards between low and high.

    `shares` holds the target's probability of each arm. With no `positions` it holds one
    probability for each row, and all rows count as one arm.
    """
    rewards = float_column("rewards", rewards)
    cdef Py_ssize_t rows = len(rewards)
    propensities = float_column("propensities", propensities, rows)
    shares = float_column("target", shares, rows if positions is None else -1)
    cdef Py_ssize_t n_arms = 1 if positions is None else len(shares)
    cdef const uint32_t* position = NULL
    if positions is not None:
        positions = contiguous(positions, np.int32).reshape(rows)
        position = <uint32_t*>data_of(positions)
    sums = np.zeros((n_arms, 2, sizeof(Cell) // sizeof(double)))
    cdef Cell* cells = <Cell*>data_of(sums)

    cdef Columns log
    log.shares = <double*>data_of(shares)
    log.rewards = <double*>data_of(rewards)
    log.propensities = <double*>data_of(propensities)
    log.rows, log.low, log.per_unit = rows, low, 1 / (high - low)
    with nogil:
        if position:
            sum_by_arm(log, position, n_arms, cells)
        else:
            sum_as_one_arm(log, cells)
    return sums.T
