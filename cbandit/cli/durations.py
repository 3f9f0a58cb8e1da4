"""Durations from their command-line form, such as `90m` or `1.5d`."""

import re

from cbandit.simulation.results import SECONDS_IN

UNITS = {unit[0]: seconds for unit, seconds in SECONDS_IN.items()}
DURATION = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *([{''.join(UNITS)}])")


def parse_duration(name: str, text: str) -> float:
    """In seconds. A bare number could mean rounds or days, and M months, so both are refused."""
    if not (match := DURATION.fullmatch(text.strip())):
        raise ValueError(
            f"{name} takes a positive number and a unit, such as 36h or 2d, not {text!r}; "
            "the units are s, m (minutes), h, d and w"
        )
    return float(match[1]) * UNITS[match[2]]
