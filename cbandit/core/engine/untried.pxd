# The arms that have had fewer than traits.trial_pulls, and so come before the policy's own rule.
# They are kept in a sum tree, which exists only while there are any.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.internals cimport engine_of
from cbandit.core.engine.mask cimport is_hidden
from cbandit.core.state.stats cimport exposure


# How many of these arms are untried, and the one of that rank. NULL stands for all visible arms.
cdef Py_ssize_t count_untried(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil
cdef Py_ssize_t nth_untried(Learner policy, const Py_ssize_t* arms, Py_ssize_t rank) noexcept nogil
cdef void update_untried(Learner policy, Py_ssize_t arm) noexcept nogil


cdef inline bint is_untried(Learner policy, Py_ssize_t arm) noexcept nogil:
    """For one trial any count above 0 will do, since a discount at once shrinks a count of 1."""
    cdef double pulls = exposure(&policy.stats, arm), trials = policy.traits.trial_pulls
    if trials > 1:
        return pulls < trials * policy.stats.scale and not is_hidden(policy, arm)
    return pulls <= 0 < trials and not is_hidden(policy, arm)


cdef inline void review_untried(Learner policy, Py_ssize_t arm) noexcept nogil:
    """Call after the arm's pulls have changed, or it has been hidden or shown."""
    if engine_of(policy).n_untried > 0:
        update_untried(policy, arm)
    elif is_untried(policy, arm):
        engine_of(policy).n_untried = -1
