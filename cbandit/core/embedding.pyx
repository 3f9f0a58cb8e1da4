"""The errors of embedding.pxd, kept out of its inline functions."""

from cbandit.core.serving cimport check_single_rewards


cdef int refuse_update(Learner policy, Py_ssize_t arm) except -1 nogil:
    with gil:
        check_single_rewards(policy)
        raise IndexError(f"there is no position {arm}: the policy has {policy.stats.n_arms} arms")
