from cbandit.core.history.tally cimport Tally
from cbandit.core.state.table cimport Shape


cdef class Removals:  # never changed, so a sync that finds the same ones does no work for each
    cdef dict times  # label -> how often it has been removed
    cdef bytes text  # the same, as it is stored


cdef class Roster:  # what workers must agree on, or merge by taking the larger
    cdef bytes signature  # the class and its parameters, as JSON
    cdef Tally settings  # its keys are the arms that have not been removed
    cdef Removals removals
    cdef double lowest, highest


cdef class Parcel:  # what a worker sends
    cdef Roster roster
    cdef list entries


cdef class Merger:
    cdef Shape shape
    cdef double floor
    cdef bint strict  # settings are the user's parameters, not something learned
    cdef Py_ssize_t loss, handicap  # where a summed and a setting column of these names are, or -1
    cdef Parcel parcel

    # The store's contents, with the parcel merged in.
    cdef bytes epoch
    cdef double revision
    cdef Roster roster
    cdef Tally totals
    cdef dict stored  # writer -> its entry, as bytes until it is needed
    cdef dict changed  # writer -> its new entry
    cdef bint differs  # from what was read

    cdef int read(self, bytes summary, dict entries) except -1
    cdef int merge(self, Parcel parcel) except -1
    cdef int merge_queue(self, list queue) except -1
    cdef object entry_of(self, bytes writer)
    cdef Roster unite(self, Roster first, Roster second)
    cdef bytes summary(self)
    cdef dict changed_entries(self)


cdef Removals make_removals(dict times)
cdef bytes encode_parcel(Parcel parcel)
cdef object label_of(object key)
cdef bint is_alive(object key, dict removals) except -1
