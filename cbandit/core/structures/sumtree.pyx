"""Building and freeing sum trees. Updates and draws are inline in sumtree.pxd."""

from libc.string cimport memset

from cbandit.core.native.memory cimport free_block, resize_block


cdef int sumtree_resize(SumTree* tree, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t width = 1
    if n == tree.n:
        return 0
    while width < n:
        width *= 2
    if width != tree.width:
        resize_block(&tree.nodes, 2 * width * sizeof(double))
    tree.width, tree.n = width, n
    memset(sumtree_weights(tree) + n, 0, (width - n) * sizeof(double))
    return 0


cdef void sumtree_build(SumTree* tree) noexcept nogil:
    cdef double* nodes = tree.nodes
    cdef Py_ssize_t node
    for node in range(tree.width - 1, 0, -1):
        nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


cdef Py_ssize_t sumtree_last_before(const SumTree* tree, Py_ssize_t item) noexcept nogil:
    """The nearest item of positive weight to the left."""
    while item > 0 and not tree.nodes[tree.width + item] > 0:
        item -= 1
    return item


cdef void sumtree_free(SumTree* tree) noexcept nogil:
    free_block(tree.nodes)
    tree[0] = SumTree(NULL, 0, 0)
