from cbandit.policies.numerics.quadrature_sweep cimport Family


cdef const Family* beta_family() noexcept nogil  # parameters: a, b
cdef const Family* student_family() noexcept nogil  # parameters: location, scale, dof
