# A policy's rows: making, adding, removing and copying them. Nothing here checks or calls hooks.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.inputs.labels cimport Labels


cdef int start_storage(Learner policy, Labels labels, type compiled) except -1
cdef int append_row(Learner policy, object label) except -1
# One arm or more, in increasing order, in a single pass over the rest.
cdef int retire_rows(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1

# Both policies are of one class, with the same arms and settings. The generator is copied too.
cdef int copy_state(Learner policy, Learner source) except -1 nogil
cdef dict copy_attributes(Learner policy, Learner source)
