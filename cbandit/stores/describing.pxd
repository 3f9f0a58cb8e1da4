from cbandit.core.engine.contract cimport Learner


# The part of a parcel that needs no look at the store. `last` is the previous one, or None.
cdef object parcel_of(Learner policy, object last)
