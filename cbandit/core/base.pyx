"""BasePolicy: the methods that do not depend on what a policy is told when it selects."""

from libc.math cimport INFINITY, NAN

cimport cbandit.core.lifecycle as lifecycle
from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.clock cimport pin_clock
from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.lateness cimport (
    age_lateness,
    mean_lag,
    recorded_mean,
    release_all,
    withhold_all,
    withholds,
)
from cbandit.core.engine.pending cimport pending_array
from cbandit.core.engine.periods cimport forget_periods
from cbandit.core.history.lineage cimport inherit, refuse_if_shared
from cbandit.core.inputs.arrays cimport copy_to_array, data_of, new_array
from cbandit.core.inputs.checks cimport real_between
from cbandit.core.inputs.labels cimport REMOVED, position_of
from cbandit.core.locking cimport lock_without_ageing, reading, unlock_policy, writing
from cbandit.core.random.rng cimport borrow_rng, rng_reseed
from cbandit.core.record cimport to_record
from cbandit.core.state.decay cimport age_by_factor

from types import GenericAlias

import numpy as np

from cbandit.core.describe import describe
from cbandit.core.inputs.times import unix_time
from cbandit.core.record import unpickle
from cbandit.files import write_file
from cbandit.format import encode, encode_parts


cdef list saved_parts(Learner policy):
    with reading(policy):
        record = to_record(policy)
        if record["attributes"]:  # The record shares them with the policy.
            return [encode(record)]
    return encode_parts(record)


cdef class BasePolicy(Learner):
    """What every kind of policy has: changing arms, forgetting, statistics, copies and saving."""

    @classmethod
    def __class_getitem__(cls, labels):
        """For annotations: Policy[str] has str labels."""
        return GenericAlias(cls, labels)

    def forget(self, factor):
        """Make everything learned so far weigh less. Priors keep their weight.

        Args:
            factor: What all counts, sums and losses are multiplied by, from 0 to 1.

        Raises:
            ValueError: The factor is outside that range, or the policy shares a store.
            TypeError: A subclass has learn() but no age().

        Example:
            >>> policy = cb.Thompson(2)
            >>> policy.update(0, 1.0)
            >>> policy.forget(0.5)
            >>> policy.counts.tolist()
            [0.5, 0.0]
        """
        cdef double retained = real_between("factor", factor, 0, 1)
        with writing(self):
            if retained < 1:
                refuse_if_shared(self, "forget()")
            if self.traits.evidence != STATISTICS:
                self.age(retained)
            if retained < 1:
                release_all(self)
                age_by_factor(&self.stats, retained)
                forget_periods(self)
                self.fade(retained)
                age_lateness(self, retained, 1.0)
                withhold_all(self)
                self.absorb(True)
                invalidate(self)

    def set_time(self, time):
        """Pin the policy's clock, as for a test. A copy keeps the pin, but a saved file does not.

        Args:
            time: A time, as in update(), or None to follow the system's clock again.

        Raises:
            TypeError, ValueError: It is no time, or is beyond the year 5000.

        Example:
            >>> policy = cb.Thompson(2, half_life=60)
            >>> policy.set_time(0)
            >>> policy.update(0, 1.0)
            >>> policy.set_time(120)
            >>> policy.counts.tolist()
            [0.25, 0.0]
        """
        cdef double seconds = NAN
        if time is not None:
            seconds = real_between("time, in Unix seconds,", unix_time("time", time), -1e11, 1e11)
        lock_without_ageing(self)
        pin_clock(self, seconds)
        unlock_policy(self)

    def add_arm(self, arm, **settings):
        """Add an arm, after the others. One that was removed starts afresh.

        Args:
            arm: Its label, a str, an int or a float.
            settings: Gittins takes the arm's value=, Thompson its prior=, and Fixed its weight=. A
                policy whose min_probability is a mapping takes the arm's min_probability=.

        Raises:
            ValueError: The label is taken, or the arms' floors would add up to more than 1.
            TypeError: The policy takes no such setting.

        Example:
            >>> policy = cb.Thompson(["red"])
            >>> policy.add_arm("gold", prior=(5, 95))
            >>> policy.arms
            ('red', 'gold')
        """
        with writing(self):
            lifecycle.add_arm(self, arm, settings)

    def remove_arm(self, arm):
        """Remove an arm, if that has not been done. Its late rewards will count in `dropped`.

        Args:
            arm: Its label.

        Raises:
            UnknownArmError: It has never been an arm.
            ValueError: It is the only arm.

        Example:
            >>> policy = cb.UCB(["red", "gold"])
            >>> policy.remove_arm("red")
            >>> policy.arms
            ('gold',)
        """
        cdef Py_ssize_t position
        with writing(self):
            position = position_of(labels_of(self), arm)
            if position != REMOVED:
                lifecycle.remove_arm(self, position)

    def set_arms(self, arms, **settings):
        """Add the arms that are missing and remove the rest, all or nothing, in linear time.

        Arms that stay keep their order, statistics and settings. New ones come after them.

        Args:
            arms: Distinct labels, or a number of arms.
            settings: Those of add_arm(), each as a mapping by label or in the order of `arms`.

        Raises:
            TypeError, ValueError: As in add_arm(), or there is no arm.

        Example:
            >>> policy = cb.Gittins(["red", "blue"], values=[1.0, 2.0])
            >>> policy.set_arms(["gold", "red"], value={"gold": 5.0})
            >>> policy.arms
            ('red', 'gold')
        """
        with writing(self):
            lifecycle.set_arms(self, arms, settings)

    @property
    def arms(self):
        """The labels, as a tuple. Every array that a policy gives is a copy, in this order."""
        with reading(self):
            return labels_of(self).as_tuple()

    @property
    def counts(self):
        """How many rewards each arm has had, after any ageing."""
        with reading(self):
            counts = copy_to_array(self.stats.count, self.stats.n_arms)
            if withholds(self):
                counts += copy_to_array(self.stats.withheld, self.stats.n_arms)
            return counts if self.stats.scale == 1 else counts / self.stats.scale

    @property
    def means(self):
        """Each arm's mean reward; NaN where it has had none."""
        cdef double mean, low = self.stats.low, high = self.stats.high
        cdef double* out
        cdef Py_ssize_t arm
        with reading(self):
            array = new_array(self.stats.n_arms, False)
            out = <double*>data_of(array)
            for arm in range(self.stats.n_arms):
                mean = recorded_mean(&self.stats, arm)  # Rounding may take it out of the range.
                out[arm] = min(max(mean, low), high) if mean > -INFINITY else NAN
            return array

    @property
    def pending(self):
        """How many selections of each arm await a reward."""
        with reading(self):
            return pending_array(self)

    @property
    def rounds(self):
        """How many rewards have been learned, which never ages."""
        with reading(self):
            return round(self.stats.rounds)

    @property
    def dropped(self):
        """How many rewards and revisions came for arms that had been removed or never added."""
        with reading(self):
            return round(self.stats.dropped)

    @property
    def lag(self):
        """The mean seconds from a selection to the revision of its 0, or None if it is unknown."""
        with reading(self):
            return mean_lag(self) or None

    @property
    def settings(self):
        """The keyword arguments that make a policy like this one, apart from the seed."""
        with reading(self):
            by_arm = lifecycle.floor_setting(self) | self._arm_settings()
            return lifecycle.init_keywords(self) | by_arm

    @property
    def rng(self):
        """A numpy.random.Generator on the policy's own stream, for subclasses to draw from.

        Drawing and spawning advance that stream. A pickle or a deep copy has a stream of its own.
        """
        with reading(self):
            if self.numpy_rng is None:
                self.numpy_rng = np.random.Generator(borrow_rng(&self.rng, self))
            return self.numpy_rng

    def reseed(self, seed=None):
        """Restart the random stream, as if the policy had been made with this seed.

        Args:
            seed: A whole number from 0 to 2**64 - 1, or None for the system's entropy.

        Raises:
            TypeError, ValueError: The seed is anything else.

        Example:
            >>> policy = cb.Fixed(100)
            >>> policy.reseed(7)
            >>> policy.select() == cb.Fixed(100, seed=7).select()
            True
        """
        with writing(self):
            rng_reseed(&self.rng, seed)
            self.traits.seeded = seed is not None

    def copy(self):
        """An independent twin. With a seed it repeats this policy's draws; without, it does not.

        Example:
            >>> policy = cb.Thompson(100, seed=0)
            >>> policy.copy().select() == policy.select()
            True
        """
        with writing(self):
            twin = lifecycle.clone(self)
            inherit(twin, self)
        if not twin.traits.seeded:
            rng_reseed(&twin.rng, None)
        return twin

    def to_bytes(self):
        """The whole policy, for cbandit.from_bytes().

        Raises:
            TypeError: A subclass has an attribute that is neither plain data nor an array.

        Example:
            >>> cb.from_bytes(cb.UCB(3).to_bytes())
            UCB(3, alpha=4.0)
        """
        return b"".join(saved_parts(self))

    def save(self, path):
        """Write the policy to a file, atomically and durably, for cbandit.load().

        Args:
            path: A file that is there already keeps its owner, group and permissions. A pipe or a
                device is written into.

        Raises:
            OSError: The new file cannot be written, or would lock the old one's readers out. The
                old file is left as it was.
            TypeError: As in to_bytes().

        Example:
            >>> cb.UCB(["a", "b"]).save("policy.cbandit")
        """
        write_file(path, saved_parts(self))

    def _arm_settings(self):
        """A hook: the keyword arguments that hold a value for each arm."""
        return {}

    def _values(self):
        """A hook: an array of what a reward of 1 is worth on each arm, or None if that is 1."""

    def _sharing_obstacle(self):
        """A hook: why policies with these settings cannot share a store, or None if they can."""

    def _level_arms(self, stored, arriving):
        """A hook for merging, which must not read the policy. It may change the settings of arms
        that are `arriving` in a store, given the `stored` evidence and settings of the others.
        Both are dicts of columns."""

    def __reduce__(self):
        with reading(self):
            record = to_record(self)
        attributes, record["attributes"] = record["attributes"], {}  # Pickle can save more kinds.
        return unpickle, (type(self), encode(record)), attributes or None

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        if self.labels is None:
            return object.__repr__(self)
        with reading(self):
            arms = labels_of(self).names or self.stats.n_arms
            return describe(type(self).__name__, arms, self.settings, self.rounds)
