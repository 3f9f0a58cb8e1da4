from cbandit.core.engine.contract cimport Learner


cdef class BasePolicy(Learner):
    pass
