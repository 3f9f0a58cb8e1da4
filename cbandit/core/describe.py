"""Short descriptions for repr(), however many arms there are."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

_SHOWN = 6
_UNREMARKABLE = {"min_probability": 0.0, "reward_range": (0.0, 1.0), "discount": 1.0}


def abridge(value: Any) -> str:
    """repr(), with long lists and dicts cut short."""
    if isinstance(value, dict):
        items = [f"{key!r}: {abridge(item)}" for key, item in islice(value.items(), _SHOWN)]
        brackets = "{}"
    elif isinstance(value, list):
        items, brackets = [abridge(item) for item in value[:_SHOWN]], "[]"
    else:
        return repr(value)
    if len(value) > _SHOWN:
        items.append(f"... {len(value) - _SHOWN:,} more")
    return brackets[0] + ", ".join(items) + brackets[1]


def describe(name: str, arms: Any, settings: Mapping[str, Any], rounds: int) -> str:
    """The call that makes the policy, and how much it has learned since."""
    arguments = [abridge(arms)] + [
        f"{key}={abridge(value)}"
        for key, value in settings.items()
        if value is not False and value != _UNREMARKABLE.get(key)
    ]
    call = f"{name}({', '.join(arguments)})"
    return f"<{call} after {rounds:,} round{'s' * (rounds != 1)}>" if rounds else call
