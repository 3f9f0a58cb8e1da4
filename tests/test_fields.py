"""What happens to a field follows from its declaration alone, whatever its name."""

import os
from pathlib import Path

import numpy as np
import pytest
from compiling import compiled
from mishaps import contents, restore
from support import column, state_of, sync_all

import cbandit as cb
from cbandit.core.state.schema import Role
from cbandit.format import decode, encode
from cbandit.stores import SQLiteStore, StoreError


@pytest.fixture(scope="module")
def fields():
    return compiled("declared", Path(__file__).with_name("fields.pyx").read_text("utf-8"))


@pytest.fixture
def store(tmp_path):
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        yield store


def test_each_field_merges_by_its_role(fields, store):
    first, second = fields.Histogram(["a", "b"]), fields.Histogram(["c", "a"], seed=0)
    first.update_many(["a", "a", "b"], [0.0, 0.5, 1.0])
    second.update_many(["a", "c"], [1.0, 0.0])
    sync_all(store, first, second)
    assert first.arms == ("a", "b", "c")
    assert column(first, "bins").tolist() == [[1, 1, 1], [0, 0, 1], [1, 0, 0]]
    assert column(first, "spread").tolist() == [1.5, 1, 0]
    assert column(first, "record").tolist() == [1, 1, 0]
    assert column(second, "bins").tolist() == [[1, 0, 0], [1, 1, 1], [0, 0, 1]]


def test_rounding_in_a_merge_leaves_no_spread_negative(fields, store):
    workers = [fields.Moments(2) for _ in range(3)]
    for turn in np.random.default_rng(0).integers(3, size=100):
        workers[turn].update(0, 0.1)
        store.sync(workers[turn])
        loaded = cb.from_bytes(workers[turn].to_bytes())
    assert column(loaded, "n")[0] == 100


def test_a_copy_with_other_widths_is_refused(fields):
    assert fields.Forgetful(2).copy().arms == (0, 1)
    with pytest.raises(TypeError, match=r"parameters\(\) must give every argument"):
        fields.Forgetful(2, width=2).copy()


def test_only_a_declared_sign_is_enforced(fields):
    policy = fields.Histogram(2, seed=0)
    policy.update(1, 1.0)
    assert column(cb.from_bytes(policy.to_bytes()), "share").tolist() == [0, -1]
    record = decode(policy.to_bytes())
    for bins, fault in (-record["columns"]["bins"], "negative"), (np.ones((3, 2)), "3 numbers"):
        with pytest.raises(cb.FormatError, match=fault):
            cb.from_bytes(encode(record | {"columns": record["columns"] | {"bins": bins}}))


@pytest.mark.parametrize(("width", "start"), [(2, 0.0), (5, 7.0), (5, -2.0), (2, 0.0)])
def test_widths_and_defaults_may_differ_between_instances(fields, width, start):
    policy, expected = fields.Histogram(1, width, start, seed=0), {0: np.zeros(width)}
    for arm in range(1, 20):
        policy.add_arm(arm)
        policy.update_many([arm] * arm, [arm % 2] * arm)
        expected[arm] = arm * np.eye(width)[-(arm % 2)]
        if arm % 3 == 0:
            policy.remove_arm(arm - 2)
            del expected[arm - 2]
    policy.add_arm("new")
    for twin in policy, policy.copy(), cb.from_bytes(policy.to_bytes()):
        assert np.array_equal(column(twin, "bins"), [*expected.values(), np.zeros(width)])
        assert column(twin, "record")[[0, -1]].tolist() == [-1, -1]
        assert np.all(column(twin, "credit") == (start or None))


def test_a_failed_update_restores_a_whole_vector(fields):
    policy = fields.Histogram(3, 5, seed=0)
    policy.update_many([0, 1, 2], [0.0, 0.5, 1.0])
    before = state_of(policy)
    with pytest.raises(ArithmeticError):
        policy.update(2, 0.25)
    assert state_of(policy) == before


def rewrite_store(store, change):
    """Change the columns of every tally in it, as another version of the class would have."""
    summary = contents(store)[b"summary"]
    record = decode(summary[8:])
    for tally in record["view"]["totals"], record["settings"]["values"]:
        change(tally["columns"])
    restore(store, {b"stamp": os.urandom(8), b"summary": summary[:8] + encode(record)})


def test_a_store_may_lack_a_field_but_not_have_an_unknown_one(fields, store):
    old, new = fields.Histogram(2), fields.Histogram(2)
    old.update(0, 1.0)
    new.update(1, 0.5)
    store.sync(old)
    rewrite_store(store, lambda columns: [columns.pop(name, None) for name in ("bins", "record")])
    store.sync(new)
    assert new.counts.tolist() == [1, 1]
    assert column(new, "bins").tolist() == [[0, 0, 0], [0, 1, 0]]
    assert column(new, "record").tolist() == [-1, 0.5]
    rewrite_store(store, lambda columns: columns.update(future=np.ones(2)))
    with pytest.raises(StoreError, match="future"):
        store.sync(new)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("count", Role.LOCAL, 1, 0.0), "taken"),
        (("x", Role.LOCAL | Role.SUMMED, 1, 0.0), "one role"),
        (("x", Role.NON_NEGATIVE, 1, 0.0), "one role"),
        (("x", Role.LOCAL, 0, 0.0), "width"),
        (("x", Role.SUMMED, 1, 1.0), "default"),
        (("x", 2 * Role.NON_NEGATIVE, 1, 0.0), "one role"),
        (("x", Role.HIGHEST, 1, -np.inf), "would not load"),
        (("x", Role.LOCAL, 1, np.nan), "would not load"),
        (("x", Role.SETTING | Role.NON_NEGATIVE, 1, -1.0), "would not load"),
    ],
)
def test_a_bad_declaration_is_refused(fields, mistake, message):
    with pytest.raises(ValueError, match=message):
        fields.Misdeclared(2, *mistake)
