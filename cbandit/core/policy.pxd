from cbandit.core.base cimport BasePolicy


cdef class Policy(BasePolicy):  # Learner, in engine/contract.pxd, has the fields and the hooks.
    pass
