from cbandit.policies.numerics.quadrature_sweep cimport Family

cdef Family BETA  # A contender's parameters are a and b.
cdef Family STUDENT  # They are the location, the scale and the degrees of freedom.
