# Weighted draws in O(log n). Every node is recomputed from its children, never adjusted, so
# the tree depends on the weights alone and not on the order in which they changed.

from cbandit.core.native.intrinsics cimport likely, unlikely
from cbandit.core.random.rng cimport Rng, rng_uniform


ctypedef struct SumTree:
    double* nodes  # nodes[1] is the root; node i has children 2i and 2i + 1
    Py_ssize_t width  # a power of two: item i is nodes[width + i]
    Py_ssize_t n

# To fill a tree: resize it, write the first n of sumtree_weights, then call sumtree_build.
cdef int sumtree_resize(SumTree* tree, Py_ssize_t n) except -1 nogil
cdef void sumtree_build(SumTree* tree) noexcept nogil
cdef Py_ssize_t sumtree_last_before(const SumTree* tree, Py_ssize_t item) noexcept nogil
cdef void sumtree_free(SumTree* tree) noexcept nogil


cdef inline double* sumtree_weights(SumTree* tree) noexcept nogil:
    return tree.nodes + tree.width


cdef inline double sumtree_total(const SumTree* tree) noexcept nogil:
    return tree.nodes[1]


cdef inline void sumtree_set(SumTree* tree, Py_ssize_t item, double weight) noexcept nogil:
    cdef double* nodes = tree.nodes
    cdef size_t node = tree.width + item
    nodes[node] = weight
    while node > 1:
        weight += nodes[node ^ 1]
        node >>= 1
        nodes[node] = weight


cdef inline Py_ssize_t sumtree_find(const SumTree* tree, double position) noexcept nogil:
    """The item at `position` when the weights are laid end to end; never one of weight 0."""
    cdef const double* nodes = tree.nodes
    cdef size_t node = 1, width = tree.width
    while node < width:
        node *= 2
        # `likely` keeps this a branch, which is well predicted once a few weights dominate.
        if likely(position >= nodes[node]):
            position -= nodes[node]
            node += 1
    if unlikely(not nodes[node] > 0):  # Rounding carried it past the end of a subtree.
        return sumtree_last_before(tree, node - width)
    return node - width


cdef inline double sumtree_before(const SumTree* tree, Py_ssize_t item) noexcept nogil:
    """The position at which an item starts."""
    cdef size_t node = tree.width + item
    cdef double position = 0.0
    while node > 1:
        if node & 1:
            position += tree.nodes[node - 1]
        node >>= 1
    return position


cdef inline Py_ssize_t sumtree_draw(const SumTree* tree, Rng* rng) noexcept nogil:
    return sumtree_find(tree, rng_uniform(rng) * sumtree_total(tree))
