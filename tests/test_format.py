"""Damaged data gets a FormatError, and absurd data can neither crash nor hang a process."""

import os
import struct
from contextlib import suppress
from copy import deepcopy
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import FOLDERS
from support import assert_frequencies, each, in_child, needs_fork, trained

import cbandit as cb
from cbandit.format import VERSION, decode, encode

repeatable = settings(derandomize=True, database=None, deadline=None)

SAVED = trained(cb.Thompson, ["a", "b", 3]).to_bytes()
PLAIN_DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", "$array", "$tuple", 1]), inner, max_size=2)
    ),
    max_leaves=8,
)


@repeatable
@given(PLAIN_DATA)
def test_plain_data_round_trips(value):
    assert repr(decode(encode({"value": value}))) == repr({"value": value})


@pytest.mark.parametrize("dtype", ["?", "i1", ">i4", "u8", "f4", ">f8"])
def test_arrays_round_trip(dtype):
    arrays = [np.arange(6).astype(dtype).reshape(2, 3).T, np.zeros(0, dtype), np.ones((), dtype)]
    for loaded, array in zip(decode(encode({"x": arrays}))["x"], arrays, strict=True):
        assert loaded.shape == array.shape
        assert (loaded == array).all()
        assert loaded.flags.writeable


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(RecursionError):
        encode({"x": loop})


def test_only_the_arrays_asked_for_are_borrowed():
    data = encode({"x": [np.arange(3.0)], "y": {"z": np.arange(3.0)}})
    record = decode(data, borrowed=["y"])
    assert record["y"]["z"].tolist() == [0, 1, 2]
    assert np.shares_memory(record["y"]["z"], np.frombuffer(data, np.uint8))
    assert not np.shares_memory(record["x"][0], np.frombuffer(data, np.uint8))


def test_a_setting_that_all_arms_share_is_saved_once():
    policy = cb.Thompson(1000, prior=(2, 3))
    policy.add_arm(1000, prior=(2, 4))
    columns = decode(policy.to_bytes())["columns"]
    assert (columns["prior_a"], columns["prior_b"].tolist()) == (2, [3] * 1000 + [4])
    assert cb.from_bytes(policy.to_bytes()).settings == policy.settings


@pytest.mark.parametrize("row", [0, 37, 100])
@pytest.mark.parametrize(
    ("name", "number", "fault"),
    [("count", -1e-300, "negative"), ("count", np.inf, "not finite"), ("total", np.nan, "finite")],
)
def test_one_bad_cell_is_found(row, name, number, fault):
    record = decode(cb.UCB(101).to_bytes())
    record["columns"][name] = np.where(np.arange(101) == row, number, 1.0)
    with pytest.raises(cb.FormatError, match=fault):
        cb.from_bytes(encode(record))


def test_every_truncation_is_refused():
    for size in range(len(SAVED)):
        with pytest.raises(cb.FormatError, match="truncated"):
            cb.from_bytes(SAVED[:size])


def test_every_edited_byte_is_refused():
    for place in range(len(SAVED)):
        edited = bytearray(SAVED)
        edited[place] ^= 1 << place % 8
        with pytest.raises(cb.FormatError):
            cb.from_bytes(edited)


@repeatable
@given(st.integers(0, len(SAVED)), st.binary(min_size=1))
def test_inserted_bytes_are_refused(place, junk):
    with pytest.raises(cb.FormatError):
        cb.from_bytes(SAVED[:place] + junk + SAVED[place:])


def test_newer_version_asks_for_an_upgrade():
    with pytest.raises(cb.FormatError, match="upgrade cbandit"):
        cb.from_bytes(SAVED[:8] + struct.pack("<I", VERSION + 1) + SAVED[12:])


def test_version_1_opens_after_set_totals_lowered_what_came_from_a_store():
    """That release then saved a negative version for the writer, and could not load it."""
    policy = cb.UCB(2)
    policy.set_totals([0], [10], [3])
    record = decode(policy.to_bytes())
    record["lineage"] = decode((FOLDERS[0] / "UCB.cbandit").read_bytes())["lineage"]
    record["lineage"] |= {"version": -7.0, "ancestors": None, "rewritten": True}
    data = bytearray(encode(record | {"shared": True}))
    struct.pack_into("<I", data, 8, 1)
    struct.pack_into("<I", data, len(data) - 4, crc32(data[:-4]))
    assert cb.from_bytes(data).counts.tolist() == [10, 0]


def test_a_missing_field_takes_its_default():
    record = decode(trained(cb.Fixed, weights=[1, 2, 3, 4]).to_bytes())
    del record["columns"]["share"], record["scalars"]["scale"]
    policy = cb.from_bytes(encode(record))
    assert policy.probabilities().tolist() == [0.25] * 4
    assert policy.counts.sum() == 60


@each()
def test_tuning_state_is_optional(make):
    policy = trained(make, 40, 3000)
    record = decode(policy.to_bytes())
    for name in record["tuning"]:
        del record["scalars"][name]
    record["scalars"]["future"], record["tuning"] = 5.0, ["future"]
    loaded = cb.from_bytes(encode(record))
    assert loaded.probabilities() == pytest.approx(policy.probabilities(), abs=1e-9)
    if isinstance(policy, cb.Thompson | cb.GaussianThompson | cb.Maillard):
        assert_frequencies(
            np.bincount(loaded.select_many(20_000), minlength=40), policy.probabilities()
        )


@pytest.mark.parametrize(("kind", "name"), [("columns", "future"), ("scalars", "n_pending")])
def test_a_field_that_would_be_lost_is_refused(kind, name):
    record = decode(SAVED)
    record[kind][name] = 1.0
    with pytest.raises(cb.FormatError, match=name):
        cb.from_bytes(encode(record))


def test_foreign_file(tmp_path):
    (tmp_path / "arms.csv").write_text("arm,reward\n" * 9)
    with pytest.raises(cb.FormatError, match="not a saved cbandit policy"):
        cb.load(tmp_path / "arms.csv")


@pytest.mark.parametrize(
    "name", ["collections.OrderedDict", "Learner", "BasePolicy", "Policy", "IndexPolicy"]
)
def test_only_a_real_policy_class_is_loaded(name):
    with pytest.raises(cb.FormatError):
        cb.from_bytes(encode(decode(SAVED) | {"policy": name}))


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_failed_save_leaves_the_old_file(tmp_path, monkeypatch, step):
    def fail(*_):
        raise OSError("no space left")

    path = tmp_path / "policy"
    cb.UCB(2).save(path)
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(OSError, match="no space left"):
        cb.UCB(3).save(path)
    assert cb.load(path).arms == (0, 1)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="only there can a folder be flushed")
def test_save_flushes_the_file_before_it_is_visible_and_then_the_folder(tmp_path, monkeypatch):
    path, flushes = tmp_path / "policy", []
    monkeypatch.setattr(os, "fsync", lambda file: flushes.append((os.fstat(file), path.exists())))
    cb.UCB(2).save(path)
    assert [(status.st_ino, visible) for status, visible in flushes] == [
        (path.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]


def load_and_use(record):
    """Whether the record loads. If it does, the policy must answer each call with sense."""
    try:
        policy = cb.from_bytes(encode(record))
    except cb.FormatError:
        return False
    for _ in range(2):
        assert policy.probabilities().sum() == pytest.approx(1)
        assert set(policy.select_many(20)) <= set(policy.arms)
        assert sorted(map(str, policy.select_top(len(policy.arms)))) == sorted(
            map(str, policy.arms)
        )
        arm, propensity = policy.choose()
        if isinstance(policy, cb.Hedge):
            policy.update_all([1.0] * len(policy.arms))
        else:
            policy.update(arm, 1.0, propensity)
    repr(policy)
    return True


def absurd_variants(record):
    """The record, with each number of its state changed in turn."""
    for number in -1e308, -1.0, 0.0, 5e-324, 0.5, 1e18, 1e308, np.nan, np.inf:
        for name in record["scalars"]:
            yield record | {"scalars": record["scalars"] | {name: number}}
        for name, cells in record["columns"].items():
            yield record | {"columns": record["columns"] | {name: number}}
            for where in 1, slice(None):
                changed = np.zeros(len(record["arms"])) + (0 if cells is None else cells)
                changed[where] = number
                columns = record["columns"] | {name: changed}
                yield record | {"columns": columns}


@needs_fork
@each()
def test_absurd_numbers_with_a_valid_checksum(make):
    record = decode(trained(make, list("abcdef")).to_bytes())

    def try_all():
        for variant in absurd_variants(record):
            with suppress(ValueError):  # the loader cannot know every policy's invariants
                load_and_use(variant)

    assert load_and_use(record)
    in_child(try_all)


def places(value, path=()):
    """The path to each part of a record."""
    for key, item in value.items() if isinstance(value, dict) else ():
        yield *path, key
        yield from places(item, (*path, key))


@needs_fork
@each(["fixed", "commit", "thompson", "exp3"])
def test_absurd_structure_with_a_valid_checksum(make):
    record = decode(trained(make, list("abcdef")).to_bytes())
    small = PLAIN_DATA.filter(lambda value: not (isinstance(value, int | float) and value > 999))

    @settings(repeatable, max_examples=150)
    @given(st.sampled_from(list(places(record))), small, st.booleans())
    def replace_or_delete(path, value, delete):
        variant = holder = deepcopy(record)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = value
        if delete:
            del holder[path[-1]]
        load_and_use(variant)

    in_child(replace_or_delete)


def test_a_revision_of_huge_discounted_rewards_can_be_loaded():
    """The newest reward weighs 2^250 here, so the product of two totals would overflow."""
    policy = cb.GaussianThompson(2, discount=0.5, seed=0)
    policy.update_many([0] * 250, [1e90] * 250)
    policy = policy.copy()
    policy.revise(0, 1e90, 0.0)
    for _ in range(10):  # until the oldest ancestors are folded together
        policy = policy.copy()
        policy.update(1, 0.0)
    assert cb.from_bytes(policy.to_bytes()).means[0] == pytest.approx(0.5e90)
