"""Rewards for an arm that only another worker knows of."""

import numpy as np
import pandas as pd
import pytest
from support import by_arm, state_of, sync_all

import cbandit as cb


def pair(store, make=cb.Thompson):
    """The first worker has added an arm, and has not synced since."""
    first, second = make(["a"]), make(["a"])
    sync_all(store, first, second)
    first.add_arm("new")
    return first, second


@pytest.mark.parametrize("make", [cb.Thompson, cb.Gittins, cb.Exp3])
@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical])
def test_they_count_once_the_arm_arrives(local, make, column):
    first, second = pair(local, make)
    first.update("new", 0.0, 0.5)
    second.update("new", 1.0, 0.25)
    second.revise("new", 0.0, 0.5, 0.5)
    second.update_many(column(["a", "new", "a"]), [1.0, 0.0, 0.0], [0.5, 0.2, 0.5])
    local.sync(second)
    assert (by_arm(second), second.dropped) == ({"a": 2}, 0)
    local.sync(first)
    local.sync(second)
    stored = local.load()
    assert by_arm(stored) == by_arm(second) == {"a": 2, "new": 3}
    assert stored.means.tolist() == [0.5, 0.5]


def test_among_skips_the_arm(local):
    _, second = pair(local)
    assert second.choose(among=["new", "a"]) == ("a", 1.0)
    assert second.select_many(2, among=iter(["a", "new"])).tolist() == ["a", "a"]
    with pytest.raises(cb.UnknownArmError, match="new"):
        second.select(among=["new"])


def test_bad_input_holds_nothing(local):
    first, second = pair(local, cb.Exp3)
    for call in (
        lambda: second.update("new", 2.0, 0.5),
        lambda: second.update("new", 1.0),
        lambda: second.update_many(["a", "new"], [1.0, np.nan], [0.5, 0.5]),
        lambda: second.update_many(["new", None], [1.0, 1.0], [0.5, 0.5]),
        lambda: second.update_many(["new", "a"], [1.0], [0.5]),
        lambda: second.update(None, 1.0, 0.5),
        lambda: second.update(("new",), 1.0, 0.5),
    ):
        with pytest.raises((ValueError, TypeError, cb.UnknownArmError)):
            call()
    sync_all(local, first, second)
    assert (second.rounds, second.dropped) == (0, 0)


def test_the_bound(local):
    first, second = pair(local)
    second.update_many(["new"] * 99_999, np.ones(99_999))
    before = state_of(second)
    with pytest.raises(cb.UnknownArmError, match="100,000"):
        second.update_many(["a", "new", "new"], [1, 1, 1])
    assert state_of(second) == before
    second.update("new", 1.0)
    with pytest.raises(cb.UnknownArmError, match="100,000"):
        second.update("new", 1.0)
    sync_all(local, first, second)
    assert by_arm(first) == {"a": 0, "new": 100_000}


def test_a_label_that_never_becomes_an_arm_is_dropped_and_logged(local, monkeypatch, caplog):
    _, second = pair(local)
    second.update("typo", 1.0)
    monkeypatch.setattr("cbandit.core.history.held.PATIENCE", 0.0)
    local.sync(second)
    assert (second.arms, second.dropped) == (("a",), 1)
    assert "'typo'" in caplog.text


def test_an_arm_that_came_and_went_is_dropped_quietly(local, caplog):
    first, second = pair(local)
    second.update("new", 1.0)
    first.remove_arm("new")
    sync_all(local, first, second)
    assert (second.dropped, caplog.text) == (1, "")
