"""The compiled passes of a report: numbering a column's values, and summing rewards into cells."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint32_t, uint64_t

import numpy as np

cdef uint64_t HASH_FACTOR = 0x9E3779B97F4A7C15ULL

cdef enum:
    FIRST_BITS = 10
    COUNT = 0
    ORIGIN = 1
    SUM = 2
    SQUARES = 3

cdef enum:
    CHANGES = 1
    RISES = 2
    FALLS = 3
    ZEROS = 4
    LAST_ROW = 5


cdef inline int32_t* find_slot(
    int32_t* slots, int bits, const uint32_t* keys, Py_ssize_t width, Py_ssize_t row
) noexcept nogil:
    """The slot that holds the first row with this row's key, or else the empty one that should."""
    cdef const uint32_t* key = keys + row * width
    cdef uint64_t mixed = 0, line
    cdef uint32_t differs
    cdef Py_ssize_t i
    for i in range(width):
        mixed = ((mixed >> 29) ^ mixed ^ key[i]) * HASH_FACTOR
    line = mixed >> (64 - bits)
    while slots[line] >= 0:
        differs = 0
        for i in range(width):
            differs |= keys[slots[line] * width + i] ^ key[i]
        if not differs:
            break
        line = (line + 1) & ((<uint64_t>1 << bits) - 1)
    return slots + line


def number_keys(const uint32_t[:, ::1] keys):
    """Number the distinct rows of `keys` as they come. Returns the numbers and their first rows."""
    cdef Py_ssize_t row, first, rows = keys.shape[0], width = keys.shape[1]
    cdef int bits = FIRST_BITS
    cdef int32_t distinct = 0
    cdef int32_t* slot
    cdef int32_t[::1] slots = np.full(1 << bits, -1, np.int32)
    cdef int32_t[::1] codes = np.empty(rows, np.int32), firsts = np.empty(rows, np.int32)
    cdef const uint32_t* words = &keys[0, 0]
    for row in range(rows):
        if width == 2:  # A constant width lets the compiler unroll the usual case, of 64 bits.
            slot = find_slot(&slots[0], bits, words, 2, row)
        else:
            slot = find_slot(&slots[0], bits, words, width, row)
        if slot[0] >= 0:
            codes[row] = codes[slot[0]]
            continue
        slot[0] = firsts[distinct] = <int32_t>row
        codes[row] = distinct
        distinct += 1
        if distinct > slots.shape[0] // 2:
            bits += 1
            slots = np.full(<Py_ssize_t>1 << bits, -1, np.int32)
            for first in range(distinct):
                find_slot(&slots[0], bits, words, width, firsts[first])[0] = firsts[first]
            PyErr_CheckSignals()
    return np.asarray(codes), np.asarray(firsts)[:distinct]


def number_objects(values):
    """Number the distinct objects as they come. Returns the numbers and those objects."""
    cdef int32_t[::1] codes = np.empty(len(values), np.int32)
    cdef dict seen = {}
    cdef Py_ssize_t row = 0
    for value in values:
        code = seen.get(value)
        if code is None:
            code = seen[value] = len(seen)
        with cython.boundscheck(True):  # An object's __hash__ could lengthen the list.
            codes[row] = code
        row += 1
        if row % 65536 == 0:
            PyErr_CheckSignals()
    return np.asarray(codes)[:row], list(seen)


def tally(
    const int32_t[::1] periods,
    const int32_t[::1] arms,
    const double[::1] rewards,
    Py_ssize_t n_periods,
    Py_ssize_t n_arms,
):
    """The count, sum and sum of squared deviations in each cell, as arrays of arms by periods."""
    sums = np.zeros((n_periods, n_arms, 4))
    cdef double[:, :, ::1] cells = sums
    cdef double* cell
    cdef double deviation
    cdef Py_ssize_t row
    with nogil:
        for row in range(rewards.shape[0]):
            cell = &cells[periods[row], arms[row], 0]
            if cell[COUNT] == 0:  # Sums about a cell's first reward keep a small variance exact.
                cell[ORIGIN] = rewards[row]
            deviation = rewards[row] - cell[ORIGIN]
            cell[COUNT] += 1
            cell[SUM] += deviation
            cell[SQUARES] += deviation * deviation
    counts, origins, totals, squares = sums.T
    spreads = np.maximum(squares - totals * totals / np.maximum(counts, 1), 0, order="C")
    return counts.copy(), np.add(totals, counts * origins, order="C"), spreads


def first_rows(const int32_t[::1] units, const int32_t[::1] periods, Py_ssize_t n_units):
    """Each unit's first row in its earliest period."""
    cdef int32_t[::1] firsts = np.full(n_units, -1, np.int32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(units.shape[0]):
            if firsts[units[row]] < 0 or periods[row] < periods[firsts[units[row]]]:
                firsts[units[row]] = <int32_t>row
    return np.asarray(firsts)


def order_signs(
    const int32_t[::1] periods,
    const int32_t[::1] arms,
    const double[::1] rewards,
    Py_ssize_t n_periods,
):
    """For each period: its rows, changes of arm, rises and falls in reward, and zeros."""
    signs = np.zeros((n_periods, 6), np.int32)
    cdef int32_t[:, ::1] cells = signs
    cdef int32_t* cell
    cdef Py_ssize_t row, last
    with nogil:
        for row in range(rewards.shape[0]):
            cell = &cells[periods[row], 0]
            last = cell[LAST_ROW] if cell[COUNT] else row
            cell[COUNT] += 1
            cell[CHANGES] += arms[row] != arms[last]
            cell[RISES] += rewards[row] > rewards[last]
            cell[FALLS] += rewards[row] < rewards[last]
            cell[ZEROS] += rewards[row] == 0
            cell[LAST_ROW] = <int32_t>row
    return signs.T[:LAST_ROW]


def cut_periods(const int32_t[::1] periods, const int32_t[::1] firsts, const int32_t[::1] lengths):
    """Each row's stretch, where a period's are numbered from its first and have its length."""
    cdef int32_t[::1] codes = np.empty(periods.shape[0], np.int32)
    cdef int32_t[::1] current = np.array(firsts), left = np.array(lengths)
    cdef Py_ssize_t row, period
    with nogil:
        for row in range(periods.shape[0]):
            period = periods[row]
            if left[period] == 0:
                current[period] += 1
                left[period] = lengths[period]
            left[period] -= 1
            codes[row] = current[period]
    return np.asarray(codes)
