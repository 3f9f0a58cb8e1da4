from cbandit.core.engine.contract cimport Learner


# Give the policy what a summary holds, plus its `later` changes. It had these `keys` and `settings`
# when the sync began. With `wholly`, it takes the store's settings in place of its own. Returns
# False, having changed nothing, if that would leave it no arm.
cdef bint adopt(
    Learner policy, object summary, object keys, object settings, tuple later, bint wholly
) except -1
cdef Learner blank_of(str name, object arms, dict settings, dict attributes)
