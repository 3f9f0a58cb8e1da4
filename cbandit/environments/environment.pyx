"""The base of every environment. Its hooks forward to the methods of a Python subclass."""

from cbandit.core.engine.contract cimport Learner
from cbandit.core.inputs.arrays cimport data_of, float_column, is_bare
from cbandit.core.inputs.checks cimport real
from cbandit.core.inputs.labels cimport Labels, counts_up, make_labels, position_of
from cbandit.core.random.rng cimport Xoshiro256

import numpy as np

from cbandit.core.inputs.arrays import float_array
from cbandit.core.describe import abridge
from cbandit.core.inputs.float_labels import nearest_hint
from cbandit.core.inputs.labels import UnknownArmError
from cbandit.core.inputs.per_arm import in_order


cdef object matrix(str requirement, object rows):
    """A two-dimensional float64 copy."""
    try:
        array = np.array(float_array(rows), order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{requirement}: {error}") from None
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{requirement}, not the shape {array.shape}")
    return array


cdef int check_new(Environment environment) except -1:
    if environment.labels is not None:
        raise RuntimeError("this environment is already set up: make a new one instead")
    return 0


cdef Labels labels_of(Environment environment):
    if environment.labels is None:
        raise RuntimeError(f"{type(environment).__name__}.__init__ must call Environment.__init__")
    return environment.labels


cdef bint is_numbered(Labels labels) except -1:
    """Whether the labels are 0 to n - 1. After remove_arm, even such labels are kept in a list."""
    return labels.names is None or counts_up(labels.names)


cdef bint has_totals(Environment environment) except -1:
    return environment.mean != NULL and not observes(environment) and (
        <void*>environment.total != <void*>Environment.total or hasattr(environment, "total")
    )


cdef bint observes(Environment environment) except -1:
    return (
        <void*>environment.observe != <void*>Environment.observe or hasattr(environment, "observe")
    )


cdef double call_python(
    Environment environment, str hook, Py_ssize_t arm, int64_t number, Rng* rng
) except? -1e308:
    """Call a Python hook with a NumPy generator that continues the run's random stream."""
    if environment.numpy_rng is None:
        environment.numpy_rng = np.random.Generator(Xoshiro256(0))
    cdef Xoshiro256 bit_generator = environment.numpy_rng.bit_generator
    bit_generator.own = rng[0]
    result = getattr(environment, hook)(arm, number, environment.numpy_rng)
    rng[0] = bit_generator.own
    return real(f"the result of {hook}()", result)


def _restore(cls, arms, means):
    environment = Environment.__new__(cls)
    Environment.__init__(environment, arms, means)
    return environment


cdef class Environment:
    """The base of every environment. Subclass it to simulate rewards of your own.

    Define `reward(arm, t, rng)`, where `arm` is a position, `t` counts rounds from 0 and `rng` is a
    NumPy generator. An adaptive adversary also defines `observe(arm, reward)`. With `means`, you
    may define `total(arm, n, rng)`, the sum of n rewards, so that `reward` is called only for the
    arm played.

    Args:
        arms: A number of arms, or their labels.
        means: Each arm's expected reward. With them, regret is measured against the best mean;
            without, against the best fixed arm.

    Raises:
        TypeError: If the class has no `reward` method.
        ValueError: If `means` is not one finite number for each arm.

    Example:
        >>> class Waits(cb.Environment):
        ...     def reward(self, arm, t, rng):
        ...         return rng.exponential(1 + arm)
        >>> cb.simulate(cb.Fixed(2, weights=[1, 0]), Waits(2, [1, 2]), 10, seed=0).regret[-1].item()
        10.0
    """

    def __init__(self, arms, means=None):
        if <void*>self.reward == <void*>Environment.reward and not hasattr(self, "reward"):
            raise TypeError(f"{type(self).__name__} needs a method reward(arm, t, rng)")
        cdef Labels labels = make_labels(arms)
        if means is not None:
            if not is_bare(means):
                means = in_order("means", means, labels.as_tuple(), source=arms)
            means = float_column("means", means, labels.n).copy()
            is_finite = np.abs(means) <= 1e100
            if not is_finite.all():
                arm = np.argmin(is_finite)
                label = labels.as_tuple()[arm]
                raise ValueError(f"the mean of arm {label!r} must be finite, not {means[arm]}")
        check_new(self)
        self.labels, self.n_arms, self.mean_array = labels, labels.n, means
        self.mean = NULL if means is None else <double*>data_of(means)

    @property
    def arms(self):
        """The labels, as a tuple."""
        return labels_of(self).as_tuple()

    @property
    def means(self):
        """Each arm's expected reward, or None if that is not constant."""
        return None if self.mean_array is None else self.mean_array.copy()

    @property
    def rounds(self):
        """The horizon to simulate when none is given, or None."""
        return None

    def _phases(self, horizon, duration=None):
        """A list of (end, environment): each is in force until round `end`, up to the horizon."""
        return [(horizon, self)]

    def _best_totals(self, steps):
        """The best fixed arm's total after each number of rounds, if known beforehand."""
        return None

    def _visitors(self, features):
        """What a run plays against if rounds have contexts, coded for these features; or None."""
        return None

    def _slots(self, Learner policy not None):
        """This environment's position for each of the policy's arms.

        Arms are matched by label. If the labels differ and one side's are 0 to n - 1, they are
        matched by position instead. Floats that equal 0 to n - 1 in another order could mean
        either, and are refused.
        """
        cdef Labels ours = labels_of(self), theirs = policy.labels
        if theirs is None:
            raise RuntimeError(f"{type(policy).__name__}.__init__ must call Policy.__init__")
        if ours.n != theirs.n:
            raise ValueError(f"the policy has {theirs.n} arms, but the environment has {ours.n}")
        if ours.names == theirs.names:
            return np.arange(ours.n)
        labels = theirs.as_tuple()
        try:
            slots = np.array([position_of(ours, label) for label in labels], np.intp)
        except UnknownArmError:
            if is_numbered(ours) or is_numbered(theirs):
                return np.arange(ours.n)
            label = next(label for label in labels if not ours.has(label))
            hint = nearest_hint(label, ours.names)
            raise ValueError(
                f"the policy's arm {label!r} is not one of the environment's{hint}"
            ) from None
        is_reordered = (slots != np.arange(ours.n)).any()
        if is_reordered and (is_numbered(ours) or is_numbered(theirs)):
            if float in map(type, labels + ours.as_tuple()):
                raise ValueError(
                    "the float labels could be matched to the numbered arms by value or by "
                    "position, which differ: give the policy and the environment the same labels"
                )
        return slots

    def _by_arm(self, values):
        """Per-arm values as a constructor takes them: a mapping if the arms have labels."""
        return values if labels_of(self).names is None else dict(zip(self.arms, values))

    def __reduce__(self):
        if <void*>self.reward != <void*>Environment.reward:
            raise TypeError(f"{type(self).__name__} needs a __reduce__ to be copied or pickled")
        return _restore, (type(self), self.arms, self.means), getattr(self, "__dict__", None)

    def __repr__(self):
        if self.labels is None:
            return object.__repr__(self)
        if self.mean_array is None:
            return f"<{type(self).__name__} with {self.n_arms:,} arms>"
        return f"<{type(self).__name__} with means {abridge(self._by_arm(self.means.tolist()))}>"

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        with gil:
            return call_python(self, "reward", arm, t, rng)

    cdef double total(self, Py_ssize_t arm, int64_t n, Rng* rng) except? -1e308 nogil:
        with gil:
            return call_python(self, "total", arm, n, rng)

    cdef int observe(self, Py_ssize_t arm, double reward) except -1 nogil:
        with gil:
            getattr(self, "observe")(arm, reward)
        return 0
