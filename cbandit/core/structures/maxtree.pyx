"""The tree of maxima: its memory, building it, and breaking ties."""

from cbandit.core.native.intrinsics cimport prefetch
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_below


cdef int maxtree_resize(MaxTree* tree, Py_ssize_t n) except -1 nogil:
    if n != tree.n:
        resize_block(&tree.nodes, 2 * n * sizeof(Best))
        tree.n = n
    return 0


cdef void maxtree_build(MaxTree* tree) noexcept nogil:
    cdef Py_ssize_t node
    for node in range(tree.n - 1, 0, -1):
        tree.nodes[node] = better(tree.nodes[2 * node], tree.nodes[2 * node + 1])


cdef Py_ssize_t maxtree_break_tie(const MaxTree* tree, Rng* rng) noexcept nogil:
    """Descend to the tied item of a random rank, as far as a node that holds no other."""
    cdef const Best* nodes = tree.nodes
    cdef Py_ssize_t on_left, node = 1, rank = rng_below(rng, nodes[1].ties)
    while nodes[node].ties > 1:
        if 8 * node + 7 < 2 * tree.n:  # Fetch three levels down.
            prefetch(nodes + 8 * node)
            prefetch(nodes + 8 * node + 4)
        on_left = nodes[2 * node].ties * (nodes[2 * node].score == nodes[node].score)
        node = 2 * node + (rank >= on_left)
        rank -= on_left * (node & 1)
    return nodes[node].item


cdef void maxtree_free(MaxTree* tree) noexcept nogil:
    free_block(tree.nodes)
    tree.nodes, tree.n = NULL, 0
