from cbandit.core.learner cimport Learner


cdef class Policy(Learner):  # Learner has the fields and the hooks
    pass
