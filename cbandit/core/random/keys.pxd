# Draws that depend on a key, such as a visitor's id, and on no generator.

from libc.stdint cimport uint64_t

from cbandit.core.inputs.labels cimport Labels


cdef uint64_t hash_key(object key, str salt) except? 0  # No salt is the same as an empty one.
cdef uint64_t hash_label(Labels labels, Py_ssize_t arm) except? 0
# Which of the n arms, counting from 0, has the key. Weights are relative, and not all 0.
cdef Py_ssize_t rendezvous(
    uint64_t key, Labels labels, const Py_ssize_t* arms, const double* weights, Py_ssize_t n
) except -1
