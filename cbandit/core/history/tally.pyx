"""Adding, subtracting and encoding tallies. docs/format.md specifies the bytes."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport fabs, isfinite
from libc.string cimport memcmp, memcpy, memset

from cbandit.core.inputs.checks cimport whole
from cbandit.core.inputs.labels cimport MAX_ARMS, checked_label, counts_up
from cbandit.core.native.doubles cimport all_finite
from cbandit.core.native.memory cimport free_block, resize_block


cdef extern from "Python.h":
    bint PY_BIG_ENDIAN


cdef double NO_COUNT = 1e-6  # anything less is what rounding left of fractional counts


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Keys:
    cdef tuple as_tuple(self):
        return tuple(range(self.n) if self.listed is None else self.listed)

    cdef bytes text(self):
        if self.encoded is None:
            import json

            self.encoded = json.dumps(self.listed or self.n, separators=(",", ":")).encode()
        return self.encoded

    cdef bint same(self, Keys other) except -1:
        return self.n == other.n and (self.listed is other.listed or self.listed == other.listed)

    cdef Py_ssize_t row_of(self, object key) except -2:
        cdef Py_ssize_t row
        if self.listed is None:
            return key if type(key) is int and 0 <= key < self.n else -1
        if self.rows is None:
            self.rows = {listed: row for row, listed in enumerate(self.listed)}
        return self.rows.get(key, -1)


cdef Keys make_keys(object arms):
    cdef Keys keys = Keys.__new__(Keys)
    keys.n = len(arms) if type(arms) is list else arms
    if type(arms) is list and not counts_up(arms):
        keys.listed = arms
    return keys


cdef object checked_key(object key):
    if type(key) is not list:
        return checked_label(key)
    label, revivals = key
    return checked_label(label), whole("revivals", revivals, 1, 1LL << 53)


cdef Keys decode_keys(bytes text):
    import json

    arms = json.loads(text)
    whole("the number of arms", len(arms) if type(arms) is list else arms, 1, MAX_ARMS)
    if type(arms) is list:
        arms = [checked_key(key) for key in arms]
    cdef Keys keys = make_keys(arms)
    keys.encoded = text
    return keys


cdef inline double joined_spread(
    double count, double total, double other_count, double other_total
) noexcept:
    """What joining two samples adds to their spreads: t1^2/n1 + t2^2/n2 - (t1 + t2)^2/(n1 + n2),
    in forms that do not cancel. A count may be negative, which takes a sample away. Revisions
    alone have no count, so no mean: their spread is taken about 0, and their term is left out.
    """
    if fabs(count) < fabs(other_count):
        count, total, other_count, other_total = other_count, other_total, count, total
    if fabs(count) < NO_COUNT:
        return 0.0
    if fabs(other_count) < NO_COUNT:
        return -other_total * ((2.0 * total + other_total) / count)
    cdef double mean = total / count, other_mean = other_total / other_count
    if fabs(count + other_count) < NO_COUNT:
        return (total + other_total) * (mean + other_mean)
    return (mean - other_mean) * (mean - other_mean) * (count / (count + other_count)) * other_count


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Tally:
    def __dealloc__(self):
        free_block(self.cells)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.cells, self.size * sizeof(double), True, flags)

    cdef Tally on(self, Keys keys):
        if self.keys.same(keys):
            return self
        cdef Tally moved = make_tally(keys, self.shape)
        cdef Py_ssize_t row, source, j
        for row, key in enumerate(keys.as_tuple()):
            source = self.keys.row_of(key)
            for j in range(self.shape.columns if source >= 0 else 0):
                tally_column(moved, j)[row] = tally_column(self, j)[source]
        memcpy(tally_scalars(moved), tally_scalars(self), self.shape.scalars * sizeof(double))
        return moved

    cdef Tally joined(self, Tally other, double sign):
        other = other.on(self.keys)
        cdef Tally both = unfilled_tally(self.keys, self.shape)
        cdef const double* mine = self.cells
        cdef const double* theirs = other.cells
        cdef Py_ssize_t i, n = self.keys.n
        for i in range(self.size):
            both.cells[i] = mine[i] + sign * theirs[i]
        if self.shape.spread >= 0:  # the first two columns are the count and the total
            for i in range(n):
                tally_column(both, self.shape.spread)[i] += joined_spread(
                    mine[i], mine[n + i], sign * theirs[i], sign * theirs[n + i]
                )
        return both

    cdef bint equals(self, Tally other) except -1:
        return self.keys.same(other.keys) and not memcmp(
            self.cells, other.cells, self.size * sizeof(double)
        )


cdef Tally unfilled_tally(Keys keys, Shape shape):
    cdef Tally tally = Tally.__new__(Tally)
    tally.keys, tally.shape, tally.size = keys, shape, shape.columns * keys.n + shape.scalars
    resize_block(&tally.cells, tally.size * sizeof(double))
    return tally


cdef Tally make_tally(Keys keys, Shape shape):
    cdef Tally tally = unfilled_tally(keys, shape)
    memset(tally.cells, 0, tally.size * sizeof(double))
    return tally


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Entry:
    pass


cdef Entry make_entry(bytes writer, double version, bint folded, Tally tally):
    cdef Entry entry = Entry.__new__(Entry)
    entry.writer, entry.version, entry.folded, entry.tally = writer, version, folded, tally
    return entry


cdef void copy_little_endian(char* target, const char* source, Py_ssize_t doubles) noexcept:
    cdef Py_ssize_t i
    if PY_BIG_ENDIAN:
        for i in range(8 * doubles):
            target[i] = source[i ^ 7]
    else:
        memcpy(target, source, 8 * doubles)


cdef int put_numbers(list parts, const double* numbers, Py_ssize_t n) except -1:
    cdef bytes part = PyBytes_FromStringAndSize(NULL, 8 * n)
    copy_little_endian(part, <const char*>numbers, n)
    parts.append(part)
    return 0


cdef int put_number(list parts, double number) except -1:
    return put_numbers(parts, &number, 1)


cdef int put_text(list parts, bytes text) except -1:
    put_number(parts, len(text))
    parts.append(text)
    return 0


cdef int put_tally(list parts, Tally tally, Keys usual) except -1:
    put_text(parts, b"" if usual is not None and usual.same(tally.keys) else tally.keys.text())
    if PY_BIG_ENDIAN:
        return put_numbers(parts, tally.cells, tally.size)
    parts.append(tally)
    return 0


cdef int put_entry(list parts, Entry entry, Keys usual) except -1:
    put_text(parts, entry.writer)
    put_number(parts, -1.0 if entry.folded else entry.version)
    return put_tally(parts, entry.tally, usual)


@cython.final
@cython.no_gc
cdef class Reader:
    """Raises ValueError or TypeError on bytes that the put_ functions cannot have written."""

    def __dealloc__(self):
        PyBuffer_Release(&self.data)

    cdef const char* take(self, Py_ssize_t size) except NULL:
        if not 0 <= size <= self.data.len - self.place:
            raise ValueError("the data ends too soon")
        self.place += size
        return <const char*>self.data.buf + self.place - size

    cdef bint has_more(self) noexcept:
        return self.place < self.data.len

    cdef double number(self) except? -1:
        cdef double number = 0.0
        copy_little_endian(<char*>&number, self.take(8), 1)
        if not isfinite(number):
            raise ValueError("a number is not finite")
        return number

    cdef bytes text(self):
        cdef Py_ssize_t size = <Py_ssize_t>min(max(self.number(), -1.0), 1e18)
        return self.take(size)[:size]

    cdef Tally tally(self, Shape shape, Keys usual):
        cdef bytes text = self.text()
        cdef Keys keys = usual if not text or text == usual.text() else decode_keys(text)
        cdef const char* stored = self.take(8 * (shape.columns * keys.n + shape.scalars))
        cdef Tally tally = unfilled_tally(keys, shape)
        copy_little_endian(<char*>tally.cells, stored, tally.size)
        if not all_finite(tally.cells, tally.size):
            raise ValueError("a tally is not finite")
        return tally

    cdef Entry entry(self, Shape shape, Keys usual):
        cdef bytes writer = self.text()
        cdef double version = self.number()
        if len(writer) != 32 or not writer.isalnum():
            raise ValueError("a writer's name is malformed")
        return make_entry(writer, version, version < 0, self.tally(shape, usual))


cdef Reader make_reader(object data):
    cdef Reader reader = Reader.__new__(Reader)
    PyObject_GetBuffer(data, &reader.data, PyBUF_SIMPLE)
    return reader
