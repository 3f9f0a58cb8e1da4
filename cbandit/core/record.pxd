from cbandit.core.engine.contract cimport Learner


cdef str saved_name(type cls)
cdef dict to_record(Learner policy)  # the caller holds the lock
cdef type class_named(str name)
