"""Policy: selecting and learning without a context. Its methods check, lock and delegate."""

cimport cbandit.core.serving as serving
from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.lateness cimport recorded_spreads
from cbandit.core.engine.selecting cimport select_among, select_arm
from cbandit.core.engine.internals cimport labels_of
from cbandit.core.engine.periods cimport add_periods
from cbandit.core.engine.totals cimport learn_totals
from cbandit.core.history.lineage cimport set_totals
from cbandit.core.inputs.arrays cimport copy_to_array
from cbandit.core.inputs.checks cimport as_double, whole
from cbandit.core.inputs.labels cimport MAX_ARMS, Labels, label_at
from cbandit.core.lifecycle cimport clone, set_up
from cbandit.core.locking cimport lock_policy, reading, unlock_policy, writing
from cbandit.core.state.decay cimport has_aged
from cbandit.core.state.stats cimport ArmStats

cdef enum:
    MAX_DRAWS = 1_000_000_000


cdef class Policy(BasePolicy):
    """The base of every policy. To write your own, subclass it and define weigh(arms).

    Args:
        arms: A number of arms, labelled from 0, or distinct labels (str, int or float).
        seed: A whole number makes every draw repeatable, also after copying or loading.
        min_probability: A floor f for every arm, or a mapping that gives some arms their own. If
            the floors add up to F, each probability p becomes f + (1 - F) p.
        salt: The experiment's name. Different salts make select(key=...) independent.
        reward_range: The lowest and highest reward, by default (0, 1). None allows any.
        half_life: The time in which evidence loses half its weight, as a timedelta or in seconds.
        discount: Each reward multiplies every arm's statistics by this; by default 1.

    Raises:
        TypeError, ValueError: An argument is invalid, as the message says. No method changes the
            policy when it raises.

    Example:
        >>> class Last(cb.Policy):
        ...     def weigh(self, arms):
        ...         return arms == arms[-1]
        >>> Last(["a", "b"]).select()
        'b'
    """

    _calls_python_hooks = True

    def __init__(self, arms, *, seed=None, min_probability=0.0, salt=None,
                 reward_range=(0.0, 1.0), half_life=None, discount=1.0):
        if <void*>self.weigh == <void*>Learner.weigh and not hasattr(self, "weigh"):
            raise TypeError(f"{type(self).__name__} needs a method weigh(arms) to choose arms")
        set_up(self, arms, seed, min_probability, salt, reward_range, discount, half_life)
        if half_life is not None and self.traits.learns:
            raise TypeError(
                f"a half_life ages only the statistics, and {type(self).__name__} learns more"
            )

    def select(self, among=None, *, key=None):
        """The arm to try next. It is pending until its reward comes.

        Args:
            among: The labels that are available for this call; by default all.
            key: A str, int or bytes, such as a visitor's id, whose hash takes the place of a random
                draw. It keeps its arm for as long as probabilities() stay the same, which among
                the built-in policies is for ever only in Fixed.

        Raises:
            UnknownArmError: `among` holds a label that has never been an arm.
            ValueError: No arm is available.
            TypeError: The key is of another type.

        Example:
            >>> cb.UCB(["a", "b"]).select(among=["b"])
            'b'
        """
        lock_policy(self)
        try:
            if among is None and key is None:
                return label_at(<Labels>self.labels, select_arm(self))
            return label_at(<Labels>self.labels, serving.select_given(self, among, key, NULL))
        finally:
            unlock_policy(self)

    def choose(self, among=None, *, key=None):
        """Choice(arm, propensity): select(), with its probability, for logs and late rewards.

        Args:
            among, key: As in select(), with the same errors.

        Example:
            >>> cb.Fixed(["a", "b"]).choose().propensity
            0.5
        """
        cdef double propensity
        cdef Py_ssize_t position
        lock_policy(self)
        try:
            if among is None and key is None:
                position = select_among(self, NULL, 0, &propensity)
            else:
                position = serving.select_given(self, among, key, &propensity)
            arm = label_at(<Labels>self.labels, position)
        finally:
            unlock_policy(self)
        return serving.make_choice(arm, propensity)

    def select_many(self, n, among=None):
        """An array of the next selections.

        Args:
            n: How many, from 0 to 10**9.
            among: As in select(), with the same errors.

        Example:
            >>> sorted(cb.UCB(3).select_many(3).tolist())
            [0, 1, 2]
        """
        cdef Py_ssize_t draws = whole("n", n, 0, MAX_DRAWS)
        with writing(self):
            return serving.select_arrays(self, draws, among, None, False, False)[0]

    def choose_many(self, n, among=None):
        """An array of the next selections, and one of their propensities.

        Args:
            n, among: As in select_many(), with the same errors.

        Example:
            >>> arms, propensities = cb.Fixed(4).choose_many(1000)
        """
        cdef Py_ssize_t draws = whole("n", n, 0, MAX_DRAWS)
        with writing(self):
            return serving.select_arrays(self, draws, among, None, False, True)

    def select_top(self, k, among=None):
        """A list of distinct arms, each selected from those not yet in it.

        Args:
            k: How many.
            among: The labels that are available for this call; by default all.

        Raises:
            UnknownArmError: `among` holds a label that has never been an arm.
            ValueError: Fewer than k arms are available.

        Example:
            >>> first, second = cb.Thompson(["a", "b", "c"]).select_top(2)
        """
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            return serving.select_arrays(self, draws, among, None, True, False)[0]

    def choose_top(self, k, among=None):
        """A list of distinct Choices. Each propensity is conditional on the earlier picks.

        Args:
            k, among: As in select_top(), with the same errors.

        Example:
            >>> [choice.propensity for choice in cb.Fixed(2).choose_top(2)]
            [0.5, 1.0]
        """
        cdef Py_ssize_t draws = whole("k", k, 0, MAX_ARMS)
        with writing(self):
            return serving.choose_top(self, draws, among)

    def probabilities(self, among=None):
        """The distribution of the next selection, in the order of `arms`.

        Args:
            among: As in select(), with the same errors.

        Example:
            >>> cb.Fixed(3).probabilities(among=[0, 2]).tolist()
            [0.5, 0.0, 0.5]
        """
        with writing(self):
            return serving.probability_array(self, among, None)

    def allocation(self, n):
        """{arm: its share of the next selections}. The policy does not change.

        Args:
            n: How many selections, from 1 to 10**9.

        Example:
            >>> cb.Fixed(["old", "new"], [3, 1]).allocation(1000)
            {'old': 0.75, 'new': 0.25}
        """
        cdef Py_ssize_t draws = whole("n", n, 1, MAX_DRAWS)
        with writing(self):
            twin = clone(self)
        with writing(twin):
            shares = serving.allocation_array(twin, draws)
        return dict(zip(twin.arms, shares.tolist()))

    def update(self, arm, reward, propensity=None, *, at=None):
        """Learn from one reward, at any time and in any order.

        Args:
            arm: The label that was selected. If it has been removed, the reward is dropped.
            reward: A number, of which higher is better.
            propensity: The one that choose() gave. Exp3 and TsallisINF need it for a late reward.
            at: When the arm was selected; by default now. It may be Unix seconds, a date, a
                datetime or a datetime64, and is in UTC if it has no zone.

        Raises:
            UnknownArmError: The label has never been an arm. A policy that shares a store holds the
                reward instead, since another worker may have added the arm.
            ValueError: The reward is outside reward_range, the propensity is missing or invalid, or
                the time is over a day in the future.
            TypeError: The policy is Hedge, which learns through update_all().

        Example:
            >>> policy = cb.Thompson(["a", "b"])
            >>> policy.update(policy.select(), 1.0)
        """
        cdef double value = as_double("reward", reward)
        cdef double chance = serving.given_propensity(propensity)
        lock_policy(self)
        try:
            serving.update_one(self, arm, value, chance, at)
        finally:
            unlock_policy(self)

    def update_many(self, arms, rewards, propensities=None, *, at=None):
        """update() for each row in turn. If a row is bad, the error names it and nothing changes.

        Args:
            arms, rewards: Lists, arrays or dataframe columns, of the same length.
            propensities, at: Each another such column, or one value for all rows.

        Example:
            >>> cb.UCB(["a", "b"]).update_many(["a", "a", "b"], [1, 0, 1])
        """
        with writing(self):
            serving.update_from_arrays(self, arms, rewards, propensities, at, None)

    def revise(self, arm, old, new, propensity=None, *, at=None):
        """Change a recorded reward without adding a pull: record 0 now, and revise on the click.

        Args:
            arm, propensity: As in update(). Exp3 and TsallisINF always need the propensity.
            old, new: The reward that was recorded, and the one to put in its place.
            at: When the arm was selected, as in update(). It teaches the policy how late clicks
                are, so that it does not mistake a recent 0 for a miss.

        Raises:
            ValueError: The arm has no such reward left to revise, or as in update().

        Example:
            >>> from datetime import UTC, datetime
            >>> policy = cb.Thompson(["a", "b"])
            >>> shown = datetime.now(UTC)
            >>> policy.update("a", 0.0)
            >>> policy.revise("a", 0.0, 1.0, at=shown)
        """
        cdef double before = as_double("old", old), after = as_double("new", new)
        cdef double chance = serving.given_propensity(propensity)
        lock_policy(self)
        try:
            serving.revise_one(self, arm, before, after, chance, at)
        finally:
            unlock_policy(self)

    def add_totals(self, arms, counts, sums, squares=None, *, at=None):
        """Learn from aggregates of new rewards, such as the rows of a GROUP BY.

        Args:
            arms: A column of labels.
            counts, sums: Each row's number of rewards and their sum, in that order or by label.
            squares: Likewise their sum of squares, which GaussianThompson needs. Without it,
                Gittins takes each reward to be at one end of reward_range.
            at: When each row's arms were selected, as in update_many().

        Raises:
            ValueError: A row is impossible, or its label is unknown. The message names it.
            TypeError: The policy needs each reward on its own.

        Example:
            >>> cb.Thompson(["a", "b"]).add_totals(["a", "b"], counts=[900, 850], sums=[45, 30])
        """
        with writing(self):
            learn_totals(self, arms, counts, sums, squares, at, False)

    def set_totals(self, arms, counts, sums, squares=None, *, at=None):
        """Replace these arms' statistics. Repeating the call changes nothing.

        Args:
            arms, counts, sums, squares, at: As in add_totals(). An arm has one row, or one for each
                time.

        Raises:
            ValueError: The policy shares a store, or as in add_totals().

        Example:
            >>> cb.Thompson(["a", "b"]).set_totals(["a", "b"], counts=[900, 850], sums=[45, 30])
        """
        with writing(self):
            set_totals(self, arms, counts, sums, squares, at)

    @property
    def best_arm(self):
        """The arm with the highest mean, the most pulled of any that tie; None before a reward.

        If the arms have values, each mean is multiplied by its arm's.
        """
        with reading(self):
            return serving.best_label(self, self._values())

    def _periods(self):
        """The sums of engine/periods.pxd by name, if any are known; and the removed labels."""
        cdef dict sums = {}
        with reading(self):
            add_periods(self, sums, sums)
            return sums, list(labels_of(self).removed or ())

    def _evidence(self):
        """Counts, sums, spreads if kept, the extreme rewards seen, and whether any has aged."""
        cdef const ArmStats* stats = &self.stats
        with reading(self):
            sums, spreads = copy_to_array(stats.total, stats.n_arms) / stats.scale, None
            if stats.spread != NULL:
                spreads = recorded_spreads(stats) / stats.scale
            return self.counts, sums, spreads, stats.lowest, stats.highest, has_aged(stats)
