"""Contexts in every container, values that are missing, mistakes, and limits."""

import tracemalloc
from collections import namedtuple
from datetime import UTC, datetime, timedelta
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from contextual.cases import ARMS, CATALOGUE, NAMED, Case, batch, cases, each_policy
from support import state_of

import cbandit as cb

VISITOR = {"age": 0.5, "country": "FR", "spend": 2}


def polars():
    return pytest.importorskip("polars")


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def in_chunks(rows):
    table = pa.table(columns(rows))
    table = table.set_column(1, "country", table["country"].dictionary_encode())
    return pa.concat_tables([table[:7], table[7:]])


TABLES = {
    "columns": columns,
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "arrow-backed": lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda rows: pd.DataFrame(rows, dtype=object, index=range(len(rows), 0, -1)),
    "categorical": lambda rows: pd.DataFrame(rows).astype({"country": "category"}),
    "polars": lambda rows: polars().DataFrame(rows),
    "polars-categorical": lambda rows: (
        polars().DataFrame(rows).cast({"country": polars().Categorical})
    ),
    "arrow": pa.Table.from_pylist,
    "arrow-batch": pa.RecordBatch.from_pylist,
    "arrow-chunks": in_chunks,
    "tuples": lambda rows: [tuple(row[name] for name in NAMED) for row in rows],
    "array": lambda rows: np.array([[row[name] for name in NAMED] for row in rows], object),
}
ROWS = {
    "extra": lambda row: {"id": object(), **dict(reversed(row.items()))},
    "list": lambda row: list(row.values()),
    "mapping": MappingProxyType,
    "series": lambda row: pd.Series(row)[::-1],
    "namedtuple": lambda row: namedtuple("Row", sorted(row, reverse=True))(**row),
    "numpy": lambda row: {"age": np.float32(0.5), "country": np.str_("FR"), "spend": np.int8(2)},
    "record": lambda row: pd.DataFrame([row]).to_records()[0],
}


@cases(["named"])
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_table_with_nulls_and_extra_columns_in_another_order(case, table):
    arms, rewards, visitors = case.log(60)
    visitors[3]["age"] = visitors[5]["country"] = visitors[6]["age"] = None
    visitors[9]["country"] = "ES"
    given = table([{"spend": 0, "country": 0, "id": "x", **row} for row in visitors])
    policy, plain = (
        batch(case.make(), arms, rewards, given),
        batch(case.make(), arms, rewards, visitors),
    )
    assert policy.fallbacks == {"age": 2, "country": 2}
    assert state_of(policy) == state_of(plain)
    assert policy.expected_many(given).tolist() == plain.expected_many(visitors).tolist()


@cases(["named"])
@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_every_kind_of_row(case, row):
    policy = case.trained()
    assert policy.expected(row(VISITOR)).tolist() == policy.expected(VISITOR).tolist()


@cases(["plain"])
def test_every_kind_of_array(case):
    policy, rows = case.trained(), np.arange(12.0).reshape(4, 3) % 3
    rows[1:] -= np.eye(3)
    expected = policy.expected_many(rows.tolist()).tolist()
    strided, frozen = np.repeat(rows, 2, 1)[:, ::2], np.broadcast_to(rows, rows.shape)
    for array in np.asfortranarray(rows), strided, frozen, *map(rows.astype, ["f4", "i2", ">f8"]):
        assert policy.expected_many(array).tolist() == expected
        assert [policy.expected(row).tolist() for row in array] == expected
    named = pd.DataFrame(rows, columns=list("xyz"))
    for table in pd.DataFrame(rows), named, pa.table(named), polars().DataFrame(rows, orient="row"):
        assert policy.expected_many(table).tolist() == expected
    masked = np.ma.masked_equal(rows, 2)
    assert (
        policy.expected_many(masked).tolist()
        == policy.expected_many(masked.filled(np.nan)).tolist()
    )


@each_policy
def test_times_count_as_their_seconds(make):
    moments = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=i) for i in range(9)]
    seconds = [[moment.timestamp()] for moment in moments]
    policy = batch(make(1, {"time": float}), [0] * 9, range(9), seconds)
    table = {"time": moments}
    for given in table, pd.DataFrame(table), pa.table(table), polars().DataFrame(table):
        assert policy.expected_many(given).tolist() == policy.expected_many(seconds).tolist()


@cases(["named", "attributes"])
@pytest.mark.parametrize("null", [None, np.nan, pd.NA])
def test_a_missing_value_is_the_average_and_is_counted(case, null):
    log = case.log(200)
    policy = batch(case.make(), *log)
    for name in NAMED:
        others = [VISITOR | {name: visitor[name]} for visitor in log[2]]
        average = policy.expected_many(others).mean(0)
        assert policy.expected(VISITOR | {name: null}) == pytest.approx(average)
    assert (
        policy.expected(VISITOR | {"country": "ES"}).tolist()
        == policy.expected(VISITOR | {"country": null}).tolist()
    )
    assert policy.fallbacks == {}
    policy.select(VISITOR | {"age": null})
    policy.choose_top(2, VISITOR | {"age": null})
    policy.select_many([VISITOR | {"age": null}] * 2)
    policy.update("a", 1.0, VISITOR | {"country": "ES"})
    assert policy.fallbacks == {"age": 4, "country": 1}


@cases(["segments"], [cb.AutoLinear])
def test_an_unseen_segment_is_like_the_average_one(case):
    arms, rewards, visitors = case.log(3000)
    policy, visitor = batch(case.make(), arms, rewards, visitors), visitors[0]
    average = policy.expected_many([visitor | {"town": v["town"]} for v in visitors]).mean(0)
    assert policy.expected(visitor | {"town": "Atlantis"}) == pytest.approx(average, abs=0.05)
    policy.update("a", 1.0, visitor | {"town": "Atlantis"})
    assert policy.fallbacks == {"town": 1}


MISTAKES = [
    ({"country": "FR", "spend": 2}, "lacks the feature 'age'"),
    ({"Age": 1, "country": "FR", "spend": 2}, "'age', but has 'Age'"),
    (VISITOR | {"spend": np.inf}, "'spend'.* inf"),
    (VISITOR | {"spend": "2"}, "'spend'.* must be a number"),
    (VISITOR | {"spend": 10**400}, "'spend'"),
    (VISITOR | {"country": ["FR"]}, "'country'.* must be a category"),
    ([0.5, "FR"], "3 features, not 2"),
    (None, "context"),
    ("age", "context"),
]


@cases(["named", "attributes"])
@pytest.mark.parametrize(("bad", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_bad_context_is_named_and_changes_nothing(case, bad, message):
    policy = case.trained(30)
    policy.select(VISITOR)
    before, twin, rows = state_of(policy), policy.copy(), [VISITOR | {"age": None}, bad]
    for call in (
        *(policy.select, policy.choose, policy.probabilities, policy.expected),
        lambda context: policy.select_top(2, context),
        lambda context: policy.choose_top(2, context),
        lambda context: policy.update("a", 1.0, context),
        lambda context: policy.revise("a", 0.0, 1.0, context),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            call(bad)
    for call in (
        *(policy.select_many, policy.choose_many, policy.probabilities_many, policy.expected_many),
        lambda contexts: policy.update_many(["a", "b"], [1, 0], contexts),
    ):
        with pytest.raises((TypeError, ValueError), match=f"row 1.*{message}"):
            call(rows)
    assert state_of(policy) == before
    assert policy.choose(VISITOR) == twin.choose(VISITOR)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pa.table, lambda x: polars().DataFrame(x)])
def test_a_bad_column_is_named(table):
    policy, good = cb.AutoLinear(2, NAMED), columns([VISITOR] * 2)
    for bad, message in (
        (good | {"age": [1.0, -np.inf]}, "row 1: feature 'age'"),
        (good | {"age": ["1", "2"]}, "row 0: feature 'age'"),
        ({"age": [1, 2], "country": ["DE"] * 2, "spent": [1, 2]}, "'spend', but has 'spent'"),
    ):
        with pytest.raises(ValueError, match=message):
            policy.update_many([0, 1], [0, 1], table(bad))
    assert policy.rounds == 0


@cases()
@pytest.mark.parametrize("rows", [0, 30, 200])
def test_other_bad_arguments_change_nothing(case, rows):
    policy, (arms, rewards, visitors) = case.trained(rows), case.log(100, seed=2)
    visitor = visitors[0]
    visitor[0 if case.shape == "plain" else "age"] = None
    policy.expected(visitor)
    before = state_of(policy)
    for call in (
        lambda: policy.update("z", 1.0, visitor),
        lambda: policy.update("a", np.nan, visitor),
        lambda: policy.update("a", 1.0, visitor, 1.5),
        lambda: policy.update("a", 1.0),
        lambda: policy.revise("a", 0.0, np.inf, visitor),
        lambda: policy.select(),
        lambda: policy.select(visitor, among=[]),
        lambda: policy.select_top(5, visitor),
        lambda: policy.update_many([*arms[1:], "z"], rewards, visitors),
        lambda: policy.update_many(arms, [*rewards[1:], np.inf], visitors),
        lambda: policy.update_many(arms, rewards, visitors[1:]),
        lambda: policy.update_many(arms[1:], rewards[1:], visitors),
        lambda: policy.add_arm("new", attributes={"price": "dear", "kind": "hat"}),
        lambda: policy.set_arms(["a", "new"], attributes={"new": {"price": 1}}),
    ):
        with pytest.raises((TypeError, ValueError, cb.UnknownArmError)):
            call()
        assert state_of(policy) == before


@each_policy
def test_attributes_in_every_container(make):
    case, items = Case(make, "attributes"), [CATALOGUE[arm] for arm in ARMS]
    log, frame = case.log(60), pd.DataFrame(items, index=ARMS)
    expected = batch(case.make(), *log).expected_many(log[2]).tolist()
    by_arm = dict(zip(ARMS[::-1], items[::-1], strict=True))
    for values in items, by_arm, columns(items), frame, frame[::-1], pa.Table.from_pylist(items):
        policy = batch(make(ARMS, NAMED, attribute_values=values), *log)
        assert policy.expected_many(log[2]).tolist() == expected
    with pytest.raises(TypeError, match="needs attributes="):
        policy.add_arm("new")


@pytest.mark.parametrize("name", [name for name in TABLES if name not in ("tuples", "array")])
def test_features_of(name):
    rows = Case(cb.AutoLinear, "named").visitors(30)
    rows[2]["age"] = rows[3]["country"] = None
    assert cb.features_of(TABLES[name](rows)) == cb.features_of(rows) == NAMED


@each_policy
@pytest.mark.parametrize(
    ("arms", "context", "options", "message"),
    [
        (2, 10**9, {}, "number of features"),
        (2, 0, {}, "number of features"),
        (2, {"id": range(10**9)}, {}, "'id'.* categories"),
        (2, {"a": range(3000), "b": range(3000)}, {}, "columns"),
        (10**6, 1000, {}, "arms"),
        (10**5, {"town": range(5000)}, {}, "arms"),
        (2, 100, {"attribute_values": np.ones((2, 100))}, "product"),
        (2, {"a": []}, {}, "'a'.* no categories"),
        (2, {"a": ["x", "x"]}, {}, "'x' twice"),
        (2, {"a": str}, {}, "'a'.* float or a list"),
        (2, ["age"], {}, "a dict such as"),
    ],
)
def test_bad_declarations_are_refused_before_allocating(make, arms, context, options, message):
    tracemalloc.start()
    try:
        with pytest.raises((TypeError, ValueError), match=message):
            make(arms, context, **options)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@each_policy
def test_growing_past_the_limit_on_arms_is_refused(make):
    policy = make(2, 500)
    with pytest.raises(ValueError, match="arms"):
        policy.set_arms(100_000)
    assert policy.arms == (0, 1)


def prices(policy):
    return {arm: row["price"] for arm, row in policy.settings["attribute_values"].items()}


def test_a_frame_of_attributes_is_matched_by_its_index():
    items = pd.DataFrame({"price": [1.0, 2.0]}, ["cap", "bag"])
    assert prices(cb.AutoLinear(["bag", "cap"], 1, attribute_values=items)) == {"bag": 2, "cap": 1}
    with pytest.raises(cb.UnknownArmError, match="'cap'"):
        cb.AutoLinear(["bag", "Cap"], 1, attribute_values=items)


@pytest.mark.parametrize("form", ["dict", "frame", "by label"])
def test_set_arms_takes_a_whole_catalogue(form):
    policy = cb.AutoLinear({"cap": {"price": 1}, "bag": {"price": 2}}, 1)
    items = pd.DataFrame({"price": [7.0, 9.0]}, ["hat", "cap"])
    if form == "dict":
        policy.set_arms(items.to_dict("index"))
    else:
        policy.set_arms(
            items.index, attributes=items if form == "frame" else items.to_dict("index")
        )
    assert prices(policy) == {"cap": 9, "hat": 7}
    with pytest.raises(ValueError, match="price"):
        policy.set_arms({"new": {"price": 3}, "cap": {"price": "dear"}})
    policy.set_arms(["cap", "new"], attributes={"new": {"price": 3}})
    assert prices(policy) == {"cap": 9, "new": 3}


def test_an_attribute_that_is_not_known_is_counted():
    policy = cb.AutoLinear({"cap": {"kind": "hat"}, "bag": {"kind": "bag"}}, 1)
    policy.add_arm("boots", attributes={"kind": "shoe"})
    assert policy.fallbacks == {"kind": 1}
