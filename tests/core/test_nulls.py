"""Every kind of column, in every call that takes one, has its null refused by row."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import polars_column

import cbandit as cb


def chunked(array):
    return pa.chunked_array([array[:1], array[1:]])


def masked(cells):
    return np.ma.array([cells[0] if cell is None else cell for cell in cells], mask=pd.isna(cells))


def polars_category(cells):
    column = polars_column(cells)
    return column.cast(pytest.importorskip("polars").Categorical) if "a" in cells else column


KINDS = {
    "list": list,
    "masked": masked,
    "pandas": pd.Series,
    "pandas-nullable": lambda cells: pd.Series(pd.array(cells)),
    "pandas-category": lambda cells: pd.Series(cells, dtype="category"),
    "pandas-arrow": lambda cells: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(cells).dictionary_encode())
    ),
    "polars": polars_column,
    "polars-category": polars_category,
    "arrow": pa.array,
    "arrow-null-index": lambda cells: chunked(pa.array(cells).dictionary_encode()),
    "arrow-null-value": lambda cells: chunked(pa.array(cells).dictionary_encode("encode")),
    "arrow-runs": lambda cells: chunked(pc.run_end_encode(pa.array(cells))),
}
ARMS, ONES = ["a", "b", "c"], [1, 1, 1]
TAKE_ARMS = {
    "constructor": lambda known, arms: cb.UCB(arms),
    "among": lambda known, arms: cb.UCB(known).select(arms),
    "update_many": lambda known, arms: cb.UCB(known).update_many(arms, ONES),
    "add_totals": lambda known, arms: cb.UCB(known).add_totals(arms, ONES, ONES),
    "evaluate": lambda known, arms: cb.evaluate(cb.UCB(known), arms, ONES, ONES),
    "replay": lambda known, arms: cb.replay(cb.UCB(known), arms, ONES, ONES),
}
TAKE_NUMBERS = {
    "rewards": lambda cells: cb.UCB(ARMS).update_many(ARMS, cells),
    "propensities": lambda cells: cb.Exp3(ARMS).update_many(ARMS, ONES, cells),
    "counts": lambda cells: cb.UCB(ARMS).set_totals(ARMS, cells, ONES),
    "squares": lambda cells: cb.GaussianThompson(ARMS).add_totals(ARMS, ONES, ONES, cells),
    "update_all": lambda cells: cb.Hedge(ARMS).update_all(cells),
    "weights": lambda cells: cb.Fixed(ARMS, weights=cells),
    "logged rewards": lambda cells: cb.replay(cb.UCB(ARMS), ARMS, cells, ONES),
    "target": lambda cells: cb.evaluate(cells, ARMS, ONES, ONES),
    "means": cb.Bernoulli,
    "sd": lambda cells: cb.Gaussian(ONES, cells),
    "table column": lambda cells: cb.RewardTable({"a": ONES, "b": cells}),
    "theory means": cb.theory.lai_robbins,
    "theory pulls": lambda cells: cb.theory.pseudo_regret(ONES, cells),
}
kinds = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@kinds
@pytest.mark.parametrize("call", TAKE_ARMS.values(), ids=TAKE_ARMS)
@pytest.mark.parametrize("known", [ARMS, [2**60 + 1, 5, 7]], ids=["names", "numbers"])
def test_a_null_arm(kind, call, known):
    with pytest.raises((ValueError, TypeError), match=r"row 1\b"):
        call(known, kind([known[0], None, known[2]]))


@kinds
@pytest.mark.parametrize("call", TAKE_NUMBERS.values(), ids=TAKE_NUMBERS)
def test_a_null_number(kind, call):
    with pytest.raises(ValueError, match=r"row 1\b"):
        call(kind([1, None, 1]))


@kinds
def test_a_null_in_a_row_of_a_table(kind):
    rows = [ONES, kind([1, 1, None])]
    with pytest.raises(ValueError, match="row 1, column 2"):
        cb.RewardTable(rows)
    with pytest.raises(ValueError, match="weights of arm 1"):
        cb.Categorical([1, 2, 3], rows)


@pytest.mark.parametrize(
    "table",
    [
        np.ma.array(np.ones((2, 2)), mask=[[0, 0], [1, 0]]),
        pd.DataFrame({0: pd.array([1, None]), 1: pd.array([1, 1])}),
        pa.table({"a": KINDS["arrow-null-index"]([1, None]), "b": [1, 1]}),
    ],
    ids=["masked", "pandas", "arrow"],
)
def test_a_null_in_a_whole_table(table):
    with pytest.raises(ValueError, match="row 1, column"):
        cb.RewardTable(table)
    with pytest.raises(ValueError, match="weights of arm 1"):
        cb.Categorical([1, 2], table)
