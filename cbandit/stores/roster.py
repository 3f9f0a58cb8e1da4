"""Merging the arms, and their settings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cbandit.core.history.removals import Removals
from cbandit.core.history.tally import Keys, Tally, is_same, label_of, revivals_of
from cbandit.stores.records import Settings

# How a field that is not evidence merges.
OWN = "own"  # Each worker has its own. The store keeps the latest, for workers that lack the arm.
FIRST = "first"  # The first value that is not the default stands for all.
LEARNED = "learned"  # Likewise, but it is a part of the evidence, so a reset clears it.
LOWEST, HIGHEST = "lowest", "highest"
MERGE: dict[str, Callable[[Any, Any], Any]] = {
    OWN: lambda stored, sent: sent,
    FIRST: lambda stored, sent: np.where(np.isnan(stored), sent, stored),
    LOWEST: np.fmin,
    HIGHEST: np.fmax,
}
MERGE[LEARNED] = MERGE[FIRST]


def merged_scalar(rule: str, stored: Any, sent: Any) -> Any:
    merged = MERGE[rule](stored, sent)
    return merged if np.ndim(merged) else float(merged)


def with_arms(keys: Keys, added: Sequence[Any], removals: Removals) -> Keys:
    """These keys and the added ones, but for any that have been removed. Of two keys for one
    label, the one that was revived more often stays."""
    by_label = {label_of(key): key for key in keys.arms}
    for key in added:
        if revivals_of(key) > revivals_of(by_label.setdefault(label_of(key), key)):
            del by_label[label_of(key)]
            by_label[label_of(key)] = key
    removed = zip(by_label.values(), removals.times_of(by_label), strict=True)
    arms = [key for key, times in removed if revivals_of(key) >= times]
    numbered = {int}.issuperset(map(type, arms)) and arms == [*range(len(arms))]
    return keys if arms == [*keys.arms] else Keys(range(len(arms)) if numbered else arms)


def with_settings(stored: Settings, sent: Settings, keys: Keys, added: Keys) -> Settings:
    """On these keys. It is the very object that was stored if nothing changes.

    A worker gives settings only with the arms that it adds, but extremes with every arm.
    """
    ours = stored.values.on(keys, np.nan)
    columns, scalars = dict(ours.columns), dict(ours.scalars)
    theirs = sent.values.on(keys, np.nan).columns if sent.values.columns else {}
    rows = keys.find(added.arms) if theirs else np.zeros(0, int)
    for name, cells in theirs.items():
        rule = sent.column_rules[name]
        given = slice(None) if rule in (LOWEST, HIGHEST) else rows[rows >= 0]
        columns[name] = merged = columns.get(name, np.full_like(cells, np.nan)).copy()
        merged[given] = MERGE[rule](merged[given], cells[given])
        if np.isnan(merged).all():
            del columns[name]
    for name, value in sent.values.scalars.items():
        rule = sent.scalar_rules[name]
        if not is_same(scalars.setdefault(name, value), value) and (added.arms or rule != OWN):
            scalars[name] = merged_scalar(rule, scalars[name], value)
    values = Tally(keys, columns, scalars, {})
    if ours is stored.values and values.same(ours):
        return stored
    return Settings(
        values,
        stored.column_rules | sent.column_rules,
        stored.scalar_rules | sent.scalar_rules,
    )
