"""Reading Thompson's prior, which is one pair for all arms or a pair for each."""

from typing import Any

import numpy as np

from cbandit.core.inputs.checks import pair
from cbandit.core.inputs.per_arm import in_order, split_labels

FLAT = 1.0, 1.0


def checked_prior(prior: object) -> tuple[float, float]:
    a, b = pair("prior", prior)
    if not (1e-3 <= a <= 1e15 and 1e-3 <= b <= 1e15):
        raise ValueError(
            f"a prior is (successes, failures), each between 0.001 and 1e15, not {prior!r}"
        )
    return a, b


def is_by_arm(prior: Any) -> bool:
    if isinstance(prior, (tuple, list)):
        return False
    labels, values = split_labels("prior", prior, series=True)
    return labels is not None or (np.ndim(values) == 1 and any(np.ndim(cell) for cell in values))


def priors_by_arm(prior: Any, labels: tuple[Any, ...], arms: object) -> list[tuple[float, float]]:
    """A checked pair for each label. `arms` is the argument that gave the labels."""
    given = list(in_order("prior", prior, labels, source=arms, series=True, default=FLAT))
    if len(given) != len(labels):
        raise ValueError(f"prior has {len(given):,} pairs, but there are {len(labels):,} arms")
    pairs: list[tuple[float, float]] = []
    try:
        for each in given:
            pairs.append(checked_prior(each))
    except (TypeError, ValueError) as error:
        raise type(error)(f"arm {labels[len(pairs)]!r}: {error}") from None
    return pairs
