"""Default hooks. Those that a Python subclass may supply forward to its methods."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy

from cbandit.core.engine.internals cimport Engine, engine_of
from cbandit.core.engine.mask cimport count_visible, list_visible
from cbandit.core.engine.weighing cimport chance_by_weight, draw_by_weight
from cbandit.core.inputs.arrays cimport data_of, float_column
from cbandit.core.native.memory cimport free_block
from cbandit.core.state.lock cimport lock_end
from cbandit.core.structures.sumtree cimport sumtree_free

import numpy as np

if sizeof(Engine) > ENGINE_WORDS * sizeof(uint64_t):
    raise ImportError("the engine's state has outgrown its place in Learner")


cdef object python_hook(Learner policy, str name, str purpose):
    hook = getattr(policy, name, None)
    if hook is None:
        raise TypeError(f"{type(policy).__name__} needs a method named {name} {purpose}")
    return hook


cdef int weigh_in_python(
    Learner policy, const Py_ssize_t* arms, Py_ssize_t n, double* out
) except -1:
    positions = np.empty(n, np.intp)
    memcpy(data_of(positions), arms, n * sizeof(Py_ssize_t))
    weights = python_hook(policy, "weigh", "to choose arms")(positions)
    weights = float_column("the result of weigh()", weights, n)
    memcpy(out, data_of(weights), n * sizeof(double))
    return 0


@cython.no_gc_clear
cdef class Learner:
    """The fields and hooks of every policy."""

    def __dealloc__(self):
        cdef Engine* engine = engine_of(self)
        lock_end(&engine.lock)
        free_block(engine.flags)
        free_block(engine.scratch_arms)
        free_block(engine.scratch_weights)
        sumtree_free(&engine.untried)

    cdef int weigh(self, const Py_ssize_t* arms, Py_ssize_t n, double* out) except -1 nogil:
        with gil:
            return weigh_in_python(self, arms, n, out)

    cdef Py_ssize_t pick(self) except -1 nogil:
        return self.pick_among(list_visible(self), count_visible(self))

    cdef Py_ssize_t pick_among(self, const Py_ssize_t* arms, Py_ssize_t n) except -1 nogil:
        cdef double chance = 0.0
        return draw_by_weight(self, arms, n, &chance)

    cdef double chance(self, Py_ssize_t arm) except -1 nogil:
        return chance_by_weight(self, list_visible(self), count_visible(self), arm)

    cdef int declare(self, Schema schema) except -1:
        return 0

    cdef dict parameters(self):
        return {}

    cdef int admit(self, Py_ssize_t arm, dict settings) except -1:
        if hasattr(self, "admit"):
            getattr(self, "admit")(arm, **settings)
        elif settings:
            raise TypeError(f"{type(self).__name__}.add_arm() takes no {', '.join(settings)}")
        return 0

    cdef int learn(self, Py_ssize_t arm, double reward, double propensity) except -1 nogil:
        with gil:
            getattr(self, "learn")(arm, reward, None if isnan(propensity) else propensity)
        return 0

    cdef int amend(self, Py_ssize_t arm, double old, double new, double propensity) except -1:
        hook = python_hook(self, "amend", "to revise what its learn() has seen")
        hook(arm, old, new, None if isnan(propensity) else propensity)
        return 0

    cdef int age(self, double factor) except -1:
        python_hook(self, "age", "to forget what its learn() has seen")(factor)
        return 0

    cdef int refresh(self) except -1 nogil:
        return 0

    cdef void touch(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef int learn_all(self, const double* rewards) except -1 nogil:
        raise TypeError("this policy learns one reward at a time: call update(arm, reward)")

    cdef void absorb(self, bint replaced) noexcept nogil:
        pass

    cdef bint selection_matters(self, Py_ssize_t arm) noexcept nogil:
        return True

    cdef double unheeded_rewards(self) noexcept nogil:
        return 0.0 if self.traits.learns else INFINITY

    cdef Py_ssize_t round_cost(self) noexcept nogil:
        return self.stats.n_arms

    cdef void see(self, const double* context) noexcept nogil:
        pass

    cdef void add_row(
        self, Py_ssize_t arm, double reward, double weight, bint fresh
    ) noexcept nogil:
        pass

    cdef void fade(self, double factor) noexcept nogil:
        pass
