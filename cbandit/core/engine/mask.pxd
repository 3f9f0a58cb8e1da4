# Which arms a policy's `pick` may see. A batch hides the arms that are unavailable or already
# picked, so that each of its draws can still take the policy's fast path.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of


cdef int start_hiding(Learner policy, const Py_ssize_t* pool, Py_ssize_t n) except -1 nogil
cdef void hide_arm(Learner policy, Py_ssize_t arm) noexcept nogil
cdef void stop_hiding(Learner policy, const Py_ssize_t* picked, Py_ssize_t n) noexcept nogil

cdef Py_ssize_t any_visible(Learner policy) noexcept nogil  # Uniformly at random.
# The visible arms in increasing order, and room for a weight each. The next call overwrites them.
cdef const Py_ssize_t* list_visible(Learner policy) except NULL nogil
cdef double* scratch_weights(Learner policy) except NULL nogil


cdef inline const char* hidden_arms(Learner policy) noexcept nogil:
    """A flag for each arm, or NULL outside a call that hides any."""
    return engine_of(policy).hidden


cdef inline bint is_hidden(Learner policy, Py_ssize_t arm) noexcept nogil:
    return hidden_arms(policy) != NULL and hidden_arms(policy)[arm]


cdef inline Py_ssize_t count_visible(Learner policy) noexcept nogil:
    return policy.stats.n_arms - engine_of(policy).n_hidden
