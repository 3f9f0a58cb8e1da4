"""Bringing what an earlier release stored up to today's records. docs/format.md specifies both."""

import json
from typing import Any

import numpy as np

from cbandit.core.history.tally import Record
from cbandit.core.state.schema import Role, Schema

# Version 1 did not mark the tuning state of the built-in policies.
TUNING = "threshold lowest_win work variance_cap mean_cap reference margin rejections depth base"


def upgrade(kind: str, old: Any, schema: Schema) -> Record:
    """Today's record of a "policy", "summary", "parcel" or "entry" of version 1.

    A policy was a record already, and the others were bytes. Those bytes give no names, so the
    fields of the policy's `schema` are read in the order in which it declares them.
    """
    if kind == "policy":
        return _upgrade_policy(old, schema)
    reader = _Reader(old, schema)
    if kind == "entry":
        return reader.entry(0)
    head = (
        {"epoch": reader.text().decode(), "revision": reader.number()} if kind == "summary" else {}
    )
    roster = {"signature": reader.text().decode(), "removals": np.frombuffer(reader.text(), "u1")}
    extremes = {"lowest": reader.number(), "highest": reader.number()}
    settings, n_arms = reader.tally(Role.SETTING, 0)
    settings["scalars"] |= extremes
    head["roster"] = roster | {"settings": settings}
    if kind == "summary":
        return head | {"totals": reader.tally(Role.SUMMED, n_arms)[0]}
    return head | {"entries": reader.entries(n_arms)}


def _upgrade_policy(record: Record, schema: Schema) -> Record:
    lineage, arms = record["lineage"], record["arms"]
    n_arms = len(arms) if type(arms) is list else arms
    if lineage is not None:
        ancestors, own = lineage["ancestors"], lineage["contribution"]
        lineage = lineage | {
            "shared": record["shared"],
            # It went below 0 if set_totals() lowered the counts of a policy that had synced.
            "version": max(lineage["version"], 0.0),
            "ancestors": [] if ancestors is None else _Reader(ancestors, schema).entries(n_arms),
            "contribution": None
            if own is None
            else _Reader(own, schema).tally(Role.SUMMED, n_arms)[0],
        }
    is_built_in = "." not in record["policy"]
    return record | {"lineage": lineage, "tuning": TUNING.split() if is_built_in else []}


class _Reader:
    def __init__(self, data: Any, schema: Schema) -> None:
        self.rest, self.schema = memoryview(data).cast("B"), schema

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.rest):
            raise ValueError("the data ends too soon")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def numbers(self, n: int) -> Any:
        return np.frombuffer(self.take(8 * n), "<f8").astype(float)

    def number(self) -> float:
        return float(self.numbers(1)[0])

    def text(self) -> bytes:
        return self.take(int(self.number())).tobytes()

    def tally(self, role: int, n_arms: int) -> tuple[Record, int]:
        """Its record and its number of arms, which is `n_arms` unless it has keys of its own."""
        if keys := self.text():
            arms = json.loads(keys)
            n_arms = len(arms) if type(arms) is list else arms
        columns, scalars = self.schema.columns.items(), self.schema.scalars.items()
        return {
            "keys": np.frombuffer(keys, "u1") if keys else None,
            "columns": {
                name: self.numbers(n_arms) for name, field in columns if field.role == role
            },
            "scalars": {name: self.number() for name, field in scalars if field.role == role},
        }, n_arms

    def entry(self, n_arms: int) -> Record:
        head = {"writer": self.text().decode(), "version": self.number()}
        return head | self.tally(Role.SUMMED, n_arms)[0]

    def entries(self, n_arms: int) -> list[Record]:
        entries = []
        while self.rest:
            entries.append(self.entry(n_arms))
        return entries
