"""Bringing what an earlier release stored up to today's records. docs/format.md specifies both."""

import json
import os
from typing import Any

import numpy as np

from cbandit.core.history.receipts import now
from cbandit.core.history.tally import Record
from cbandit.core.state.schema import Role, Schema

# Version 1 did not mark the tuning state of the built-in policies.
TUNING = "threshold lowest_win work variance_cap mean_cap reference margin rejections depth base"
FOLDED = -1.0  # The version of an entry that replaced a whole history, which began with its writer.
FOLDED_BIT = 1 << 63  # It marks the writer of such an entry.
TOTALS_WRITER = "0" * 32  # The name of whoever started from set_totals() alone.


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


def writer_of(name: str) -> int:
    """Today's number for a writer or an epoch, whose names were hexadecimal."""
    return int(name, 16) % FOLDED_BIT


def version_number(version: float) -> int:
    """Today's number for a writer's version, which counted its events and could be fractional."""
    return round(max(version, 0) * 1024) + 1


def _upgrade_policy(record: Record, schema: Schema) -> Record:
    old, arms = record["lineage"], record["arms"]
    tuning = [] if "." in record["policy"] else TUNING.split()
    if old is None:
        return record | {"tuning": tuning}
    n_arms = len(arms) if type(arms) is list else arms
    entries = [] if old["ancestors"] is None else _Reader(old["ancestors"], schema).entries(n_arms)
    entries = entries[old["delivered"] :]
    shared = record["shared"] and not old["rewritten"]
    if old["rewritten"]:
        entries = [{"writer": TOTALS_WRITER, "version": FOLDED, "tally": None}]
    elif old["version"] > 0 or shared:
        own = old["contribution"]  # None stood for all of the statistics, or for a version of 0.
        tally = None if own is None else _Reader(own, schema).tally(Role.SUMMED, n_arms)[0]
        if old["version"] <= 0:
            tally = {"keys": None, "columns": {}, "scalars": {}}
        entries.append({"writer": old["writer"], "version": old["version"], "tally": tally})
    lineage = {
        "unsent": [_change(entry, schema) for entry in entries],
        "shared": shared,
        "view": None,
        "place": None,
        "epoch": old["epoch"] if shared else None,
        "revivals": old["revivals"],
        "removals": [],
    }
    return record | {"lineage": lineage, "tuning": tuning}


def _change(entry: Record, schema: Schema) -> Record:
    """An entry held all that its writer had learned, so it spans every version up to its own."""
    name, version, tally = entry["writer"], entry["version"], entry.get("tally", entry)
    writer, is_baseline = writer_of(name), name == TOTALS_WRITER
    first, last = 1, version_number(version)
    if is_baseline:
        writer, first, last = int.from_bytes(os.urandom(7)), (moment := now()), moment
    elif version == FOLDED:
        writer, last = writer + FOLDED_BIT, version_number(sum(map(abs, tally["scalars"].values())))
    return {
        "steps": np.array([[writer, first, last]], np.uint64),
        "tally": tally and tally | {"spreads": schema.spreads if tally["columns"] else {}},
        "copied": True,
        "baseline": is_baseline,
        "entry": None if is_baseline else name,
    }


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
