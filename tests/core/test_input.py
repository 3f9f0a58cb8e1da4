"""Bad input raises an error that names it, and leaves the policy as it was."""

import contextlib
import inspect
import pickle
import tracemalloc
from math import inf, nan

import numpy as np
import pytest
from support import BANDITS, BOUNDED, POLICIES, each, play, state_of, trained

import cbandit as cb

ARMS = ["a", "b", "c"]
BAD_CALLS = [
    ("update", ("a", nan, 0.5), "finite.*nan"),
    ("update", ("a", -inf, 0.5), "finite.*-inf"),
    ("update", ("a", "1", 0.5), "number, not '1'"),
    ("update", ("a", None, 0.5), "number, not None"),
    ("update", ("a", 10**400, 0.5), "too large"),
    ("update", ("z", 1, 0.5), "unknown arm 'z'.*'a', 'b', 'c'.*add_arm"),
    ("update", (0, 1, 0.5), "unknown arm 0"),
    ("update", (["a"], 1, 0.5), r"str or an int, not \['a'\]"),
    *[("update", ("a", 1, p), f"propensity.*{p}.*choose") for p in (0, -1, 1.5, nan)],
    ("update_many", (["a", "b"], [1, nan], [0.5, 0.5]), "row 1.*nan"),
    ("update_many", (["a", "b"], [1, None], [0.5, 0.5]), "row 1.*None"),
    ("update_many", (["a", "z"], [1, 1], [0.5, 0.5]), "row 1.*'z'"),
    ("update_many", (["a", "b"], [1, 1], [0.5, 0]), "row 1.*propensity"),
    ("update_many", (["a", "b"], [1], [0.5, 0.5]), "1 rows where 2"),
    ("update_many", ("ab", [1, 1], [0.5, 0.5]), "list or an array, not 'ab'"),
    ("update_many", (["a"], np.ones((1, 1)), [0.5]), "one dimension"),
    ("update_many", (["a"], np.ma.array([1.0], mask=True), [0.5]), "row 0"),
    ("revise", ("a", 0, nan, 0.5), "nan"),
    ("revise", ("z", 0, 1, 0.5), "unknown arm 'z'"),
    ("select", ([],), "at least one arm"),
    ("select", ("a",), "list or an array"),
    ("choose", (["a", "z"],), "unknown arm 'z'"),
    ("select_many", (-1,), "between 0 and"),
    ("select_many", (10**12,), "between 0 and"),
    ("select_many", (2.5,), "whole number"),
    ("select_top", (4,), "only 3"),
    ("select_top", (2, ["a", "a"]), "only 1"),
    ("allocation", (0,), "between 1 and"),
    ("forget", (1.5,), "between 0 and 1, not 1.5"),
    ("forget", (nan,), "nan"),
    ("add_arm", ("a",), "already has an arm 'a'"),
    ("add_arm", (None,), "str or an int"),
    ("remove_arm", ("z",), "unknown arm 'z'"),
    ("reseed", (-1,), "seed"),
]


def assert_refused(policy, method, arguments, message, **keywords):
    before = policy.to_bytes()
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(policy, method)(*arguments, **keywords)
    assert policy.to_bytes() == before


@each(BANDITS)
def test_bad_calls(make):
    policy = trained(make, ARMS)
    policy.select()
    for call in BAD_CALLS:
        assert_refused(policy, *call)


@each([name for name in BANDITS if name in BOUNDED])
def test_reward_out_of_range(make):
    policy = make(ARMS, reward_range=(1, 5), seed=0)
    assert_refused(policy, "update", ("a", 0, 0.5), r"0.0 is outside reward_range=\(1.0, 5.0\)")
    assert_refused(policy, "update_many", (ARMS, [1, 5, 6], [0.5] * 3), "row 2.*6.0 is outside")


@each(["fixed", "first", "greedy", "gaussian"])
def test_unbounded_rewards(make):
    policy = make(2)
    policy.update_many([0, 1, 1], [-1e100, 1e100, 1e100])
    assert policy.best_arm == 1
    assert policy.probabilities().sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ARMS, [1, -1, 1], [0, 0, 0]), "row 1: a count"),
        ((ARMS, [1, 1, nan], [0, 0, 0]), "row 2: a count"),
        ((ARMS, [1, 1, 1], [0, 0, nan]), "row 2"),
        ((ARMS, [5, 5, 3], [1, 1, 50]), "row 2.*order of counts and sums"),
        ((ARMS, [5, 5, 5], [1, 4, 1], [1, 1, 1]), "row 1.*squares"),
        ((["a", "z"], [1, 1], [0, 0]), "row 1.*'z'"),
    ],
)
@pytest.mark.parametrize("method", ["add_totals", "set_totals"])
def test_bad_totals(method, arguments, message):
    assert_refused(trained(cb.Thompson, ARMS), method, arguments, message)


def test_other_refusals():
    thompson, hedge = trained(cb.Thompson, ARMS), trained(cb.Hedge, ARMS)
    assert_refused(thompson, "set_totals", (["a", "a"], [1, 1], [0, 0]), "row 1 repeats")
    assert_refused(thompson, "add_arm", ("d",), "prior", prior=(0, 1))
    assert_refused(thompson, "add_arm", ("d",), "takes no weight", weight=2)
    assert_refused(cb.UCB(1, seed=0), "remove_arm", (0,), "at least one arm")
    assert_refused(cb.UCB(2, seed=0, min_probability=0.5), "add_arm", (2,), "at most 1/3")
    assert_refused(cb.GaussianThompson(1, seed=0), "add_totals", ([0], [2], [1]), "pass squares")
    assert_refused(hedge, "update", ("a", 1), "update_all")
    assert_refused(hedge, "update_all", ([0, 1],), "2 rows where 3")
    assert_refused(hedge, "update_all", ([0, 1, nan],), "row 2")
    assert_refused(hedge, "update_all", ({"a": 0, "b": 1},), "no entry for the arm 'c'")


@each()
@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        (0, {}, "number of arms"),
        ([], {}, "number of arms"),
        ("abc", {}, "'abc'"),
        (["a", "b", "a"], {}, "'a' is listed twice"),
        ([0.9, None], {}, "str or an int, not None"),
        (3, {"min_probability": 0.34}, "at most 1/3"),
        (3, {"min_probability": nan}, "min_probability"),
    ],
)
def test_bad_shared_arguments(make, arms, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(arms, **options)


@pytest.mark.parametrize(
    ("cls", "keyword", "values"),
    [
        (cb.UCB, "alpha", [0, -1, nan, inf, "4"]),
        (cb.UCB, "horizon", [0, -1, 2.5, 10**16]),
        (cb.UCB, "discount", [0, 1.1, nan]),
        (cb.UCB, "reward_range", [(1, 1), (1, 0), (0, inf), (0, nan), 1, None]),
        (cb.EpsilonGreedy, "epsilon", [-0.1, 1.1, nan]),
        (cb.EpsilonGreedy, "power", [-1, nan]),
        (cb.EpsilonFirst, "horizon", [0, None]),
        (cb.Exp3, "learning_rate", [0, -1, inf]),
        (cb.Exp3, "implicit", ["no"]),
        (cb.KLUCB, "plus", [None]),
        (cb.Fixed, "weights", [[1], [0, 0], {0: 1}, {0: 1, 1: 1, 2: 1}]),
        (cb.Thompson, "prior", [(0, 1), (1, -1), (nan, 1), (1, inf), 1, (1, 2, 3)]),
        (cb.Thompson, "prior", [{0: (1, 0)}, {"z": (1, 1)}]),
    ],
)
def test_bad_parameters(cls, keyword, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=keyword):
            cls(2, **{keyword: value})


@pytest.mark.parametrize("arms", [10**9, 10**30, range(10**9)])
def test_too_many_arms_are_refused_before_allocating(arms):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="100,000,000"):
            cb.UCB(arms)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_ten_million_arms():
    policy = cb.EpsilonGreedy(10**7)
    policy.update(10**7 - 1, 1.0)
    assert policy.best_arm == 10**7 - 1


def public_members(cls):
    return [name for name in dir(cls) if not name.startswith("_")]


@pytest.mark.parametrize("cls", sorted({type(make(2)) for make in POLICIES.values()}, key=str))
def test_policy_that_skipped_init_raises(cls):
    for base in cls.__mro__[: cls.__mro__.index(cb.Policy) + 1]:
        hollow = base.__new__(base)
        for name in public_members(base):
            for arguments in [(), (1,), (0, 1), ([0], [1]), (0, 0, 1), ([0], [1], [1])]:
                with pytest.raises((RuntimeError, TypeError)):
                    getattr(hollow, name)(*arguments)
        assert base.__name__ in repr(hollow)


@each()
def test_second_init_is_refused(make):
    policy = trained(make)
    arguments = (9, 10) if isinstance(policy, cb.EpsilonFirst) else (9,)
    with pytest.raises(RuntimeError, match="already set up"):
        policy.__init__(*arguments)
    assert play(policy, 20) == play(trained(make), 20)


@each(["fixed", "klucb", "gaussian", "exp3", "hedge"])
def test_any_arguments_give_a_result_or_an_error(make):
    odd = [None, 0, 1, -1, 2**70, 0.5, nan, "a", b"a", [], [0], [0, 1], [[0]], {0: 1}, object()]
    odd += [
        np.zeros(0),
        np.array(1),
        np.array([2**63], np.uint64),
        np.array(["a"]),
        np.ones(2, "c8"),
    ]
    world = np.random.default_rng(0)
    for name in sorted(set(public_members(type(make(2)))) - {"save"}):
        policy = trained(make, rounds=10)
        if not inspect.isroutine(getattr(policy, name)):
            continue
        for size in world.integers(1, 5, 250):
            arguments = [odd[i] for i in world.integers(len(odd), size=size)]
            with contextlib.suppress(TypeError, ValueError, np.exceptions.ComplexWarning):
                getattr(policy, name)(*arguments)
        assert policy.probabilities().sum() == pytest.approx(1)


def test_labels():
    assert cb.UCB(np.int64(2)).arms == (0, 1)
    assert cb.UCB({"b", "a"}).arms == ("a", "b")
    assert [type(arm) for arm in cb.UCB(np.array(["a", "b"])).arms] == [str, str]
    policy = cb.UCB([7, "7", 2**80, -1])
    policy.update_many([np.int8(7), 7.0, "7", 2**80], [0, 0, 0, 0])
    assert policy.counts.tolist() == [2, 1, 1, 0]
    assert set(policy.select_many(40)) == {7, "7", 2**80, -1}


def test_arrays_are_copies():
    policy = trained(cb.UCB)
    before = policy.to_bytes()
    for array in policy.counts, policy.means, policy.pending, policy.probabilities():
        array[:] = 7
    assert policy.to_bytes() == before


def test_repr():
    policy = cb.UCB(["a", "b"], alpha=1, discount=0.9)
    assert repr(policy) == "UCB(['a', 'b'], alpha=1.0, discount=0.9)"
    play(policy, 1200)
    assert repr(policy) == "<UCB(['a', 'b'], alpha=1.0, discount=0.9) after 1,200 rounds>"
    assert len(repr(cb.Fixed(list(map(str, range(9999))), weights=range(9999)))) < 200


@each()
def test_settings_make_a_like_policy(make):
    policy = make(ARMS, seed=3, min_probability=0.01)
    assert play(type(policy)(ARMS, seed=3, **policy.settings), 80) == play(policy, 80)


def test_large_batches_of_item_numbers_follow_changes_of_arms():
    world = np.random.default_rng(0)
    items = np.unique(world.integers(-(2**62), 2**62, 500) >> 20 << 20)
    policy, rows = cb.UCB(items), world.integers(0, len(items), 5000)
    policy.update_many(items[rows], np.ones(5000))
    policy.remove_arm(items[0])
    policy.add_arm(7)
    policy.update_many(np.append(items[rows], 7), np.ones(5001))
    assert policy.counts.tolist() == [*(2 * np.bincount(rows, minlength=len(items)))[1:], 1]
    assert policy.dropped == (rows == 0).sum()
    with pytest.raises(cb.UnknownArmError, match="row 5000 of arms: unknown arm 8"):
        policy.update_many(np.append(items[rows], 8), np.ones(5001))


@pytest.mark.parametrize("dtype", ["i8", "i4", "i2", "u1", "?", "f4", ">i4", "f8"])
@pytest.mark.parametrize("step", [1, 2])
def test_long_reward_columns_of_any_type(dtype, step):
    world = np.random.default_rng(0)
    arms, rewards = world.integers(0, 3, 2500), world.integers(0, 2, 2500 * step).astype(dtype)
    policy = cb.UCB(3, reward_range=(0, 1))
    policy.update_many(arms, rewards[::step])
    np.testing.assert_allclose(policy.means, np.bincount(arms, rewards[::step]) / np.bincount(arms))
    rewards[:] = 0
    rewards[2049 * step] = 1
    with pytest.raises(ValueError, match=r"row 2049: the reward 1\.0"):
        cb.UCB(3, reward_range=(0, 0.5)).update_many(arms, rewards[::step])


@pytest.mark.parametrize("library", [cb, cb.reference], ids=["compiled", "reference"])
@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("Thompson", {"prior": (2.0, 3.0)}),
        ("UCB", {"alpha": 2.0, "horizon": 100}),
        ("KLUCB", {"plus": True}),
        ("EpsilonGreedy", {"epsilon": 0.5, "power": 0.25}),
        ("EpsilonFirst", {"horizon": 100, "epsilon": 0.25, "commit": True}),
        ("Fixed", {"weights": [9, 1]}),
        ("Exp3", {"horizon": 100, "learning_rate": None, "implicit": True}),
        ("Hedge", {"horizon": None, "learning_rate": 0.5}),
    ],
)
def test_only_a_policys_own_arguments_go_by_position(library, name, own):
    make, state = getattr(library, name), state_of if library is cb else pickle.dumps
    assert state(make(2, *own.values(), seed=0)) == state(make(2, **own, seed=0))
    with pytest.raises(TypeError, match="positional"):
        make(2, *own.values(), 0)


def test_one_number_stands_for_equal_propensities():
    policy, twin = cb.Exp3(2, seed=0), cb.Exp3(2, seed=0)
    policy.update_many([0, 1, 1], [0, 1, 0.5], 0.25)
    twin.update_many([0, 1, 1], [0, 1, 0.5], [0.25] * 3)
    assert state_of(policy) == state_of(twin)
    assert_refused(policy, "update_many", ([0], [0], 1.5), "at most 1, not 1.5")
