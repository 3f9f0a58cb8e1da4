"""The chance that each arm's draw is the largest: Thompson sampling's propensities.

This module checks the parameters, drops hopeless arms and merges equal ones. The contenders that
remain go to quadrature_sweep.
"""

from libc.float cimport DBL_MAX
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy

from cbandit.policies.numerics.quadrature_families cimport BETA, STUDENT
from cbandit.policies.numerics.quadrature_sweep cimport (
    Contender,
    Family,
    Point,
    height_above,
    integrate,
    point_at,
)

cdef enum:
    HOPELESS = -1

cdef struct Field:
    const Family* family
    Contender* contenders
    Py_ssize_t size
    Contender** slots  # a hash table of the contenders, at most half full
    int slot_bits
    Point floor  # some arm is all but sure to draw above this


cdef int open_field(Field* field, const Family* family, Py_ssize_t n) except -1 nogil:
    if n < 1:
        raise ValueError("there must be at least one arm")
    field.family, field.size, field.slot_bits = family, 0, 1
    field.floor = point_at(family, -DBL_MAX, 0)
    while (<Py_ssize_t>1 << field.slot_bits) < 2 * n:
        field.slot_bits += 1
    field.contenders = <Contender*>malloc(n * sizeof(Contender))
    field.slots = <Contender**>calloc(<size_t>1 << field.slot_bits, sizeof(Contender*))
    if field.contenders == NULL or field.slots == NULL:
        free(field.contenders)
        free(field.slots)
        raise MemoryError()
    return 0


cdef inline Contender** find_slot(const Field* field, const double* parameters) noexcept nogil:
    """The slot of the contender with these parameters, or the empty slot where it belongs."""
    cdef uint64_t[3] words
    cdef uint64_t mixed = 0
    cdef int k
    memcpy(words, parameters, sizeof(words))
    for k in range(3):
        mixed = (mixed ^ (mixed >> 32) ^ words[k]) * 0x9E3779B97F4A7C15ULL
    cdef size_t slot = mixed >> (64 - field.slot_bits)
    while field.slots[slot] and memcmp(field.slots[slot].parameters, words, sizeof(words)):
        slot = (slot + 1) & ((<size_t>1 << field.slot_bits) - 1)
    return field.slots + slot


cdef Py_ssize_t enter(Field* field, double first, double second, double third) noexcept nogil:
    """Add an arm with these parameters. Returns the index of its contender, or HOPELESS."""
    cdef Contender* arm = field.contenders + field.size
    cdef double depth
    arm.parameters[0], arm.parameters[1], arm.parameters[2] = first, second, third
    if field.size and field.family.is_below(arm, &field.floor):
        return HOPELESS
    cdef Contender** slot = find_slot(field, arm.parameters)
    if slot[0] == NULL:
        slot[0] = arm
        field.size += 1
        arm.copies = 0
        field.family.describe(arm)
        # The reach is a free guess at the depth, which spares most arms the real one.
        if height_above(&field.floor, arm.centre) < -arm.reach:
            depth = field.family.depth(arm)
            if height_above(&field.floor, arm.centre) < -depth:
                field.floor = point_at(field.family, arm.centre, -depth)
    slot[0].copies += 1
    return slot[0] - field.contenders


cdef int settle(Field* field, Py_ssize_t n, double* out) except -1 nogil:
    """Replace what `enter` returned for each arm by its chance, and free the field."""
    cdef double total = 0
    cdef Py_ssize_t i
    free(field.slots)
    try:
        if field.size == 1:
            field.contenders[0].chance = 1
        else:
            integrate(field.family, field.contenders, field.size)
        for i in range(field.size):
            total += field.contenders[i].copies * field.contenders[i].chance
        for i in range(n):
            out[i] = 0 if out[i] < 0 else field.contenders[<Py_ssize_t>out[i]].chance / total
    finally:
        free(field.contenders)
    return 0


cdef int beta_win_chances(
    const double* a, const double* b, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Field field
    cdef Py_ssize_t i
    for i in range(n):
        if not (1e-100 <= a[i] <= 1e18 and 1e-100 <= b[i] <= 1e18):
            with gil:
                raise ValueError(f"Beta shapes must lie in [1e-100, 1e18], got {a[i]} and {b[i]}")
    open_field(&field, &BETA, n)
    for i in range(n):
        out[i] = enter(&field, a[i], b[i], 0)
    return settle(&field, n, out)


cdef int student_win_chances(
    const double* location, const double* scale, const double* dof, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Field field
    cdef double largest = 0
    cdef int exponent = 0
    cdef Py_ssize_t i
    for i in range(n):
        if not (fabs(location[i]) <= DBL_MAX and 0 < scale[i] <= DBL_MAX and dof[i] >= 1):
            with gil:
                raise ValueError(
                    "Student's t needs a finite location, a finite scale above 0 and at least 1 "
                    f"degree of freedom, got {location[i]}, {scale[i]} and {dof[i]}"
                )
        largest = max(largest, fabs(location[i]), scale[i])
    # An exact change of unit, which leaves room for the longest tails and the narrowest peaks.
    frexp(largest, &exponent)
    cdef double factor = ldexp(1, min(900 - exponent, 1000))
    open_field(&field, &STUDENT, n)
    for i in range(n):
        out[i] = enter(
            &field, location[i] * factor, max(scale[i] * factor, 1e-290), min(dof[i], 1e18)
        )
    return settle(&field, n, out)
