"""The compiled passes over a log: finding each row's arm, and summing weights and rewards."""

from cpython.list cimport PyList_GetSlice
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from cbandit.core.engine.contract cimport Learner
from cbandit.core.inputs.arrays cimport column, contiguous, data_of, float_column
from cbandit.core.inputs.labels cimport Labels, make_labels
from cbandit.core.inputs.positions cimport Positions

from contextlib import suppress

import numpy as np

from cbandit.core.inputs.float_labels import cells_of, find_near_miss, nearest_hint
from cbandit.core.inputs.labels import UnknownArmError


cdef enum:
    CHUNK_ROWS = 1 << 14  # A chunk's positions fit in the processor's cache.
    CACHE_SIZE = 1024
    LANES = 32  # This is even, so all the rows of one lane belong to the same fold.

# A cell holds these sums over one arm's rows in one fold. The estimators read them in order.
cdef enum:
    ROWS, Y, W, WY, WW, WWY, WWYY, MAX_WEIGHT, N_SUMS


ctypedef struct Columns:
    const double* shares
    const double* rewards
    const double* propensities
    Py_ssize_t rows
    double low, per_unit  # y = (reward - low) per_unit


def locate(known, logged):
    """The `known` arms followed by any others in `logged`, and each row's position among them.

    `known` is a policy that no other thread uses, or labels.
    """
    if isinstance(known, Learner):
        known = (<Learner>known).labels
    cdef Labels labels = make_labels(known)
    labels.removed = None  # In a log, a removed arm is just an arm that the policy lacks.
    cdef Positions found
    cdef Py_ssize_t start, stop, n_known = labels.n
    logged = column("arms", logged)
    located = np.zeros(len(logged), np.int32)
    cdef int32_t* positions = <int32_t*>data_of(located)
    for start in range(0, len(located), CHUNK_ROWS):
        stop = min(start + CHUNK_ROWS, len(located))
        if isinstance(logged, list):
            locate_each(labels, PyList_GetSlice(logged, start, stop), start, positions)
            continue
        if logged.dtype.kind in "iuf":
            with suppress(ValueError):  # The slower way adds the new arm, or names the bad row.
                found = labels.view_many("arms", logged[start:stop])
                narrow(found.items, found.n, positions + start)
                continue
        locate_each(labels, cells_of(logged[start:stop]), start, positions)
    arms = range(labels.n) if labels.names is None else labels.as_tuple()
    if labels.n > n_known and labels.names is not None:
        refuse_near_miss(arms, n_known, located)
    return arms, located


cdef int refuse_near_miss(tuple arms, Py_ssize_t n_known, object located) except -1:
    """Rows of a known arm must not pass for another arm's because their label was rounded."""
    label = find_near_miss(arms[n_known:], arms[:n_known])
    if label is None:
        return 0
    row = np.argmax(located == arms.index(label))
    hint = nearest_hint(label, arms[:n_known])
    raise UnknownArmError(f"row {row} of arms: unknown arm {label!r}{hint}")


cdef void narrow(const Py_ssize_t* wide, Py_ssize_t n, int32_t* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n):
        out[row] = <int32_t>wide[row]


cdef int locate_each(Labels labels, list chunk, Py_ssize_t row, int32_t* positions) except -1:
    """Add new labels as they come, or name the first row that holds no label.

    Rows tend to share a few label objects, so positions are cached by the object's address.
    """
    cdef int32_t[CACHE_SIZE] cache
    cdef int32_t* cached
    memset(cache, -1, sizeof(cache))
    for label in chunk:
        cached = cache + (<size_t><void*>label >> 4) % CACHE_SIZE
        try:
            if labels.names is None or cached[0] < 0 or labels.names[cached[0]] is not label:
                cached[0] = <int32_t>labels.look_up_or_add(label)
        except (TypeError, ValueError) as error:
            raise ValueError(f"row {row}: {error}") from None
        positions[row] = cached[0]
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
    sums[stride * MAX_WEIGHT] = max(sums[stride * MAX_WEIGHT], w)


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
    """Sum all rows as one arm. Neighbouring rows go to separate lanes, so the loop vectorises."""
    cdef double[N_SUMS * LANES] lanes
    cdef Py_ssize_t lane, field, row = 0
    cdef double* cell
    memset(lanes, 0, sizeof(lanes))
    while row + LANES <= log.rows:
        for lane in range(<Py_ssize_t>LANES):
            add_row(lanes + lane, LANES, &log, row + lane, log.shares[row + lane])
        row += LANES
    for lane in range(log.rows - row):
        add_row(lanes + lane, LANES, &log, row + lane, log.shares[row + lane])
    for lane in range(<Py_ssize_t>LANES):
        cell = cells + N_SUMS * (lane & 1)
        for field in range(<Py_ssize_t>MAX_WEIGHT):
            cell[field] += lanes[LANES * field + lane]
        cell[<int>MAX_WEIGHT] = max(cell[<int>MAX_WEIGHT], lanes[LANES * MAX_WEIGHT + lane])


def sum_log(positions, shares, rewards, propensities, double low, double high):
    """Sum a log whose rewards lie between `low` and `high`, with even and odd rows as two folds.

    It returns an array with a cell of sums for each arm and fold.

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
    return sums
