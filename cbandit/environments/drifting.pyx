"""Click rates that change smoothly with time."""

cimport cython
from libc.math cimport M_PI, ceil, cos, exp, sin, sqrt
from libc.stdint cimport int64_t

from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.checks cimport real, real_between, whole
from cbandit.core.random.rng cimport Rng, Xoshiro256, rng_uniform
from cbandit.environments.environment cimport Environment, check_new

import numpy as np

from cbandit.core.describe import abridge
from cbandit.core.inputs.times import as_seconds, seconds_in
from cbandit.environments.stochastic import Bernoulli

cdef enum:
    WAVES = 8  # for each arm
    # These are phases in the shortest period. There are fewer than SMOOTH only to save memory.
    SMOOTH = 64
    ROUGH = 8
    MAX_PHASES = 100_000
    MAX_MEANS = 10_000_000  # in all phases together

cdef double WEEK = 7 * 86_400.0


cdef double elapsed(object time) except? -1:
    time = as_seconds(time)
    if isinstance(time, (bool, str, np.datetime64)) or not hasattr(time, "__float__"):
        raise TypeError(f"a time since the start must be a timedelta or seconds, not {time!r}")
    return real_between("a time since the start, in seconds,", time, 0, 1e11)


def _restore(means, drift, timescale, weekly, seed):
    return Drifting(means, drift=drift, timescale=timescale, weekly=weekly, seed=seed)


@cython.final
cdef class Drifting(Environment):
    """Rewards of 1 or 0, at rates that wander smoothly and share a weekly cycle.

    At time t, an arm's log-odds are logit(mean) + drift * z(t) + weekly * sin(2 pi t / week). Each
    arm has its own z, a sum of eight random sinusoids with mean 0 and variance 1. A simulation
    needs a `duration`, and measures regret against the best arm of each round.

    Args:
        means: The rates to wander around, as a sequence or a mapping from label to rate.
        drift: The standard deviation of the wandering, in log-odds. At 0.3, a small rate is
            typically 30% away from its mean.
        timescale: The time after which an arm's z is uncorrelated with what it was, as a timedelta
            or in seconds. The default is four weeks.
        weekly: The amplitude of the weekly cycle, in log-odds.
        seed: Fixes the rates' path, which is the same in every run.

    Raises:
        TypeError: If a setting is not a number, or `seed` is not a whole one.
        ValueError: If a mean is not between 0 and 1, `drift` or `weekly` is not between 0 and 10,
            or `timescale` is not positive.

    Example:
        >>> from datetime import timedelta
        >>> world = cb.Drifting({"red": 0.05, "blue": 0.04}, drift=0.5)
        >>> policy = cb.Thompson(2, half_life=timedelta(days=7))
        >>> cb.simulate(policy, world, 1000, runs=5, duration=timedelta(weeks=8)).arms
        ('red', 'blue')
    """

    cdef readonly double drift
    """The standard deviation of each arm's wandering, in log-odds."""
    cdef readonly double timescale
    """The seconds after which an arm's wandering is uncorrelated with what it was."""
    cdef readonly double weekly
    """The amplitude of the weekly cycle, in log-odds."""
    cdef readonly object seed
    """The seed of the rates' path."""

    cdef Environment centre  # the Bernoulli arms that it wanders around
    cdef object waves  # a frequency and an offset, in radians, for each wave of each arm

    def __init__(self, means, *, drift=0.3, timescale=4 * WEEK, weekly=0.2, seed=0):
        check_new(self)
        self.centre = Bernoulli(means)
        self.drift = real_between("drift", drift, 0, 10)
        self.timescale = seconds_in("timescale", timescale)
        self.weekly = real_between("weekly", weekly, 0, 10)
        self.seed = whole("seed", seed, 0, 2 ** 63 - 1)
        self.waves = np.empty(2 * WAVES * self.centre.n_arms)
        cdef double* waves = <double*>data_of(self.waves)
        cdef Xoshiro256 generator = Xoshiro256(self.seed)
        cdef Py_ssize_t i
        # Frequencies spread evenly up to pi / timescale give a correlation of sinc(s / timescale)
        # between times s apart. Each wave has a band of its own, so that every arm has all speeds.
        for i in range(WAVES * self.centre.n_arms):
            waves[2 * i] = (i % WAVES + rng_uniform(&generator.own)) / <double>WAVES
            waves[2 * i] *= M_PI / self.timescale
            waves[2 * i + 1] = 2 * M_PI * rng_uniform(&generator.own)
        Environment.__init__(self, self.centre.labels)

    def means_at(self, times):
        """Each arm's rate at a time, or a row of rates for each of several times.

        Args:
            times: The time since the start, as a timedelta or in seconds; or a sequence of those.

        Raises:
            TypeError, ValueError: If a time is neither, or is negative.

        Example:
            >>> cycle = cb.Drifting([0.5, 0.1], drift=0, weekly=1)
            >>> cycle.means_at([0, 1.75 * 86_400]).round(3).tolist()
            [[0.5, 0.1], [0.731, 0.232]]
        """
        n_arms = len(self.arms)  # It raises an error if __init__ has not run.
        if np.ndim(times) == 0:
            return self.rates(elapsed(times))
        rows = [self.rates(elapsed(time)) for time in times]
        return np.array(rows).reshape(len(rows), n_arms)

    cdef object rates(self, double time):
        array = np.empty(self.n_arms)
        cdef double* rates = <double*>data_of(array)
        cdef const double* waves = <double*>data_of(self.waves)
        cdef double z, mean, raised, cycle = self.weekly * sin(2 * M_PI * time / WEEK)
        cdef Py_ssize_t arm, i
        for arm in range(self.n_arms):
            z = 0.0
            for i in range(arm * WAVES, (arm + 1) * WAVES):
                z += cos(waves[2 * i] * time + waves[2 * i + 1])
            # Adding x to the log-odds of m gives m e^x / (m e^x + 1 - m), even if m is 0 or 1.
            mean = self.centre.mean[arm]
            raised = mean * exp(self.drift * sqrt(2.0 / <double>WAVES) * z + cycle)
            rates[arm] = raised / (raised + (1.0 - mean))
        return array

    def _phases(self, horizon, duration=None):
        """Round t is at the time t * duration / horizon. A phase has the rates of its middle."""
        if duration is None:
            raise ValueError("with Drifting, give duration: the time that the horizon spans")
        cdef double periods = real("duration", duration) * max(
            0.5 / self.timescale if self.drift else 0.0, 1 / WEEK if self.weekly else 0.0
        )
        most = max(min(MAX_PHASES, MAX_MEANS // len(self.arms)), 1)
        if most < min(horizon, ROUGH * periods):
            raise ValueError(
                f"the rates of {self.n_arms:,} arms change too often in this duration to be held "
                "in memory: shorten the duration, lengthen the timescale or use fewer arms"
            )
        count = min(horizon, most, max(int(ceil(SMOOTH * periods)), 1))
        ends = [horizon * number // count for number in range(count + 1)]
        return [
            (end, Bernoulli(self.rates((start + end - 1) / 2 * duration / horizon)))
            for start, end in zip(ends, ends[1:])
        ]

    def __reduce__(self):
        means = self._by_arm(self.centre.means)
        return _restore, (means, self.drift, self.timescale, self.weekly, self.seed)

    def __repr__(self):
        if self.labels is None:
            return object.__repr__(self)
        return (
            f"Drifting({abridge(self._by_arm(self.centre.means.tolist()))}, drift={self.drift}, "
            f"timescale={self.timescale}, weekly={self.weekly}, seed={self.seed})"
        )

    cdef double reward(self, Py_ssize_t arm, int64_t t, Rng* rng) except? -1e308 nogil:
        """Only embedding code calls this. The simulator calls each phase's environment itself."""
        with gil:
            raise TypeError("Drifting's rates depend on the time, not the round: use means_at()")
