"""What the workers of a store must agree on: the class, the arms and the arms' settings.

Arms merge by how often each label has been removed, which only grows. An arm is current while it
has been revived at least as often.
"""

import json
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbandit.core.history.tally import Keys, Record, Tally
from cbandit.core.inputs.checks import whole
from cbandit.core.inputs.labels import checked_label
from cbandit.core.state.schema import Properties, Role
from cbandit.stores.errors import MergeError


class Removals:
    """How often each label has been removed. A sync that finds the same text does no more work."""

    def __init__(self, times: dict[Any, int]) -> None:
        self.times = times

    @cached_property
    def text(self) -> bytes:
        return json.dumps(list(self.times.items())).encode() if self.times else b""

    def read(self, text: bytes) -> Removals:
        if text == self.text:
            return self
        pairs = json.loads(text) if text else ()
        return Removals({checked_label(arm): whole("removals", n, 1, 2**53) for arm, n in pairs})

    def joined(self, other: Removals) -> Removals:
        """The larger counts, which are this very object if the other adds nothing."""
        others = () if other is self else other.times.items()
        newer = {label: times for label, times in others if times > self.times.get(label, 0)}
        return Removals(self.times | newer) if newer else self

    def spare(self, key: Any) -> bool:
        return bool((key[1] if type(key) is tuple else 0) >= self.times.get(label_of(key), 0))


def label_of(key: Any) -> Any:
    return key[0] if type(key) is tuple else key


class Roster(NamedTuple):
    signature: str  # The class and its parameters, as JSON.
    removals: Removals
    settings: Tally  # The fields that merge otherwise than by adding, on the current arms.

    def record(self) -> Record:
        return {
            "signature": self.signature,
            "removals": np.frombuffer(self.removals.text, np.uint8),
            "settings": self.settings.record(),
        }

    def read(self, record: Record, size: int) -> Roster:
        """The recorded roster, which must be that of a policy like this one's."""
        if record["signature"] != self.signature:
            raise _unlike(json.loads(record["signature"]), json.loads(self.signature))
        removals = self.removals.read(memoryview(record["removals"]).tobytes())
        return Roster(self.signature, removals, self.settings.read(record["settings"], size))

    def united(self, other: Roster, floor: float, strict: bool) -> Roster:
        """The arms of both, which is this very roster if the other adds nothing.

        If `strict`, the settings are the user's own, and must agree where both have an arm.
        """
        removals, keys = self.removals.joined(other.removals), self.settings.keys
        if removals is not self.removals or not keys.same(other.settings.keys):
            keys = _current_keys([*keys.arms, *other.settings.keys.arms], removals, floor)
        ours, theirs = self.settings.on(keys, np.nan), other.settings.on(keys, np.nan)
        if not ours.equals(theirs):
            ours = _united_settings(ours, theirs, strict)
        if removals is self.removals and (ours is self.settings or ours.equals(self.settings)):
            return self
        return Roster(self.signature, removals, ours)


def _unlike(stored: Record, mine: Record) -> MergeError:
    names = [name for name in stored | mine if stored.get(name) != mine.get(name)]
    there, here = (
        side["class"] if "class" in names else ", ".join([f"{n}={side.get(n)}" for n in names])
        for side in (stored, mine)
    )
    return MergeError(
        f"the store is shared by policies with {there}, and this one has {here}: make every "
        "worker's policy alike, or give this one a store with another name"
    )


def _current_keys(keys: list[Any], removals: Removals, floor: float) -> Keys:
    arms = [key for key in dict.fromkeys(keys) if removals.spare(key)]
    if not arms:
        raise MergeError("between them, the workers have removed every arm: add a new one")
    if floor * len(arms) > 1 + 1e-12:
        raise MergeError(
            f"between them, the workers have {len(arms)} arms, too many for min_probability="
            f"{floor}: remove some"
        )
    # The labels 0.0, 1.0, ... equal the numbers, but must reach other workers as floats.
    is_numbered = arms == [*range(len(arms))] and float not in map(type, arms)
    return Keys(range(len(arms)) if is_numbered else arms)


def _united_settings(ours: Tally, theirs: Tally, strict: bool) -> Tally:
    """Both have the same keys, and NaN in the rows of arms that they lack."""
    schema, columns = ours.schema, {}
    for name, cells in ours.columns.items():
        clashes = np.nonzero(abs(cells - theirs.columns[name]) > 0)[0]
        if strict and clashes.size and schema.columns[name].role == Role.SETTING:
            raise MergeError(
                f"the arm {label_of(ours.keys.arms[clashes[0]])!r} has another prior, weight, "
                "value or floor in the store than in this policy: make every worker's policy "
                "alike, or remove the arm"
            )
        columns[name] = _merged(schema.columns[name], cells, theirs.columns[name])
    scalars = {
        name: float(_merged(schema.scalars[name], value, theirs.scalars[name]))
        for name, value in ours.scalars.items()
    }
    return Tally(ours.keys, columns, scalars, schema)


def _merged(field: Properties, ours: Any, theirs: Any) -> Any:
    """The first value of a setting stands, unless it is only the default. That comes from a worker
    that was made with an arm which others added later, and whose history it does not have."""
    if field.role != Role.SETTING:
        return (np.fmin if field.role == Role.LOWEST else np.fmax)(ours, theirs)
    return np.where(np.isnan(ours) | ((ours == field.default) & ~np.isnan(theirs)), theirs, ours)
