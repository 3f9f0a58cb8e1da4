"""Made-up contextual environments, whose true model is known."""

from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from cbandit.core.inputs.arrays import float_column
from cbandit.core.inputs.checks import real, real_between, whole
from cbandit.core.inputs.features import Features
from cbandit.core.inputs.per_arm import arranged, numbers_in_order, split_rows
from cbandit.core.random.rng import Xoshiro256
from cbandit.environments.visitors import ContextualEnvironment, DrawnVisitors

Arms = SupportsIndex | Iterable[str | float]

MAX_COEFFICIENTS = 10_000_000
LARGEST = 1e50  # Sums of effects this large stay far within the limit on a reward.
INTERCEPT_SD = 0.5


class World(ContextualEnvironment):
    """Each arm's score is linear in the terms: one for each number, and one for each category."""

    _sd: float | None = None  # Without one, the score is the log-odds of a 1.

    def __init__(
        self,
        arms: Arms,
        context: Any,
        seed: int = 0,
        *,
        coefficients: Any = None,
        intercepts: Any = None,
    ) -> None:
        declaration = Features("context", context).declaration
        generator = np.random.Generator(Xoshiro256(whole("seed", seed, 0, 2**63 - 1)))  # type: ignore[arg-type]
        kinds = _kinds(declaration)
        terms = [(name, value) for name, kind in kinds.items() for value in kind or [None]]
        super().__init__(arms)
        labels = self.arms
        if len(labels) * len(terms) > MAX_COEFFICIENTS:
            raise ValueError(
                f"a world can have at most {MAX_COEFFICIENTS:,} coefficients, but {len(labels):,} "
                f"arms with {len(terms):,} each make {len(labels) * len(terms):,}"
            )
        if coefficients is None:
            slopes = generator.normal(0, max(len(kinds), 1) ** -0.5, (len(labels), len(terms)))
        else:
            slopes = _read_coefficients(coefficients, labels, terms)
        if intercepts is None:
            levels = generator.normal(0, INTERCEPT_SD if coefficients is None else 0, len(labels))
        elif np.isscalar(intercepts):
            levels = np.full(len(labels), real_between("intercepts", intercepts, -LARGEST, LARGEST))
        else:
            levels = numbers_in_order("intercepts", intercepts, labels, (-LARGEST, LARGEST))
        self._declaration, self._terms = declaration, terms
        self._effects = np.ascontiguousarray(np.vstack([slopes.T, levels]))

    @property
    def context(self) -> Any:
        """The declaration of the features, to give to a contextual policy."""
        return Features("context", self._declaration).declaration

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """A row for each arm, with an effect for each number and each category, as declared."""
        return self._effects[:-1].T.copy()

    @property
    def intercepts(self) -> NDArray[np.float64]:
        """Each arm's score before any effect is added."""
        return np.array(self._effects[-1])

    def _visitors(self, features: Features | None) -> DrawnVisitors:
        ours = _kinds(self._declaration)
        theirs = {} if features is None else _kinds(features.declaration)
        if features is not None and features.names is None:
            if len(theirs) != len(ours) or any(ours.values()):
                raise ValueError(
                    f"the policy takes {len(theirs):,} plain numbers, which is not what this world "
                    "has: give it context=world.context"
                )
            theirs = ours
        for name, kind in theirs.items():
            if name not in ours or bool(kind) != bool(ours[name]):
                raise ValueError(
                    f"the policy's feature {name!r} is not a {'category' if kind else 'number'} "
                    "in this world: give it context=world.context, or a part of that"
                )
        places = {name: place for place, name in enumerate(ours)}
        codes = {(name, v): code for name, kind in theirs.items() for code, v in enumerate(kind)}
        return DrawnVisitors(
            np.array([len(kind) for kind in ours.values()], np.intp),
            self._effects,
            self._sd,
            np.array([places[name] for name in theirs], np.intp),
            np.array([codes.get(term, np.nan) for term in self._terms], float),
        )

    def __repr__(self) -> str:
        features = len(_kinds(self._declaration))
        return f"<{type(self).__name__} with {len(self.arms):,} arms and {features:,} features>"


class LinearWorld(World):
    """Made-up visitors, and normal rewards whose mean is linear in their features.

    Numbers are standard normal, categories are equally likely, and features are independent. An
    arm's mean is its intercept, plus each number times its effect, plus each category's effect.
    Rewards are unbounded, so a policy must have no `reward_range`.

    Args:
        arms: A number of arms, or their labels.
        context: A number of plain features, or a mapping from name to `float` or to categories.
        seed: Fixes the coefficients and intercepts that are not given.
        coefficients: For each arm, in order or by label: a row with an effect for each number and
            each category, or a mapping such as `{"age": 0.3, "country": {"DE": 0.5}}`, in which
            what is left out is 0. By default they are normal, with variance 1 / features.
        intercepts: One number, or one for each arm. By default they are 0 if `coefficients` is
            given, and otherwise normal with a standard deviation of 0.5.
        sd: The standard deviation of a reward about its mean.

    Raises:
        TypeError: If `context` is not a declaration, or a setting is not a number.
        ValueError: If a coefficient is not finite or matches no feature, or there are over 10**7.

    Example:
        >>> world = cb.LinearWorld(3, context=4, seed=1)
        >>> policies = [cb.AutoLinear(3, world.context), cb.GaussianThompson(3)]
        >>> table = cb.compare(policies, world, 1000, runs=5, seed=0)
        >>> bool(table["AutoLinear"].regret[-1] < table["GaussianThompson"].regret[-1])
        True
    """

    def __init__(
        self,
        arms: Arms,
        context: Any,
        seed: int = 0,
        *,
        coefficients: Any = None,
        intercepts: Any = None,
        sd: float = 1.0,
    ) -> None:
        sd = real_between("sd", sd, 0, LARGEST)
        super().__init__(arms, context, seed, coefficients=coefficients, intercepts=intercepts)
        self._sd = sd


class LogisticWorld(World):
    """Made-up visitors, and rewards of 1 or 0 whose log-odds are linear in their features.

    Numbers are standard normal, categories are equally likely, and features are independent. An
    arm's log-odds are its intercept, plus each number times its effect, plus each category's.

    Args:
        arms: A number of arms, or their labels.
        context: A number of plain features, or a mapping from name to `float` or to categories.
        seed: Fixes the coefficients and intercepts that are not given.
        coefficients: For each arm, in order or by label: a row with an effect for each number and
            each category, or a mapping such as `{"age": 0.3, "country": {"DE": 0.5}}`, in which
            what is left out is 0. By default they are normal, with variance 1 / features.
        intercepts: One number, or one for each arm; -3 gives rates near 5%. By default they are 0
            if `coefficients` is given, and otherwise normal with a standard deviation of 0.5.

    Raises:
        TypeError: If `context` is not a declaration, or a setting is not a number.
        ValueError: If a coefficient is not finite or matches no feature, or there are over 10**7.

    Example:
        >>> tastes = {"red": {"country": {"DE": 2}}, "blue": {"country": {"FR": 2}}}
        >>> world = cb.LogisticWorld(list(tastes), {"country": ["DE", "FR"]}, coefficients=tastes)
        >>> world.coefficients.tolist()
        [[2.0, 0.0], [0.0, 2.0]]
    """


def _kinds(declaration: Any) -> dict[Any, list[Any]]:
    """Each feature's categories, of which a number has none. Plain features go by position."""
    if not isinstance(declaration, Mapping):
        return {position: [] for position in range(declaration)}
    return {name: [] if kind is float else list(kind) for name, kind in declaration.items()}


def _read_coefficients(
    given: Any, arms: tuple[Any, ...], terms: list[tuple[Any, Any]]
) -> NDArray[np.float64]:
    if hasattr(given, "columns"):
        raise TypeError("coefficients takes rows or mappings: convert the dataframe to either")
    labels, rows = split_rows("coefficients", given)
    if not isinstance(rows, Iterable):
        raise TypeError(f"coefficients needs a row or a mapping for each arm, not {given!r}")
    rows = list(rows if labels is None else arranged("coefficients", labels, rows, arms))
    if len(rows) != len(arms):
        raise ValueError(f"coefficients has {len(rows):,} rows, but there are {len(arms):,} arms")
    places = {term: place for place, term in enumerate(terms)}
    slopes = np.zeros((len(arms), len(terms)))
    for arm, row, effects in zip(arms, rows, slopes, strict=True):
        name = f"the coefficients of arm {arm!r}"
        if hasattr(row, "items"):
            _place_effects(name, row, places, effects)
        elif len(numbers := float_column(name, row)) == len(terms):
            effects[:] = numbers
        else:
            raise ValueError(
                f"{name} need {len(terms):,} effects, one for each number and each category, "
                f"not {len(numbers):,}"
            )
        if not (np.abs(effects) <= LARGEST).all():
            raise ValueError(f"{name} must be finite and at most {LARGEST:g} in size")
    return slopes


def _place_effects(
    name: str, row: Any, places: dict[tuple[Any, Any], int], effects: NDArray[np.float64]
) -> None:
    for feature, entry in row.items():
        for category, effect in entry.items() if isinstance(entry, Mapping) else [(None, entry)]:
            if (feature, category) not in places:
                what = "a number" if category is None else f"one with the category {category!r}"
                raise ValueError(f"{name} name {feature!r}, which is not {what} in the context")
            effects[places[feature, category]] = real(f"each of {name}", effect)
