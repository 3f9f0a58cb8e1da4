# Evidence apart from any policy: numbers for each arm that can be added, subtracted and stored.
# These objects never change once made, so policies and threads share them freely.

from cbandit.core.state.table cimport Shape


cdef class Keys:  # the arms that a tally's rows stand for
    cdef Py_ssize_t n
    cdef list listed  # a label, or (label, times it has been revived); None for 0..n-1
    cdef bytes encoded
    cdef dict rows

    cdef tuple as_tuple(self)
    cdef bytes text(self)
    cdef bint same(self, Keys other) except -1
    cdef Py_ssize_t row_of(self, object key) except -2  # or -1


cdef class Tally:
    cdef Keys keys
    cdef Shape shape
    cdef Py_ssize_t size
    cdef double* cells  # column after column, then the scalars

    cdef Tally on(self, Keys keys)  # other arms' rows are dropped, and new rows are 0
    cdef Tally joined(self, Tally other, double sign)  # self + other or self - other, on self.keys
    cdef bint equals(self, Tally other) except -1


cdef class Entry:  # all that one writer had learned by some moment
    cdef bytes writer
    cdef double version  # of two entries of one writer, the higher includes the lower
    cdef bint folded  # it replaces a history that began with this writer, and has no version
    cdef Tally tally


cdef class Reader:
    cdef Py_buffer data
    cdef Py_ssize_t place

    cdef const char* take(self, Py_ssize_t size) except NULL
    cdef bint has_more(self) noexcept
    cdef double number(self) except? -1
    cdef bytes text(self)
    cdef Tally tally(self, Shape shape, Keys usual)
    cdef Entry entry(self, Shape shape, Keys usual)


cdef Keys make_keys(object arms)  # from a number of arms or a list of keys, which it keeps
cdef Tally unfilled_tally(Keys keys, Shape shape)
cdef Tally make_tally(Keys keys, Shape shape)  # of zeros
cdef Entry make_entry(bytes writer, double version, bint folded, Tally tally)

# Each appends buffers that the Reader method of its name reads. Keys like `usual` are left out.
cdef int put_number(list parts, double number) except -1
cdef int put_text(list parts, bytes text) except -1
cdef int put_tally(list parts, Tally tally, Keys usual) except -1
cdef int put_entry(list parts, Entry entry, Keys usual) except -1
cdef Reader make_reader(object data)


cdef inline double* tally_column(Tally tally, Py_ssize_t column) noexcept:
    return tally.cells + column * tally.keys.n


cdef inline double* tally_scalars(Tally tally) noexcept:
    return tally_column(tally, tally.shape.columns)
