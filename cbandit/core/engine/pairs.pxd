# How much each pair of a few arms was shown together, in a form that adds up across workers.
#
# Workers may have different arms in different orders, so a table by position would not add up.
# Instead each label has a fixed random *signature* s, a vector that starts with a 1. A period with
# N pulls adds u u' / N to a matrix, where u is the sum of n_i s_i, and adds the sum of C_i s_i to a
# vector, where C_i is the arm's centred sum. While there have been no more arms than a signature
# has cells, solving by the signatures gives back the sums of each n_i n_j / N and each C_i.

from cbandit.core.inputs.labels cimport Labels

cdef enum:
    FEW_ARMS = 16  # The cells of a signature.
    PAIR_CELLS = 152  # The matrix's lower triangle, row by row, and then the vector.


# Writes the seed of each arm's signature, if the arms are few.
cdef int find_seeds(Labels labels, double* seeds) except -1
cdef void add_pairs(
    double* cells, const double* seeds, const double* pulls, const double* centred,
    Py_ssize_t n_arms, double sign,
) noexcept nogil
