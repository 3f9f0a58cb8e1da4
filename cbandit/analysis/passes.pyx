"""The two compiled passes over a log: finding each row's arm, and summing weights and rewards."""

from cpython.list cimport PyList_GetSlice
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from cbandit.core.checks cimport column, contiguous, data_of, float_column
from cbandit.core.labels cimport Labels, Positions, checked_label, make_labels, position_of

from contextlib import suppress

import numpy as np

from cbandit.core.labels import UnknownArmError


cdef enum:
    CHUNK_ROWS = 1 << 14  # few enough for a chunk's positions to stay in cache
    GUESSES = 1024
    LANES = 32  # even, so that a lane's rows are all of one fold

cdef enum:  # the fields of estimators.Cells, in its order
    ROWS, Y, W, WY, WW, WWY, WWYY, HEAVIEST, N_SUMS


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
    cdef Py_ssize_t start, stop
    logged = column("arms", logged)
    located = np.zeros(len(logged), np.int32)
    cdef int32_t* positions = <int32_t*>data_of(located)
    for start in range(0, len(located), CHUNK_ROWS):
        stop = min(start + CHUNK_ROWS, len(located))
        if isinstance(logged, list):
            locate_each(labels, PyList_GetSlice(logged, start, stop), start, positions)
            continue
        if logged.dtype.kind in "iu":
            with suppress(UnknownArmError):
                found = labels.view_many("arms", logged[start:stop])
                narrow(found.items, found.n, positions + start)
                continue
        locate_each(labels, logged[start:stop].tolist(), start, positions)
    return labels.as_tuple(), located


cdef void narrow(const Py_ssize_t* wide, Py_ssize_t n, int32_t* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n):
        out[row] = <int32_t>wide[row]


cdef int locate_each(Labels labels, list chunk, Py_ssize_t row, int32_t* positions) except -1:
    """Add new labels as they come, or name the first row that holds no label.

    Rows tend to share a few label objects, so an object's address suggests its position.
    """
    cdef int32_t[GUESSES] guesses
    cdef int32_t* guess
    memset(guesses, -1, sizeof(guesses))
    for label in chunk:
        guess = guesses + (<size_t><void*>label >> 4) % GUESSES
        try:
            guess[0] = <int32_t>position_of(labels, label, guess[0])
        except UnknownArmError:
            labels.add(checked_label(label if isinstance(label, str) else int(label)))
            guess[0] = <int32_t>labels.n - 1
        except TypeError as error:
            raise ValueError(f"row {row}: {error}") from None
        positions[row] = guess[0]
        row += 1
    return 0


cdef inline void add_row(
    double* sums, Py_ssize_t stride, Columns* log, Py_ssize_t row, double share
) noexcept nogil:
    cdef double w = share / log.propensities[row]
    cdef double y = (log.rewards[row] - log.low) * log.per_unit, wy = w * y
    sums[stride * ROWS] += 1
    sums[stride * Y] += y
    sums[stride * W] += w
    sums[stride * WY] += wy
    sums[stride * WW] += w * w
    sums[stride * WWY] += w * wy
    sums[stride * WWYY] += wy * wy
    sums[stride * HEAVIEST] = max(sums[stride * HEAVIEST], w)


cdef int sum_by_arm(
    Columns log, const uint32_t* positions, Py_ssize_t n_arms, double* cells
) except -1 nogil:
    cdef Py_ssize_t row, arm
    for row in range(log.rows):
        arm = positions[row]
        if arm >= n_arms:
            raise IndexError("a position is past the last arm")
        add_row(cells + N_SUMS * (2 * arm + (row & 1)), 1, &log, row, log.shares[arm])
    return 0


cdef void sum_as_one_arm(Columns log, double* cells) noexcept nogil:
    """Neighbouring rows go to sums of their own, which lets the compiler use vectors."""
    cdef double[N_SUMS * LANES] lanes
    cdef double* cell
    cdef Py_ssize_t lane, field, row = 0
    memset(lanes, 0, sizeof(lanes))
    while row + LANES <= log.rows:
        for lane in range(<Py_ssize_t>LANES):
            add_row(lanes + lane, LANES, &log, row + lane, log.shares[row + lane])
        row += LANES
    for lane in range(log.rows - row):
        add_row(lanes + lane, LANES, &log, row + lane, log.shares[row + lane])
    for lane in range(<Py_ssize_t>LANES):
        cell = cells + N_SUMS * (lane & 1)
        for field in range(<Py_ssize_t>HEAVIEST):
            cell[field] += lanes[LANES * field + lane]
        cell[<int>HEAVIEST] = max(cell[<int>HEAVIEST], lanes[LANES * HEAVIEST + lane])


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
    sums = np.zeros((n_arms, 2, N_SUMS))
    cdef double* cells = <double*>data_of(sums)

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
