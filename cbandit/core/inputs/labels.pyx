"""The mapping between users' arm labels and positions."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport fabs, floor, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from cbandit.core.inputs.arrays cimport column, contiguous, data_of, is_plain
from cbandit.core.inputs.checks cimport whole
from cbandit.core.inputs.positions cimport all_below, make_positions, sort_positions
from cbandit.core.native.memory cimport free_block, resize_block

from operator import index

import numpy as np

from cbandit.core.inputs import float_labels

cdef object INT64 = np.dtype(np.int64), INTP = np.dtype(np.intp), FLOAT64 = np.dtype(np.float64)
cdef double EXACT_INTS = float_labels.EXACT_INTS
cdef uint64_t HASH_FACTOR = 0x9E3779B97F4A7C15ULL


class UnknownArmError(KeyError, ValueError):
    """Raised for a label that has never been an arm of the policy."""

    __str__ = ValueError.__str__  # KeyError would put the message in quotes


cpdef object checked_label(object label):
    """The label as a plain str, int or finite float."""
    if type(label) is str or type(label) is int:
        return label
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, float) and isfinite(label):
        return <double>label + 0.0  # This turns -0.0 into 0.0.
    if hasattr(label, "__index__") and not isinstance(label, (bool, np.bool_)):
        return int(index(label))
    if isinstance(label, (float, np.floating)) or float_labels.is_decimal(label):
        return float_labels.number_label(label)
    raise TypeError(f"an arm label must be a float, a str or an int, not {label!r}")


cdef bint counts_up(list labels) except -1:
    cdef Py_ssize_t position
    for position, label in enumerate(labels):
        if type(label) is not int or label != position:
            return False
    return True


cdef Labels make_labels(object arms):
    """From a number of arms, or from their labels."""
    if type(arms) is Labels and (<Labels>arms).n:
        return (<Labels>arms).copy()
    cdef Labels labels = Labels.__new__(Labels)
    if type(arms) is int or not hasattr(arms, "__iter__"):
        labels.n = whole("the number of arms", arms, 1, MAX_ARMS)
        return labels
    if isinstance(arms, (set, frozenset)):  # a set's order varies from process to process
        arms = sorted(arms, key=lambda label: (isinstance(label, str), label))
    elif isinstance(arms, dict):
        arms = list(arms)
    if hasattr(arms, "__len__") and len(arms) > MAX_ARMS:
        raise ValueError(f"{len(arms):,} arms is past the limit of {MAX_ARMS:,}")
    arms = column("arms", arms)
    cdef list names = []
    try:
        for label in arms if isinstance(arms, list) else float_labels.cells_of(arms):
            names.append(checked_label(label))
    except (TypeError, ValueError) as error:
        raise type(error)(f"row {len(names)} of arms: {error}") from None
    labels.n = whole("the number of arms", len(names), 1, MAX_ARMS)
    if not counts_up(names):
        labels.name_all(names)
    return labels


@cython.final
@cython.no_gc
cdef class Labels:
    """The arms of one policy or environment. Whoever owns it does the locking."""

    def __dealloc__(self):
        free_block(self.position_of_slot)
        free_block(self.by_number)

    cdef int before_change(self) except -1:
        if self.names_lent and self.names is not None:
            self.names = self.names.copy()
        if self.slots_lent and self.slots is not None:
            self.slots = self.slots.copy()
        free_block(self.by_number)
        self.as_array, self.by_number, self.names_lent, self.slots_lent = None, NULL, False, False
        return 0

    cdef int name_all(self, list names) except -1:
        cdef Py_ssize_t slot
        cdef dict slots = {label: slot for slot, label in enumerate(names)}
        if len(slots) < len(names):
            twice = next(label for slot, label in enumerate(names) if slots[label] != slot)
            raise ValueError(f"the arm {twice!r} is listed twice: labels must be distinct")
        self.names, self.slots, self.n_slots, self.n_numbered = names, slots, len(names), 0
        return 0

    cdef int name_numbers(self) except -1:
        """The labels are about to stop being 0..n-1."""
        self.names, self.slots = list(range(self.n)), {}
        self.n_slots = self.n_numbered = <int32_t>self.n
        return 0

    cdef Py_ssize_t look_up(self, object label) except -2:
        cdef Py_ssize_t position = -1
        if type(label) is str or type(label) is int:
            position = find(self, label)
        return position if position >= 0 else look_further(self, label)

    cdef Py_ssize_t look_up_or_add(self, object label) except -2:
        """For a log, which may name arms that the policy lacks."""
        label = label_meant(self, label)
        cdef Py_ssize_t position = find_equal(self, label)
        if position >= 0:
            return position
        self.add(int(label) if is_whole_float(label) else label)
        return self.n - 1

    cdef Positions look_up_many(self, str name, object labels):
        """The position of each row of a column, or REMOVED."""
        cdef Py_ssize_t row = 0
        labels = column(name, labels)
        cdef Positions positions = make_positions(len(labels))
        try:
            if is_plain(labels, INT64) or (not isinstance(labels, list) and fits_int64(labels)):
                look_up_integers(self, contiguous(labels, INT64), positions, &row)
            elif not isinstance(labels, list) and labels.dtype.char in "efd":
                look_up_floats(self, labels, positions, &row)
            else:
                cells = labels if isinstance(labels, list) else labels.tolist()
                look_up_objects(self, cells if type(cells) is list else [*cells], positions, &row)
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {row} of {name}: {error}") from None
        return positions

    cdef Positions view_many(self, str name, object labels):
        """look_up_many, but labels that are positions already are not copied. Another thread
        could then change them, so the caller checks each again as it reads it."""
        cdef Positions view
        labels = column(name, labels)
        if self.names is None and is_plain(labels, INTP):
            view = Positions.__new__(Positions)
            view.lender = labels
            view.items, view.n = <Py_ssize_t*>data_of(view.lender), len(labels)
            if all_below(view, self.n):
                return view
        return self.look_up_many(name, labels)

    cdef Positions look_up_set(self, object labels):
        """The distinct positions in increasing order, without removed arms."""
        cdef Positions positions = self.look_up_many("among", labels)
        cdef Py_ssize_t* items = positions.items
        cdef Py_ssize_t i, last = REMOVED, kept = 0
        for i in range(1, positions.n):
            if items[i] < items[i - 1]:
                sort_positions(positions)
                break
        for i in range(positions.n):
            if items[i] != last:
                last = items[kept] = items[i]
                kept += 1
        if kept == 0:
            raise ValueError("among must name at least one arm that has not been removed")
        positions.n = kept
        return positions

    cdef object name_array(self):
        if self.as_array is None:
            self.as_array = np.array(self.names, dtype_for(self.names))
        return self.as_array

    cdef object take(self, object positions):
        """The labels at an array of positions."""
        return positions if self.names is None else self.name_array().take(positions)

    cdef tuple as_tuple(self):
        return tuple(range(self.n) if self.names is None else self.names)

    cdef list lend_names(self):
        """`names`, which will then stay as they are."""
        self.names_lent = True
        return self.names

    cdef Labels copy(self):
        """Few copies ever change their arms, so they share the labels until one does."""
        cdef Labels twin = Labels.__new__(Labels)
        twin.n, twin.n_slots, twin.n_numbered = self.n, self.n_slots, self.n_numbered
        twin.names, twin.slots, twin.as_array = self.names, self.slots, self.as_array
        self.names_lent = self.slots_lent = twin.names_lent = twin.slots_lent = True
        if self.removed is not None:
            twin.removed = self.removed.copy()
        if self.position_of_slot != NULL:
            resize_block(&twin.position_of_slot, self.n_slots * sizeof(int32_t))
            memcpy(twin.position_of_slot, self.position_of_slot, self.n_slots * sizeof(int32_t))
        return twin

    cdef bint has(self, object label) except -1:
        return find_equal(self, label) >= 0

    cdef int add(self, object label) except -1:
        """Append a checked label. The caller takes it out of `removed`."""
        if self.has(label):
            raise ValueError(f"the policy already has an arm {label!r}")
        if self.n == MAX_ARMS:
            raise ValueError(f"a policy has at most {MAX_ARMS:,} arms")
        self.before_change()
        if self.roundings is not None:
            self.roundings.add(label)
        if self.names is None and (type(label) is not int or label != self.n):
            self.name_numbers()
        if self.names is not None:
            if self.position_of_slot != NULL:
                resize_block(&self.position_of_slot, (self.n_slots + 1) * sizeof(int32_t))
                self.position_of_slot[self.n_slots] = <int32_t>self.n
            self.names.append(label)
            self.slots[label] = self.n_slots
            self.n_slots += 1
        self.n += 1
        return 0

    cdef int pop(self) except -1:
        """Undo the latest `add`."""
        self.before_change()
        self.roundings = None
        if self.names is not None:
            del self.slots[self.names.pop()]
            self.n_slots -= 1
        self.n -= 1
        return 0

    cdef int remove(self, const Py_ssize_t* positions, Py_ssize_t n) except -1:
        """Later arms move down: in an array, which is far cheaper than in the dict."""
        cdef Py_ssize_t i, slot, vacated, end
        self.before_change()
        if self.names is None:
            self.name_numbers()
        elif self.n_slots > 2 * self.n:
            self.name_all(self.names)
            free_block(self.position_of_slot)
            self.position_of_slot = NULL
        if self.position_of_slot == NULL:
            resize_block(&self.position_of_slot, self.n_slots * sizeof(int32_t))
            for slot in range(self.n_slots):
                self.position_of_slot[slot] = <int32_t>slot
        if self.removed is None:
            self.removed = {}
        end = self.n_slots
        for i in reversed(range(n)):
            label = self.names[positions[i]]
            self.removed[label] = None
            vacated = self.slots.pop(label, label)
            self.position_of_slot[vacated] = -1
            for slot in range(vacated + 1, end):
                self.position_of_slot[slot] -= <int32_t>(i + 1)
            end = vacated
        if n == 1:
            del self.names[positions[0]]
        else:
            # `removed` may still hold a label that has just been added again.
            leaving = {self.names[positions[i]] for i in range(n)}
            self.names = [label for label in self.names if label not in leaving]
        self.n -= n
        return 0


cdef inline Py_ssize_t position_in(Labels labels, Py_ssize_t slot) noexcept:
    return labels.position_of_slot[slot] if labels.position_of_slot else slot


cdef inline Py_ssize_t find(Labels labels, object label) except -2:
    """The position of a str or an int, or -1."""
    cdef long long number = -1
    cdef int overflow
    if type(label) is int:
        number = PyLong_AsLongLongAndOverflow(label, &overflow)
    if labels.names is None:
        return number if 0 <= number < labels.n else -1
    if 0 <= number < labels.n_numbered and position_in(labels, number) >= 0:
        return position_in(labels, number)
    cdef PyObject* slot = PyDict_GetItemWithError(labels.slots, label)
    return -1 if slot == NULL else position_in(labels, <object>slot)


cdef inline bint is_whole_float(object label) except -1:
    return type(label) is float and floor(label) == <double>label and fabs(label) < EXACT_INTS


cdef inline Py_ssize_t find_equal(Labels labels, object label) except -2:
    """`find` for any checked label. Numbered arms are not in the dict, where 2.0 would find 2."""
    if (labels.names is None or labels.n_numbered) and is_whole_float(label):
        label = int(label)
    return find(labels, label)


cdef inline object label_meant(Labels labels, object label):
    """The checked label. A float that may have lost digits means the arm that rounds to it."""
    if type(label) is str or type(label) is int:
        return label
    if isinstance(label, float) and fabs(label) < EXACT_INTS:
        return label if type(label) is float else <double>label
    if isinstance(label, (float, np.floating)):
        if labels.roundings is None:
            labels.roundings = float_labels.Roundings([*labels.as_tuple(), *(labels.removed or ())])
        label = labels.roundings.label_for(label)
    return checked_label(label)


cdef Py_ssize_t look_further(Labels labels, object label) except -2:
    label = label_meant(labels, label)
    cdef Py_ssize_t position = find_equal(labels, label)
    if position >= 0:
        return position
    if labels.removed is not None and label in labels.removed:
        return REMOVED
    raise unknown_arm(labels, label)


cdef object dtype_for(list names):
    """The first of int64, float64 and object that holds every label exactly."""
    if all([type(name) is int and name.bit_length() < 64 for name in names]):
        return INT64
    for name in names:
        if type(name) is str or (type(name) is int and name.bit_length() > 53):
            return object
    return FLOAT64


cdef bint fits_int64(object array) except -1:
    kind = array.dtype.kind
    return kind == "i" or (kind == "u" and array.max(initial=0) <= 0x7FFFFFFFFFFFFFFF)


cdef inline size_t line_of(Labels labels, const int64_t* names, int64_t number) noexcept:
    """Where the number is in the hash table, or the empty line where it would go."""
    cdef size_t line = (<uint64_t>number * HASH_FACTOR) >> (64 - labels.hash_bits)
    while labels.by_number[line] >= 0 and names[labels.by_number[line]] != number:
        line = (line + 1) & ((<size_t>1 << labels.hash_bits) - 1)
    return line


cdef int hash_numbers(Labels labels) except -1:
    cdef const int64_t* names = <int64_t*>data_of(labels.as_array)
    cdef Py_ssize_t position
    labels.hash_bits = int(3 * labels.n).bit_length()
    resize_block(&labels.by_number, sizeof(int32_t) << labels.hash_bits)
    memset(labels.by_number, -1, sizeof(int32_t) << labels.hash_bits)
    for position in range(labels.n):
        labels.by_number[line_of(labels, names, names[position])] = <int32_t>position
    return 0


cdef int look_up_integers(
    Labels labels, object integers, Positions positions, Py_ssize_t* failed_row
) except -1:
    """Item numbers go through a table of their own, once a batch is large enough to pay for it."""
    if labels.names is not None and labels.by_number == NULL and positions.n > 16 + labels.n // 16:
        if labels.name_array().dtype == np.int64:
            hash_numbers(labels)
    cdef const int64_t* numbers = <int64_t*>data_of(integers)
    cdef const int64_t* names = <int64_t*>data_of(labels.as_array) if labels.by_number else NULL
    cdef uint64_t plain = labels.n if labels.names is None else 0
    cdef Py_ssize_t row, position
    cdef int64_t number
    for row in range(positions.n):
        number = numbers[row]
        if names:
            position = labels.by_number[line_of(labels, names, number)]
        else:
            position = number if <uint64_t>number < plain else -1
        if position < 0:
            failed_row[0] = row
            position = labels.look_up(number)
        positions.items[row] = position
    return 0


cdef int look_up_floats(
    Labels labels, object floats, Positions positions, Py_ssize_t* failed_row
) except -1:
    """Each distinct value is looked up once. A hash table of its bits gives its first row."""
    doubles = contiguous(floats, FLOAT64)
    cdef const double* numbers = <double*>data_of(doubles)
    cdef bint is_narrow = floats.itemsize < 8
    cdef Py_ssize_t row, room = min(positions.n, labels.n + len(labels.removed or ()))
    cdef int hash_bits = int(4 * room + 64).bit_length()
    cdef Positions table = make_positions(<Py_ssize_t>1 << hash_bits)
    cdef Py_ssize_t* first_rows = table.items
    cdef uint64_t bits = 0, line
    memset(first_rows, -1, table.n * sizeof(Py_ssize_t))
    for row in range(positions.n):
        memcpy(&bits, numbers + row, 8)
        line = ((bits ^ bits >> 32) * HASH_FACTOR) >> (64 - hash_bits)
        while first_rows[line] >= 0 and numbers[first_rows[line]] != numbers[row]:
            line = (line + 1) & (table.n - 1)
        if first_rows[line] >= 0:
            positions.items[row] = positions.items[first_rows[line]]
            continue
        failed_row[0] = row
        positions.items[row] = labels.look_up(floats[row] if is_narrow else <object>numbers[row])
        if room:  # The table must never fill up, even if another thread is changing the array.
            first_rows[line], room = row, room - 1
    return 0


cdef int look_up_objects(
    Labels labels, list cells, Positions positions, Py_ssize_t* row
) except -1:
    """Rows that follow the order of the arms, as totals often do, need no hashing."""
    cdef Py_ssize_t position
    for label in cells:
        if row[0] == positions.n:  # another thread may be changing the list
            break
        position = quick_position(labels, label, row[0] if row[0] < labels.n else -1)
        positions.items[row[0]] = position if position >= 0 else labels.look_up(label)
        row[0] += 1
        if row[0] % 65536 == 0:
            PyErr_CheckSignals()
    positions.n = row[0]
    return 0


cdef object unknown_arm(Labels labels, object label):
    if labels.names is None:
        known = f"the arms are 0 to {labels.n - 1}"
    else:
        shown = ", ".join([repr(name) for name in labels.names[:8]])
        known = f"the arms are {shown}{', ...' if labels.n > 8 else ''}"
    hint = float_labels.nearest_hint(label, labels.names or ())
    return UnknownArmError(f"unknown arm {label!r}{hint}: {known}; add_arm() adds a new one")
