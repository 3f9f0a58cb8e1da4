# The largest of n scores that change one at a time, in O(log n), with ties broken uniformly.
# Unlike a kinetic tournament it holds the scores themselves, so it calls nothing to compare them.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from cbandit.core.random.rng cimport Rng


ctypedef struct Best:  # Of the items under a node.
    double score
    int32_t item  # One that has this score.
    int32_t ties  # How many have it.

ctypedef struct MaxTree:
    Best* nodes  # nodes[1] is the root; node i has children 2i and 2i + 1; item i is nodes[n + i].
    Py_ssize_t n

# To fill a tree: resize it, call maxtree_put for every item, then call maxtree_build.
cdef int maxtree_resize(MaxTree* tree, Py_ssize_t n) except -1 nogil
cdef void maxtree_build(MaxTree* tree) noexcept nogil
cdef Py_ssize_t maxtree_break_tie(const MaxTree* tree, Rng* rng) noexcept nogil
cdef void maxtree_free(MaxTree* tree) noexcept nogil


cdef inline Best better(Best a, Best b) noexcept nogil:
    """It has no branch, since none could be predicted."""
    cdef int32_t keep_a = -<int32_t>(a.score >= b.score), keep_b = -<int32_t>(b.score >= a.score)
    return Best(
        max(a.score, b.score), b.item ^ ((a.item ^ b.item) & keep_a),
        (a.ties & keep_a) + (b.ties & keep_b),
    )


cdef inline void maxtree_put(MaxTree* tree, Py_ssize_t item, double score) noexcept nogil:
    tree.nodes[tree.n + item] = Best(score, <int32_t>item, 1)


cdef inline void maxtree_set(MaxTree* tree, Py_ssize_t item, double score) noexcept nogil:
    cdef Best* nodes = tree.nodes
    cdef Best best = Best(score, <int32_t>item, 1)
    cdef size_t node = tree.n + item
    nodes[node] = best
    while node > 1:
        best = better(best, nodes[node ^ 1])
        node >>= 1
        nodes[node] = best


cdef inline double maxtree_score(const MaxTree* tree, Py_ssize_t item) noexcept nogil:
    return tree.nodes[tree.n + item].score


cdef inline double maxtree_best_besides(const MaxTree* tree, Py_ssize_t item) noexcept nogil:
    cdef size_t node = tree.n + item
    cdef double score = -INFINITY
    while node > 1:
        score = max(score, tree.nodes[node ^ 1].score)
        node >>= 1
    return score


cdef inline Py_ssize_t maxtree_draw(const MaxTree* tree, Rng* rng) noexcept nogil:
    return maxtree_break_tie(tree, rng) if tree.nodes[1].ties > 1 else tree.nodes[1].item


cdef inline double maxtree_chance(const MaxTree* tree, Py_ssize_t item) noexcept nogil:
    return (maxtree_score(tree, item) == tree.nodes[1].score) / <double>tree.nodes[1].ties
