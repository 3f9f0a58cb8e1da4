# Arms are labels to users and positions 0..n-1 to everything compiled.

from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from libc.stdint cimport int32_t

from cbandit.core.inputs.positions cimport Positions


cdef enum:
    MAX_ARMS = 100_000_000
    REMOVED = -1  # the position of an arm that was removed; -2 signals an exception


cdef class Labels:
    cdef Py_ssize_t n
    cdef list names  # None while the labels are 0..n-1
    cdef dict slots  # label -> slot, which does not change when other arms are removed
    cdef int32_t* position_of_slot  # negative for a removed arm; NULL while slots are positions
    cdef Py_ssize_t n_slots
    cdef dict removed  # the labels of removed arms, as keys; None if there are none
    cdef object as_array  # `names` as an array, made when first needed
    cdef int32_t* by_number  # likewise, a hash table from int labels to positions; -1 if empty
    cdef int32_t n_numbered  # each of the first slots has its own number as label, and no entry
    cdef char hash_bits
    cdef char names_lent, slots_lent  # another object may hold them too: copy before changing
    cdef object roundings  # of the present and removed labels, made when first needed

    cdef Py_ssize_t look_up(self, object label) except -2
    cdef Py_ssize_t look_up_or_add(self, object label) except -2
    cdef Positions look_up_many(self, str name, object labels)
    cdef Positions view_many(self, str name, object labels)
    cdef Positions look_up_set(self, object labels)
    cdef object name_array(self)
    cdef object take(self, object positions)
    cdef tuple as_tuple(self)
    cdef list lend_names(self)
    cdef Labels copy(self)
    cdef bint has(self, object label) except -1
    cdef int add(self, object label) except -1
    cdef int pop(self) except -1
    cdef int remove(self, const Py_ssize_t* positions, Py_ssize_t n) except -1  # increasing
    cdef int before_change(self) except -1
    cdef int name_all(self, list names) except -1
    cdef int name_numbers(self) except -1

cdef Labels make_labels(object arms)
cdef bint counts_up(list labels) except -1  # they are 0, 1, 2, ...
cpdef object checked_label(object label)


cdef inline object label_at(Labels labels, Py_ssize_t position):
    if labels.names is None:
        return position
    return labels.names[position]


cdef inline Py_ssize_t quick_position(Labels labels, object label, Py_ssize_t guess) except -2:
    """The label's position if that needs no hashing, or else -1. `guess` may be negative."""
    cdef long long number
    cdef int overflow
    if labels.names is None:
        if PyLong_CheckExact(label):
            number = PyLong_AsLongLongAndOverflow(label, &overflow)
            if 0 <= number < labels.n:
                return <Py_ssize_t>number
    elif guess >= 0 and labels.names[guess] is label:
        return guess
    return -1


cdef inline Py_ssize_t position_of(Labels labels, object label) except -2:
    """The label's position, or REMOVED."""
    cdef Py_ssize_t position = quick_position(labels, label, -1)
    return position if position >= 0 else labels.look_up(label)
