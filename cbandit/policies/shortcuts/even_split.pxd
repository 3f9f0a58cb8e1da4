from cbandit.policies.bases.weights cimport WeightPolicy


cdef class EvenSplit(WeightPolicy):
    cdef bint even  # All weights are equal, and there is no tree.
