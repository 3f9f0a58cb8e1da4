"""All that a store holds of one bandit's evidence. Each worker keeps its latest, to refill from."""

from typing import NamedTuple

from cbandit.core.history.receipts import Receipts, read_receipts
from cbandit.core.history.removals import Removals, read_removals
from cbandit.core.history.tally import Keys, Record, Tally, read_tally
from cbandit.core.inputs.checks import whole


class View(NamedTuple):
    totals: Tally  # Its keys are the current arms.
    receipts: Receipts = Receipts()
    removals: Removals = Removals()
    since: int = 0  # When the bandit was last reset, in microseconds.

    @property
    def rounds(self) -> float:
        return float(self.totals.scalars["rounds"])

    def includes(self, other: View) -> bool:
        """Whether nothing that the other has is lost, except by a reset."""
        if self is other or self.since != other.since:
            return self.since >= other.since
        return self.rounds >= other.rounds * (1 - 1e-9) and self.receipts.include(other.receipts)

    def record(self, usual: Keys | None = None) -> Record:
        return {
            "totals": self.totals.record(usual),
            "receipts": self.receipts.record(),
            "removals": self.removals.record(),
            "since": self.since,
        }


def read_view(record: Record, size: int, usual: Keys) -> View:
    return View(
        read_tally(record["totals"], size, usual),
        read_receipts(record["receipts"]),
        read_removals(record["removals"]),
        whole("since", record["since"], 0, 2**62),
    )
