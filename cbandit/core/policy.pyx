"""Policy: the Python interface that every policy shares. Its methods check, lock and delegate."""

cimport cython
from libc.math cimport NAN

cimport cbandit.core.lifecycle as lifecycle
cimport cbandit.core.serving as serving
from cbandit.core.engine.contract cimport EVERY_ARM, STATISTICS, invalidate
from cbandit.core.engine.learning cimport (
    assumed_propensity,
    check_propensity,
    check_reward,
    learn_reward,
)
from cbandit.core.engine.selecting cimport select_among, select_arm
from cbandit.core.engine.totals cimport learn_totals
from cbandit.core.history.lineage cimport inherit, revise_shared, set_totals
from cbandit.core.inputs.checks cimport as_double, real_between, whole
from cbandit.core.inputs.labels cimport MAX_ARMS, REMOVED, label_at, position_of
from cbandit.core.lifecycle cimport clone, lock_policy, lock_to_read, unlock_policy
from cbandit.core.random.rng cimport borrow_rng, rng_reseed
from cbandit.core.record cimport to_record
from cbandit.core.state.bulk cimport bulk
from cbandit.core.state.lock cimport lock_give_way
from cbandit.core.state.table cimport copy_to_array

from types import GenericAlias

import numpy as np

from cbandit.core.describe import describe
from cbandit.core.record import unpickle
from cbandit.files import write_file
from cbandit.format import encode, encode_parts

cdef enum:
    MAX_DRAWS = 1_000_000_000


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Hold:
    """Releases a lock at the end of a `with` block. The hot calls use try/finally instead."""

    cdef Learner policy  # None if the lock was already held

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        if self.policy is not None:
            unlock_policy(self.policy)


cdef Hold writing(Learner policy):
    cdef Hold hold = Hold.__new__(Hold)
    lock_give_way(&policy.lock)
    lock_policy(policy)
    hold.policy = policy
    return hold


cdef Hold reading(Learner policy):
    """Also allowed inside a hook, where this thread holds the lock."""
    cdef Hold hold = Hold.__new__(Hold)
    if lock_to_read(policy):
        hold.policy = policy
    return hold


cdef list saved_parts(Learner policy):
    with reading(policy):
        record = to_record(policy)
        if record["attributes"]:  # the record shares them with the policy
            return [encode(record)]
    return encode_parts(record)


cdef inline double given_propensity(object propensity) except -1:
    if propensity is None:
        return NAN
    cdef double value = as_double("propensity", propensity)
    check_propensity(value, -1)
    return value


cdef class Policy(Learner):
    """The base of every policy. `arms` is a number of arms, or their labels (str or int).

    To write your own, subclass it and define weigh(arms): see docs/extending.md.
    """

    def __init__(self, arms, *, seed=None, min_probability=0.0, reward_range=(0.0, 1.0),
                 discount=1.0):
        if <void*>self.weigh == <void*>Learner.weigh and not hasattr(self, "weigh"):
            raise TypeError(f"{type(self).__name__} needs a method weigh(arms) to choose arms")
        lifecycle.set_up(self, arms, seed, min_probability, reward_range, discount)

    @classmethod
    def __class_getitem__(cls, labels):
        """For annotations: Policy[str] has str labels."""
        return GenericAlias(cls, labels)

    def select(self, among=None):
        """The arm to try next, from `among` if given."""
        lock_policy(self)
        try:
            if among is None:
                return label_at(self.labels, select_arm(self))
            return label_at(self.labels, serving.select_masked(self, among, NULL))
        finally:
            unlock_policy(self)

    def choose(self, among=None):
        """Like select(), but gives Choice(arm, propensity), for logging and late rewards."""
        cdef double propensity
        lock_policy(self)
        try:
            if among is None:
                arm = label_at(self.labels, select_among(self, NULL, 0, &propensity))
            else:
                arm = label_at(self.labels, serving.select_masked(self, among, &propensity))
        finally:
            unlock_policy(self)
        return serving.make_choice(arm, propensity)

    def select_many(self, n, among=None):
        """An array of the next n selections."""
        cdef Py_ssize_t draws = whole("n", n, 0, MAX_DRAWS)
        with writing(self):
            return serving.select_arrays(self, draws, among, False, False)[0]

    def choose_many(self, n, among=None):
        """Arrays of the next n selections and of their propensities."""
        cdef Py_ssize_t draws = whole("n", n, 0, MAX_DRAWS)
        with writing(self):
            return serving.select_arrays(self, draws, among, False, True)

    def select_top(self, k, among=None):
        """A list of k distinct arms: each is selected from those not yet in the list."""
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            return serving.select_arrays(self, draws, among, True, False)[0]

    def choose_top(self, k, among=None):
        """Like select_top(), but gives Choices. A propensity is given the earlier picks."""
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            arms, chances = serving.select_arrays(self, draws, among, True, True)
        return [serving.make_choice(arm, p) for arm, p in zip(arms, chances.tolist())]

    def probabilities(self, among=None):
        """The distribution of the next select(), in the order of `arms`."""
        with writing(self):
            return serving.probability_array(self, among)

    def allocation(self, n):
        """{arm: its share of the next n selections}, changing nothing."""
        cdef Py_ssize_t draws = whole("n", n, 1, MAX_DRAWS)
        with writing(self):
            twin = clone(self)
        with writing(twin):
            shares = serving.allocation_array(twin, draws)
        return dict(zip(twin.arms, shares.tolist()))

    def update(self, arm, reward, propensity=None):
        """Learn from one reward, at any time and in any order. Higher is better."""
        cdef double value = as_double("reward", reward), chance = given_propensity(propensity)
        cdef Py_ssize_t position
        lock_policy(self)
        try:
            if self.traits.evidence == EVERY_ARM:
                serving.check_single_rewards(self)
            position = position_of(self.labels, arm, self.driver.latest)
            check_reward(self, value, -1)
            if position == REMOVED:
                self.driver.dropped += 1.0
                return
            if propensity is None and self.traits.needs_propensity:
                chance = assumed_propensity(self, position)
            if serving.learning_can_fail(self):
                serving.update_or_undo(self, position, value, chance)
            else:
                learn_reward(self, position, value, chance)
        finally:
            unlock_policy(self)

    def update_many(self, arms, rewards, propensities=None):
        """update() for each row in turn. If any row is bad, nothing changes.

        One number may stand for `propensities` that are all equal.
        """
        with writing(self):
            serving.update_from_arrays(self, arms, rewards, propensities)

    def revise(self, arm, old, new, propensity=None):
        """Change a recorded reward without adding a pull: record 0 now, revise on the click."""
        cdef double before = as_double("old", old), after = as_double("new", new)
        cdef double chance = given_propensity(propensity)
        cdef Py_ssize_t position
        lock_policy(self)
        try:
            serving.check_single_rewards(self)
            position = position_of(self.labels, arm, -1)
            check_reward(self, before, -1)
            check_reward(self, after, -1)
            if position == REMOVED:
                self.driver.dropped += 1.0
            else:
                revise_shared(self, position, before, after, chance)
        finally:
            unlock_policy(self)

    def add_totals(self, arms, counts, sums, squares=None):
        """Add to each arm's number of rewards, their sum and the sum of their squares."""
        with writing(self):
            learn_totals(self, arms, counts, sums, squares, False)

    def set_totals(self, arms, counts, sums, squares=None):
        """Replace these arms' statistics. Repeating the call changes nothing."""
        lock_give_way(&self.lock)
        lock_policy(self)
        try:
            set_totals(self, arms, counts, sums, squares)
        finally:
            unlock_policy(self)

    def forget(self, factor):
        """Multiply the weight of everything learned so far by `factor`, from 0 to 1."""
        cdef double retained = real_between("factor", factor, 0, 1)
        with writing(self):
            if self.traits.evidence != STATISTICS:
                self.age(retained)
            if retained < 1:
                bulk().multiply(&self.stats, retained)
                self.stats.aged = True
                invalidate(self)

    def add_arm(self, arm, **settings):
        """Add an arm. Thompson takes its prior=, and Fixed its weight=."""
        with writing(self):
            lifecycle.add_arm(self, arm, settings)

    def remove_arm(self, arm):
        """Remove an arm, if that has not been done. Its late rewards count in `dropped`."""
        cdef Py_ssize_t position
        with writing(self):
            position = position_of(self.labels, arm, -1)
            if position != REMOVED:
                lifecycle.remove_arm(self, position)

    @property
    def arms(self):
        """The labels, as a tuple."""
        with reading(self):
            return self.labels.as_tuple()

    @property
    def counts(self):
        """How many rewards each arm has had, after any discount."""
        with reading(self):
            counts = copy_to_array(self.stats.count, self.stats.n_arms)
            return counts if self.stats.scale == 1 else counts / self.stats.scale

    @property
    def means(self):
        """Each arm's mean reward; NaN where it has had none."""
        with reading(self):
            return serving.mean_array(self)

    @property
    def pending(self):
        """How many selections of each arm await a reward."""
        with reading(self):
            pending = copy_to_array(self.stats.pending, self.stats.n_arms).astype(np.int64)
            if self.driver.latest >= 0 and not self.driver.latest_is_pending:
                pending[self.driver.latest] += 1
            return pending

    @property
    def rounds(self):
        """How many rewards have been learned."""
        with reading(self):
            return round(self.stats.rounds)

    @property
    def dropped(self):
        """How many rewards and revisions came for arms that had been removed."""
        with reading(self):
            return round(self.driver.dropped)

    @property
    def best_arm(self):
        """The arm with the highest mean, the most pulled of any that tie; None before a reward."""
        with reading(self):
            return serving.best_label(self)

    @property
    def settings(self):
        """The keyword arguments that make a policy like this one, apart from the seed."""
        with reading(self):
            return lifecycle.init_keywords(self) | self.arm_settings()

    @property
    def rng(self):
        """A numpy.random.Generator on the policy's own stream, for subclasses to draw from.

        Drawing and spawning advance that stream. A pickle or a deep copy has a stream of its own.

        >>> first, second = cbandit.UCB(2, seed=0).rng.spawn(2)
        """
        with reading(self):
            if self.numpy_rng is None:
                self.numpy_rng = np.random.Generator(borrow_rng(&self.rng, self))
            return self.numpy_rng

    def _evidence(self):
        """Counts, sums, spreads if kept, the extreme rewards seen, and whether any has aged."""
        with reading(self):
            sums = copy_to_array(self.stats.total, self.stats.n_arms) / self.stats.scale
            aged = self.stats.growth > 1 or self.stats.aged != 0
            spreads = None
            if self.stats.spread != NULL:
                spreads = copy_to_array(self.stats.spread, self.stats.n_arms) / self.stats.scale
            return self.counts, sums, spreads, self.stats.lowest, self.stats.highest, aged

    def reseed(self, seed=None):
        """Restart the random stream, as if the policy had been made with this seed."""
        with writing(self):
            rng_reseed(&self.rng, seed)
            self.driver.seeded = seed is not None

    def copy(self):
        """An independent twin. With a seed it repeats this policy's draws; without, it does not."""
        with writing(self):
            twin = clone(self)
            inherit(twin, self)
        if not twin.driver.seeded:
            rng_reseed(&twin.rng, None)
        return twin

    def to_bytes(self):
        """The whole policy, for cbandit.from_bytes()."""
        return b"".join(saved_parts(self))

    def save(self, path):
        """Write the policy to a file, atomically and durably, for cbandit.load().

        A file already at `path` keeps its owner, group and permissions. A pipe or a device is
        written into.

        Raises OSError, and leaves the old file, if the new one cannot be written or would lock
        the old one's readers out. Raises TypeError for an attribute that cannot be saved.

        >>> cbandit.UCB(["a", "b"]).save("policy.cbandit")
        """
        write_file(path, saved_parts(self))

    def __reduce__(self):
        with reading(self):
            record = to_record(self)
        attributes, record["attributes"] = record["attributes"], {}  # pickle can save more kinds
        return unpickle, (type(self), encode(record)), attributes or None

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        if self.labels is None:
            return object.__repr__(self)
        with reading(self):
            arms = self.labels.n if self.labels.names is None else self.labels.names
            return describe(type(self).__name__, arms, self.settings, self.rounds)
