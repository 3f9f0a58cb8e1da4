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

cdef struct Race:
    const Family* family
    Contender* contenders
    Py_ssize_t size
    Contender** slots  # a hash table of the contenders, at most half full
    int slot_bits
    Point floor  # some arm is all but sure to draw above this


cdef int open_race(Race* race, const Family* family, Py_ssize_t n) except -1 nogil:
    if n < 1:
        raise ValueError("there must be at least one arm")
    race.family, race.size, race.slot_bits = family, 0, 1
    race.floor = point_at(family, -DBL_MAX, 0)
    while (<Py_ssize_t>1 << race.slot_bits) < 2 * n:
        race.slot_bits += 1
    race.contenders = <Contender*>malloc(n * sizeof(Contender))
    race.slots = <Contender**>calloc(<size_t>1 << race.slot_bits, sizeof(Contender*))
    if race.contenders == NULL or race.slots == NULL:
        free(race.contenders)
        free(race.slots)
        raise MemoryError()
    return 0


cdef inline Contender** find_slot(const Race* race, const double* parameters) noexcept nogil:
    """The slot of the contender with these parameters, or the empty slot where it belongs."""
    cdef uint64_t[3] words
    cdef uint64_t mixed = 0
    cdef int k
    memcpy(words, parameters, sizeof(words))
    for k in range(3):
        mixed = (mixed ^ (mixed >> 32) ^ words[k]) * 0x9E3779B97F4A7C15ULL
    cdef size_t slot = mixed >> (64 - race.slot_bits)
    while race.slots[slot] and memcmp(race.slots[slot].parameters, words, sizeof(words)):
        slot = (slot + 1) & ((<size_t>1 << race.slot_bits) - 1)
    return race.slots + slot


cdef Py_ssize_t enter(Race* race, double first, double second, double third) noexcept nogil:
    """Add an arm with these parameters. Returns the index of its contender, or HOPELESS."""
    cdef Contender* arm = race.contenders + race.size
    cdef double depth
    arm.parameters[0], arm.parameters[1], arm.parameters[2] = first, second, third
    if race.size and race.family.is_below(arm, &race.floor):
        return HOPELESS
    cdef Contender** slot = find_slot(race, arm.parameters)
    if slot[0] == NULL:
        slot[0] = arm
        race.size += 1
        arm.copies = 0
        race.family.describe(arm)
        # The reach is a free guess at the depth, which spares most arms the real one.
        if height_above(&race.floor, arm.centre) < -arm.reach:
            depth = race.family.depth(arm)
            if height_above(&race.floor, arm.centre) < -depth:
                race.floor = point_at(race.family, arm.centre, -depth)
    slot[0].copies += 1
    return slot[0] - race.contenders


cdef int settle(Race* race, Py_ssize_t n, double* out) except -1 nogil:
    """Replace what `enter` returned for each arm by its chance, and free the race."""
    cdef double total = 0
    cdef Py_ssize_t i
    free(race.slots)
    try:
        if race.size == 1:
            race.contenders[0].chance = 1
        else:
            integrate(race.family, race.contenders, race.size)
        for i in range(race.size):
            total += race.contenders[i].copies * race.contenders[i].chance
        for i in range(n):
            out[i] = 0 if out[i] < 0 else race.contenders[<Py_ssize_t>out[i]].chance / total
    finally:
        free(race.contenders)
    return 0


cdef int beta_win_chances(
    const double* a, const double* b, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Race race
    cdef Py_ssize_t i
    for i in range(n):
        if not (1e-100 <= a[i] <= 1e18 and 1e-100 <= b[i] <= 1e18):
            with gil:
                raise ValueError(f"Beta shapes must lie in [1e-100, 1e18], got {a[i]} and {b[i]}")
    open_race(&race, &BETA, n)
    for i in range(n):
        out[i] = enter(&race, a[i], b[i], 0)
    return settle(&race, n, out)


cdef int student_win_chances(
    const double* location, const double* scale, const double* dof, Py_ssize_t n, double* out
) except -1 nogil:
    cdef Race race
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
    open_race(&race, &STUDENT, n)
    for i in range(n):
        out[i] = enter(
            &race, location[i] * factor, max(scale[i] * factor, 1e-290), min(dof[i], 1e18)
        )
    return settle(&race, n, out)
