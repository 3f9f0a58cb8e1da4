# A shortcut for z' V z where most of z is 0, as with categories: only those cells of V are read.

from cbandit.core.native.triangle cimport row_start


cdef inline bint is_sparse(const double* z, Py_ssize_t size) noexcept nogil:
    """Reading a scattered cell costs about as much as four in a row."""
    cdef Py_ssize_t j, n = 0
    for j in range(size):
        n += z[j] != 0
    return 2 * n * (n + 1) < row_start(size)


cdef inline void list_nonzero(const double* z, Py_ssize_t size, double* entries) noexcept nogil:
    """Write how many cells are not 0, and then the column and value of each."""
    cdef Py_ssize_t j, n = 0
    for j in range(size):
        entries[2 * n + 1], entries[2 * n + 2] = j, z[j]
        n += z[j] != 0
    entries[0] = n


cdef inline void sparse_forms(
    const double* triangles, const double* z, Py_ssize_t size, const Py_ssize_t* arms, Py_ssize_t n,
    double* work, double* out,
) noexcept nogil:
    """out[arm] = z' V z for each arm's triangle V. `work` has room for a triangle and 3 vectors."""
    cdef double* pairs = work + 2 * size + 1  # Each is a place in a triangle, and a factor.
    cdef Py_ssize_t i, j, k, arm, n_pairs = 0
    cdef const double* V
    cdef double even, odd
    list_nonzero(z, size, work)
    for i in range(<Py_ssize_t>work[0]):
        k = row_start(<Py_ssize_t>work[2 * i + 1])
        for j in range(i + 1):
            pairs[2 * n_pairs] = k + work[2 * j + 1]
            pairs[2 * n_pairs + 1] = (2.0 if j < i else 1.0) * work[2 * i + 2] * work[2 * j + 2]
            n_pairs += 1
    pairs[2 * n_pairs] = pairs[2 * n_pairs + 1] = 0.0  # So that they can be taken two at a time.
    for arm in arms[:n]:
        V, even, odd = triangles + arm * row_start(size), 0.0, 0.0
        for k in range(0, 2 * n_pairs, 4):
            even += V[<Py_ssize_t>pairs[k]] * pairs[k + 1]
            odd += V[<Py_ssize_t>pairs[k + 2]] * pairs[k + 3]
        out[arm] = even + odd
