"""A nightly job that turns warehouse totals into tomorrow's traffic weights.

    python examples/nightly.py FOLDER

It plays the last week's made-up traffic into a SQLite table, which stands in for the warehouse, and
publishes FOLDER/weights.json each night. The job keeps no state, so it is safe to run twice. At the
end it asks which variant wins.
"""

import json
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np

import cbandit as cb
from cbandit.analysis import Report

CONVERSION_RATES = {"one page": 0.050, "two steps": 0.040, "wizard": 0.030, "express": 0.065}
DAILY_VISITORS = 5000
TOTALS = """
    SELECT variant, COUNT(*), SUM(converted), CAST(strftime('%s', day) AS INTEGER) FROM visits
    WHERE day > date('now', '-70 days')  -- After ten half-lives, a row weighs next to nothing.
    GROUP BY variant, day
"""


def daily_rows(warehouse: sqlite3.Connection, variants: list[str]) -> list[tuple]:
    return [row for row in warehouse.execute(TOTALS) if row[0] in variants]


def nightly_job(warehouse: sqlite3.Connection, variants: list[str], path: Path) -> dict[str, float]:
    """Publish a weight for each live variant. One with no visits yet gets a generous share."""
    policy = cb.Thompson(variants, min_probability=0.02, half_life=timedelta(weeks=1))
    if rows := daily_rows(warehouse, variants):
        live, visits, conversions, days = zip(*rows, strict=True)
        policy.set_totals(live, visits, conversions, at=days)
    weights = policy.allocation(DAILY_VISITORS)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(weights, indent=2), encoding="utf-8")
    draft.replace(path)  # readers never see half a file
    return weights


def report_so_far(warehouse: sqlite3.Connection, variants: list[str]) -> Report:
    """The weights have shifted from day to day, so variants must be compared within each day."""
    live, visits, conversions, days = zip(*daily_rows(warehouse, variants), strict=True)
    return cb.report(live, counts=visits, sums=conversions, period=days, control=variants[0])


def serve_a_day(warehouse: sqlite3.Connection, day: int, path: Path) -> None:
    """The web servers need only the weights, not cbandit."""
    rng = np.random.default_rng(day)
    weights = json.loads(path.read_text(encoding="utf-8"))
    shown = rng.choice(list(weights), DAILY_VISITORS, p=list(weights.values())).tolist()
    when = str(date.today() + timedelta(days=day - 7))
    warehouse.executemany(
        "INSERT INTO visits VALUES (?, ?, ?)",
        [(when, variant, rng.random() < CONVERSION_RATES[variant]) for variant in shown],
    )


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "weights.json"
    with closing(sqlite3.connect(":memory:")) as warehouse:
        warehouse.execute("CREATE TABLE visits (day TEXT, variant TEXT, converted INTEGER)")
        for day in range(1, 8):
            # On day 4, "express" is launched and "wizard" is retired.
            variants = ["one page", "two steps", "wizard" if day < 4 else "express"]
            weights = nightly_job(warehouse, variants, path)
            print(f"day {day}:", ", ".join(f"{name} {w:.0%}" for name, w in weights.items()))
            serve_a_day(warehouse, day, path)
        print(report_so_far(warehouse, variants))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
