# cython: cdivision=True
# The matrix loops that vector.pxd describes, for each build of vector_kernels to compile.
#
# The four rows of a triangle's block have one length, so they go through a loop together and share
# its loads. Rows after the last whole block go one by one.

from libc.math cimport sqrt

from cbandit.core.native.quads cimport (
    Quad,
    quad_add,
    quad_at,
    quad_multiply,
    quad_of,
    quad_store,
    quad_sums,
)
from cbandit.core.native.triangle cimport padded, row_start


cdef inline Quad plus_product(Quad total, Quad a, Quad b) noexcept nogil:
    return quad_add(total, quad_multiply(a, b))


cdef inline void add_product(double* cells, Quad a, Quad b) noexcept nogil:
    quad_store(cells, plus_product(quad_at(cells), a, b))


cdef inline void add_to_row(double* row, const double* x, Py_ssize_t n, double a) noexcept nogil:
    """row += a x, where n is padded."""
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        add_product(row + j, quad_of(a), quad_at(x + j))


cdef inline void add_to_rows(
    double* row, Py_ssize_t stride, Py_ssize_t growth, const double* x, Py_ssize_t n, Quad factors
) noexcept nogil:
    """The same for four rows, each with its factor. Each is `growth` longer than the last."""
    cdef double[4] factor
    quad_store(factor, factors)
    cdef Quad cells, a = quad_of(factor[0]), b = quad_of(factor[1])
    cdef Quad c = quad_of(factor[2]), d = quad_of(factor[3])
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        cells = quad_at(x + j)
        add_product(row + j, a, cells)
        add_product(row + j + stride, b, cells)
        add_product(row + j + 2 * stride + growth, c, cells)
        add_product(row + j + 3 * (stride + growth), d, cells)


cdef inline void square(const double* z, Py_ssize_t n, double* out) noexcept nogil:
    """A cell left of the diagonal block also stands for its mirror image, so it counts twice."""
    cdef Py_ssize_t i, j, k, length
    cdef Quad cells, a, b, c, d
    for i in range(0, n & -4, 4):
        length = i + 4
        a, b, c, d = quad_of(z[i]), quad_of(z[i + 1]), quad_of(z[i + 2]), quad_of(z[i + 3])
        for j in range(0, length, 4):
            cells = quad_at(z + j)
            if j < i:
                cells = quad_add(cells, cells)
            quad_store(out + j, quad_multiply(a, cells))
            quad_store(out + j + length, quad_multiply(b, cells))
            quad_store(out + j + 2 * length, quad_multiply(c, cells))
            quad_store(out + j + 3 * length, quad_multiply(d, cells))
        out += 4 * length
    i = n & -4
    for k in range(i, n):
        a = quad_of(2.0 * z[k])
        for j in range(0, i, 4):
            quad_store(out + j, quad_multiply(a, quad_at(z + j)))
        quad_store(out + i, quad_multiply(quad_of(z[k]), quad_at(z + i)))
        out += i + 4


cdef inline void multiply(
    const double* V, const double* z, Py_ssize_t n, double* out
) noexcept nogil:
    """A cell left of the diagonal block adds to the result's row, and also to that of its
    column."""
    cdef Py_ssize_t i, j, k, length
    cdef Quad cells, a, b, c, d, za, zb, zc, zd, va, vb, vc, vd
    cdef Quad[4] totals
    for i in range(0, n & -4, 4):
        length, cells = i + 4, quad_at(z + i)
        za, zb, zc, zd = quad_of(z[i]), quad_of(z[i + 1]), quad_of(z[i + 2]), quad_of(z[i + 3])
        a = quad_multiply(quad_at(V + i), cells)
        b = quad_multiply(quad_at(V + i + length), cells)
        c = quad_multiply(quad_at(V + i + 2 * length), cells)
        d = quad_multiply(quad_at(V + i + 3 * length), cells)
        for j in range(0, i, 4):
            cells, va, vb = quad_at(z + j), quad_at(V + j), quad_at(V + j + length)
            vc, vd = quad_at(V + j + 2 * length), quad_at(V + j + 3 * length)
            a, b = plus_product(a, va, cells), plus_product(b, vb, cells)
            c, d = plus_product(c, vc, cells), plus_product(d, vd, cells)
            va = plus_product(quad_multiply(va, za), vb, zb)
            vc = plus_product(quad_multiply(vc, zc), vd, zd)
            quad_store(out + j, quad_add(quad_at(out + j), quad_add(va, vc)))
        quad_store(out + i, quad_sums(a, b, c, d))
        V += 4 * length
    i = n & -4
    if i == n:
        return
    totals[0] = totals[1] = totals[2] = totals[3] = quad_of(0.0)
    for k in range(n - i):
        a = quad_multiply(quad_at(V + i), quad_at(z + i))
        for j in range(0, i, 4):
            a = plus_product(a, quad_at(V + j), quad_at(z + j))
            add_product(out + j, quad_at(V + j), quad_of(z[i + k]))
        totals[k] = a
        V += i + 4
    quad_store(out + i, quad_sums(totals[0], totals[1], totals[2], totals[3]))


cdef inline void add_square(double* V, const double* u, Py_ssize_t n, double factor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, n & -4, 4):
        add_to_rows(V, i + 4, 0, u, i + 4, quad_multiply(quad_of(factor), quad_at(u + i)))
        V += 4 * (i + 4)
    for i in range(n & -4, n):
        add_to_row(V, u, padded(n), factor * u[i])
        V += padded(n)


cdef inline void dots(
    const double* matrix, Py_ssize_t width, const Py_ssize_t* rows, Py_ssize_t n,
    const double* vector, double* out,
) noexcept nogil:
    """Five rows go at once. The last is repeated to make up the number."""
    cdef Py_ssize_t i, j, k
    cdef Py_ssize_t[5] chosen
    cdef const double* row[5]
    cdef double[8] sums
    cdef Quad cells, a, b, c, d, e
    for i in range(0, n, 5):
        for k in range(5):
            chosen[k] = rows[min(i + k, n - 1)]
            row[k] = matrix + chosen[k] * width
        a = b = c = d = e = quad_of(0.0)
        for j in range(0, width, 4):
            cells = quad_at(vector + j)
            a = plus_product(a, quad_at(row[0] + j), cells)
            b = plus_product(b, quad_at(row[1] + j), cells)
            c = plus_product(c, quad_at(row[2] + j), cells)
            d = plus_product(d, quad_at(row[3] + j), cells)
            e = plus_product(e, quad_at(row[4] + j), cells)
        quad_store(sums, quad_sums(a, b, c, d))
        quad_store(sums + 4, quad_sums(e, e, e, e))
        for k in range(5):
            out[chosen[k]] = sums[k]


cdef inline void dots_by_four(
    const double* matrix, Py_ssize_t width, const Py_ssize_t* rows, Py_ssize_t n,
    const double* vectors, double* out,
) noexcept nogil:
    """Three rows by four vectors fill the registers."""
    cdef Py_ssize_t i, j, k, v
    cdef const double* row[3]
    cdef Quad[3] cells
    cdef Quad[3][4] sums
    cdef Quad vector
    for i in range(0, n, 3):
        for k in range(3):
            row[k] = matrix + rows[min(i + k, n - 1)] * width
            sums[k][0] = sums[k][1] = sums[k][2] = sums[k][3] = quad_of(0.0)
        for j in range(0, width, 4):
            for k in range(3):
                cells[k] = quad_at(row[k] + j)
            for v in range(4):
                vector = quad_at(vectors + v * width + j)
                for k in range(3):
                    sums[k][v] = plus_product(sums[k][v], cells[k], vector)
        for k in range(3):
            vector = quad_sums(sums[k][0], sums[k][1], sums[k][2], sums[k][3])
            quad_store(out + 4 * rows[min(i + k, n - 1)], vector)


cdef inline void add_corner(
    double* row, Py_ssize_t i, const double* y, double weight
) noexcept nogil:
    """The cells of rows i to i + 3 that lie in the diagonal block."""
    cdef double a = y[0], b = y[1], c = y[2], d = y[3]
    row[0] += weight * a * a
    row += i + 1
    row[0], row[1] = row[0] + weight * b * a, row[1] + weight * b * b
    row += i + 2
    row[0], row[1] = row[0] + weight * c * a, row[1] + weight * c * b
    row[2] += weight * c * c
    add_product(row + i + 3, quad_of(weight * d), quad_at(y))


cdef inline void add_products(
    double* sums, const double* y, Py_ssize_t n, double weight
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double factor
    for i in range(0, n & -4, 4):
        if y[i] != 0 or y[i + 1] != 0 or y[i + 2] != 0 or y[i + 3] != 0:  # Most indicators are 0.
            add_to_rows(sums, i + 1, 1, y, i, quad_multiply(quad_of(weight), quad_at(y + i)))
            add_corner(sums + i, i, y + i, weight)
        sums += 4 * i + 10
    for i in range(n & -4, n):
        factor = weight * y[i]
        add_to_row(sums, y, n & -4, factor)
        for j in range(n & -4, i + 1):
            sums[j] += factor * y[j]
        sums += i + 1


cdef inline void sweep(double* V, Py_ssize_t n, const double* least, double* work) noexcept nogil:
    """The pivot's row is scaled by a square root, so that diagonal blocks stay exactly
    symmetric."""
    cdef Py_ssize_t i, pivot, length
    cdef double root
    cdef double* row
    for i in range(n, padded(n)):
        work[i] = 0.0
    for pivot in range(n - 1):
        row, length = V + row_start(pivot), min(padded(pivot + 1), n)
        root = 1.0 / sqrt(max(row[pivot], least[pivot]))
        for i in range(length):
            work[i] = root * row[i]
        for i in range(length, n):
            work[i] = root * V[row_start(i) + pivot]
        add_square(V, work, n, -1.0)
        for i in range(length):
            row[i] = root * work[i]
        for i in range(pivot & -4, n):
            V[row_start(i) + pivot] = root * work[i]
        row[pivot] = -root * root
