"""Building and freeing sum trees. Updates and draws are inline in sumtree.pxd."""

from libc.string cimport memset

from cbandit.core.memory cimport free_block, resize_block


cdef int sumtree_resize(SumTree* tree, Py_ssize_t n) except -1 nogil:
    cdef Py_ssize_t width = 1
    while width < n:
        width *= 2
    if width != tree.width:
        resize_block(&tree.nodes, 2 * width * sizeof(double))
        tree.width = width
    memset(sumtree_weights(tree) + n, 0, (width - n) * sizeof(double))
    return 0


cdef void sumtree_build(SumTree* tree) noexcept nogil:
    cdef Py_ssize_t node
    for node in range(tree.width - 1, 0, -1):
        tree.nodes[node] = tree.nodes[2 * node] + tree.nodes[2 * node + 1]


cdef void sumtree_free(SumTree* tree) noexcept nogil:
    free_block(tree.nodes)
    tree[0] = SumTree(NULL, 0)
