from cbandit.core.learner cimport Learner


cdef dict to_record(Learner policy)  # the caller holds the lock
