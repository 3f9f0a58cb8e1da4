"""The calls that pass over all arms, against NumPy, at sizes on each side of their shortcuts."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from support import COUNTING, DISCOUNTING, POLICIES, WEIGHTED, by_arm, each, play, state_of, trained

import cbandit as cb
from cbandit.format import decode

sizes = pytest.mark.parametrize("n_arms", [1, 7, 64, 65, 1001])


def made_up_totals(n_rows, seed=0):
    """Counts, sums and sums of squares. A third of the rows are empty."""
    world = np.random.default_rng(seed)
    counts = world.integers(1, 9, n_rows) * (np.arange(n_rows) % 3 < 2) * 1.0
    means, variances = world.normal(size=n_rows), world.random(n_rows)
    return np.array([counts, counts * means, counts * (means**2 + variances)])


def assert_holds(policy, totals):
    counts, sums, squares = totals
    record = decode(policy.to_bytes())
    with np.errstate(invalid="ignore"):
        means = sums / counts
    np.testing.assert_allclose(policy.counts, counts)
    np.testing.assert_allclose(policy.means, means)
    np.testing.assert_allclose(record["columns"]["spread"], np.nan_to_num(squares - sums * means))
    pooled = [record["scalars"][name] for name in ("weight", "pooled_total", "pooled_spread")]
    count, total, square = totals.sum(axis=1)
    assert pooled == pytest.approx([count, total, square - total**2 / count])
    assert policy.best_arm == policy.arms[np.nanargmax(means)]


@sizes
@pytest.mark.parametrize("shuffled", [False, True])
def test_totals_forgetting_and_removal(n_arms, shuffled):
    policy = cb.GaussianThompson(n_arms)
    first, second = made_up_totals(n_arms), made_up_totals(n_arms, 1)
    order = np.random.default_rng(0).permutation(n_arms) if shuffled else np.arange(n_arms)
    for totals in first, second:
        policy.add_totals(order, *totals[:, order])
    assert_holds(policy, first + second)
    later = order[order >= n_arms // 2]
    policy.set_totals(later, *second[:, later])
    first[:, later] = 0
    assert_holds(policy, first + second)
    assert policy.rounds == (first + second)[0].sum()
    policy.forget(0.25)
    assert_holds(policy, (first + second) / 4)
    if n_arms > 1:
        policy.remove_arm(1)
        assert_holds(policy, np.delete(first + second, 1, axis=1) / 4)


def test_a_few_totals_at_a_time():
    policy, totals = cb.GaussianThompson(100), made_up_totals(200)
    for rows in np.arange(200).reshape(-1, 2):
        policy.add_totals(rows // 2, *totals[:, rows])
    assert_holds(policy, totals[:, ::2] + totals[:, 1::2])


def test_rows_that_only_start_and_end_like_a_run():
    policy = cb.UCB(4)
    policy.add_totals(np.array([0, 2, 2, 3]), [1, 2, 3, 4], [0] * 4)
    assert policy.counts.tolist() == [1, 0, 5, 4]


@pytest.mark.parametrize(
    ("name", "settings"),
    [(name, {}) for name in COUNTING] + [(name, {"discount": 0.999}) for name in DISCOUNTING],
)
def test_repairs_after_a_few_totals_equal_a_rebuild(name, settings):
    policy, world = trained(POLICIES[name], 64, 20, **settings), np.random.default_rng(0)
    for step in range(150):
        waiting = policy.select_many(step % 3)
        arms = [*waiting, policy.best_arm, world.integers(64)]
        counts = world.integers(0, 40, len(arms))
        sums = world.binomial(counts, world.random())
        policy.add_totals(arms, counts, sums, sums)
        rebuilt = policy.copy()
        assert play(policy, 8, seed=step) == play(rebuilt, 8, seed=step)
    scalars = decode(policy.to_bytes())["scalars"]
    assert scalars["weight"] / scalars["scale"] == pytest.approx(policy.counts.sum())


@pytest.mark.parametrize("method", ["add_totals", "set_totals"])
def test_rows_of_removed_arms_leave_no_trace(method):
    policy, totals = cb.GaussianThompson(70), made_up_totals(70)
    policy.remove_arm(40)
    totals[:, 40] = 5, 500, 50_000
    getattr(policy, method)(np.arange(70), *totals)
    kept = np.delete(totals, 40, axis=1)
    assert_holds(policy, kept)
    means = kept[1, kept[0] > 0] / kept[0, kept[0] > 0]
    scalars = decode(policy.to_bytes())["scalars"]
    assert (scalars["lowest"], scalars["highest"]) == (means.min(), means.max())
    assert (policy.rounds, policy.dropped) == (kept[0].sum(), 5 * (method == "add_totals"))


@pytest.mark.parametrize("row", [0, 63, 64, 69])
@pytest.mark.parametrize(
    ("part", "number"),
    [(0, -1), (0, np.nan), (0, 1e16), (1, 3), (1, -1), (1, np.nan), (2, 0.4), (2, np.inf)],
)
def test_one_bad_row_is_found(row, part, number):
    policy, totals = cb.UCB(70, seed=0), np.repeat([[2.0], [1.0], [1.0]], 70, axis=1)
    totals[part, row] = number
    with pytest.raises(ValueError, match=f"row {row}:"):
        policy.add_totals(np.arange(70), *totals)
    assert state_of(policy) == state_of(cb.UCB(70, seed=0))


@pytest.mark.parametrize("arm", [-1, 70, 2**63 - 1, -(2**63)])
def test_one_unknown_arm_is_found(arm):
    with pytest.raises(cb.UnknownArmError, match="row 50"):
        cb.UCB(70).set_totals(np.where(np.arange(70) == 50, arm, 3), np.ones(70), np.ones(70))


@pytest.mark.parametrize(
    "disguise",
    [
        lambda array: np.repeat(array, 2)[::2],
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1),
        lambda array: pickle.loads(pickle.dumps(array)),
        np.ma.array,
    ],
)
def test_arrays_that_cannot_be_read_in_place(disguise):
    policy, totals = cb.GaussianThompson(40), made_up_totals(40)
    policy.set_totals(*map(disguise, [np.arange(40), *totals]))
    assert_holds(policy, totals)


def test_the_most_pulled_of_tied_arms_is_best():
    policy, counts = cb.UCB(100), np.full(100, 2.0)
    counts[[70, 90]] = 4
    policy.add_totals(range(100), counts, counts / 2)
    assert policy.best_arm == 70


def test_forgetting_all_but_nothing_leaves_arms_untried():
    policy = cb.GaussianThompson(40)
    policy.add_totals(range(40), *made_up_totals(40))
    policy.forget(1e-200)
    assert np.isnan(policy.means).all()
    record = decode(policy.to_bytes())
    assert not any(map(np.any, record["columns"].values()))
    assert record["scalars"]["weight"] == record["scalars"]["pooled_spread"] == 0


@each([name for name in POLICIES if name not in WEIGHTED])
def test_a_copy_with_selections_pending_plays_on_alike(make):
    policy = trained(make, 100, 300)
    policy.select_many(30, range(90, 100))
    twin = policy.copy()
    assert twin.pending.tolist() == policy.pending.tolist()
    for either in policy, twin:
        either.remove_arm(95)
        either.add_arm("new")
    assert play(twin, 200) == play(policy, 200)
    assert state_of(twin) == state_of(policy)


def test_a_policy_large_enough_for_huge_pages(tmp_path):
    n_arms = 300_001
    policy, totals = cb.GaussianThompson(n_arms, seed=0), made_up_totals(n_arms)
    policy.set_totals(np.arange(n_arms), *totals)
    policy.select([n_arms - 1])
    policy.add_arm(n_arms)
    policy.remove_arm(n_arms)
    policy.save(tmp_path / "policy")
    assert (tmp_path / "policy").read_bytes() == policy.to_bytes()
    for twin in policy.copy(), cb.load(tmp_path / "policy"):
        assert_holds(twin, totals)
        assert state_of(twin) == state_of(policy)


@pytest.mark.parametrize("original_changes", [False, True])
def test_copies_do_not_see_each_others_changes_of_arms(original_changes):
    policy = cb.Fixed(["a", "b", "c"], seed=0)
    policy.set_totals(["a", "b", "c"], [1, 2, 3], [0, 0, 0])
    changed, kept = (policy, policy.copy())[:: 1 if original_changes else -1]
    changed.remove_arm("a")
    changed.add_arm("d")
    for either in changed, kept:
        either.update("c", 1.0)
    assert by_arm(changed) == {"b": 2, "c": 4, "d": 0}
    assert by_arm(kept) == {"a": 1, "b": 2, "c": 4}
    assert set(kept.select_many(50)) == {"a", "b", "c"}
    with pytest.raises(cb.UnknownArmError):
        kept.update("d", 1.0)


def test_numbered_arms_leave_and_return():
    policy, counts, world = cb.Fixed(12), dict.fromkeys(range(12), 0), np.random.default_rng(0)
    for arm, lucky in world.integers(-2, 15, (300, 2)).tolist():
        if arm in counts:
            policy.remove_arm(arm)
            del counts[arm]
        else:
            policy.add_arm(arm)
            counts[arm] = 0
        policy = policy.copy()
        with suppress(cb.UnknownArmError):
            policy.update(lucky, 1.0)
        if lucky in counts:
            counts[lucky] += 1
        assert list(by_arm(policy).items()) == list(counts.items())
