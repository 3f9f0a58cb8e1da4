"""Policies from their command-line form, such as `ucb` or `thompson:prior=1,99,half_life=2d`."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from cbandit import policies
from cbandit.cli.durations import parse_duration
from cbandit.core.contextual import ContextualPolicy
from cbandit.core.policy import Policy
from cbandit.policies.contextual import AutoLinear, LinearThompson, LinUCB

# An entry is a class, and the settings that its name implies.
Entry = tuple[Callable[..., Policy | ContextualPolicy], dict[str, Any]]

POLICIES: dict[str, Entry] = {
    "gittins": (policies.Gittins, {}),
    "thompson": (policies.Thompson, {}),
    "gaussian-thompson": (policies.GaussianThompson, {}),
    "imed": (policies.IMED, {}),
    "maillard": (policies.Maillard, {}),
    "kl-ucb": (policies.KLUCB, {}),
    "kl-ucb-plus": (policies.KLUCB, {"plus": True}),
    "ucb": (policies.UCB, {}),
    "epsilon-greedy": (policies.EpsilonGreedy, {}),
    "epsilon-first": (policies.EpsilonFirst, {}),
    "exp3": (policies.Exp3, {}),
    "exp3-ix": (policies.Exp3, {"implicit": True}),
    "tsallis-inf": (policies.TsallisINF, {}),
    "hedge": (policies.Hedge, {}),
    "fixed": (policies.Fixed, {}),
}
CONTEXTUAL: dict[str, type[ContextualPolicy]] = {
    "auto-linear": AutoLinear,
    "linucb": LinUCB,
    "linear-thompson": LinearThompson,
}
NAMES = ", ".join(POLICIES | CONTEXTUAL)
SPEC_HELP = f"NAME or NAME:SETTING=VALUE,... Repeat to compare. Names: {NAMES}."
FROM_THE_FILE = ("context", "attributes", "attribute_values")
WORDS = {"true": True, "false": False, "none": None}


def make_policies(
    specs: Sequence[str],
    arms: int | Sequence[str | float],
    horizon: int,
    context: dict[str, Any] | None = None,
) -> dict[str, Policy | ContextualPolicy]:
    """A new policy for each spec, by spec. Only those that need them get `horizon` or `context`."""
    made = {}
    for spec in specs:
        try:
            if spec in made:
                raise ValueError("it is given twice")
            made[spec] = _make_policy(spec, arms, horizon, context)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"--policy {spec}: {error}") from None
    return made


def _make_policy(
    spec: str, arms: int | Sequence[str | float], horizon: int, context: dict[str, Any] | None
) -> Policy | ContextualPolicy:
    name, _, text = spec.partition(":")
    policy_class, implied = _look_up(name)
    if policy_class in CONTEXTUAL.values():
        if context is None:
            raise ValueError(
                "it chooses by context, so it needs features: simulate a file with --label, or "
                "evaluate a log with --context"
            )
        implied = {"context": context}
    if policy_class is policies.EpsilonFirst:
        implied = {"horizon": horizon}
    settings = parse_settings(text)
    known = [key for key in policy_class(1, **implied).settings if key not in FROM_THE_FILE]
    # Those that can forget list a half-life only once they have one.
    if "discount" in known:
        known.insert(known.index("discount"), "half_life")
    elif "context" in implied:
        known.append("half_life")
    for key in settings:
        if key not in known:
            raise ValueError(f"there is no setting {key!r}; this policy takes {', '.join(known)}")
    return policy_class(arms, **implied | settings)


def _look_up(name: str) -> Entry:
    # Case and separators do not count, so the class names KLUCB and EpsilonGreedy work too.
    contextual: dict[str, Entry] = {known: (made, {}) for known, made in CONTEXTUAL.items()}
    for known, entry in (POLICIES | contextual).items():
        if known.replace("-", "") == re.sub(r"[-_\s]", "", name.lower()):
            return entry
    raise ValueError(f"there is no such policy; choose from {NAMES}")


def parse_settings(text: str) -> dict[str, Any]:
    """Read `alpha=1,prior=1,99`: a comma starts a new setting only where `name=` follows it."""
    settings: dict[str, Any] = {}
    if not text.strip():
        return settings
    for part in re.split(r",(?=[^,=]*=)", text):
        key, equals, value = part.partition("=")
        key = key.strip().lower().replace("-", "_")
        if not equals:
            raise ValueError(f"write each setting as name=value, not {part!r}")
        if key in settings:
            raise ValueError(f"{key} is given twice")
        values = tuple(_parse_value(key, item.strip()) for item in value.strip(" ()[]").split(","))
        settings[key] = values if len(values) > 1 else values[0]
    return settings


def _parse_value(key: str, text: str) -> float | None:
    if key == "half_life" and text.lower() != "none":
        return parse_duration(key, text)
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    try:
        number = float(text)
    except ValueError:
        raise ValueError(f"{key} takes a number, true or false, not {text!r}") from None
    return int(number) if number.is_integer() else number
