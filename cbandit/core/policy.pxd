from cbandit.core.engine.contract cimport Learner


cdef class Policy(Learner):  # Learner has the fields and the hooks
    pass
