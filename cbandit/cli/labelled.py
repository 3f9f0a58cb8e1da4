"""A labelled table to simulate on: one row for each visitor, whose label is the arm that pays."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import cbandit
from cbandit.cli.features import (
    Contexts,
    has_too_many_values,
    infer_contexts,
    listed,
    parse_columns,
)
from cbandit.cli.names import refuse_missing_numbers
from cbandit.cli.output import print_notices
from cbandit.cli.tables import Dialect, read_table


class Labelled(NamedTuple):
    environment: cbandit.Classification
    contexts: Contexts
    summary: str


def read_labelled(
    path: Path, label: str, context: str | None, categories: str | None, dialect: Dialect
) -> Labelled:
    """The features are the columns of `context`, or else all but the label."""
    named = parse_columns("--context", context, {"--label": label})
    forced = parse_columns("--categories", categories, {"--label": label})
    table = read_table(path, [label], texts=named or None, dialect=dialect)
    print_notices(table.notices)
    refuse_missing_numbers(table, label)
    names, codes = table.labels[label].names, table.labels[label].codes
    if len(names) < 2 or has_too_many_values(table, label):
        raise ValueError(
            f"{path}: {label} has {len(names):,} different values in {len(table):,} rows; --label "
            "names a column of a few classes, which become the arms"
        )
    features = [name for name in table.labels if name != label]
    contexts = infer_contexts(table, features, forced, named=bool(named))
    counts = np.bincount(codes)
    summary = (
        f"{len(table):,} rows, labelled {listed(sorted(names))}. Always choosing "
        f"{names[counts.argmax()]} earns {counts.max() / len(table):.4g} a round."
    )
    environment = cbandit.Classification(contexts.columns, np.array(names, object)[codes])
    return Labelled(environment, contexts, summary)
