"""How many more clicks would Upworthy's headline tests have earned as bandits?

    python examples/upworthy.py upworthy.csv

The file has one row per headline, with the columns test, impressions and clicks. The data are from
the Upworthy Research Archive: Matias, Munger, Aubin Le Quere and Ebersole (2021),
doi:10.1038/s41597-021-00934-7, CC BY 4.0.

Each test is simulated for as many rounds as it had impressions, taking the observed click rates as
the true ones. Sampling noise makes observed rates differ more than true ones do, so the gains are
on the high side. The whole archive is nearly a billion rounds at the default two runs.
"""

import argparse
import csv
import math
import os
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cbandit as cb

POLICIES = (cb.Gittins, cb.Thompson, cb.IMED, cb.KLUCB, cb.UCB, cb.Exp3, cb.EpsilonGreedy)


def read_tests(path: Path) -> list[list[tuple[int, int]]]:
    """The clicks and impressions of each headline, test by test."""
    tests = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            tests[row["test"]].append((int(row["clicks"]), int(row["impressions"])))
    return list(tests.values())


def simulate_test(
    headlines: list[tuple[int, int]], seed: int, runs: int, batch_size: int
) -> cb.Comparison:
    return cb.compare(
        [policy(len(headlines)) for policy in POLICIES],
        cb.Bernoulli([clicks / impressions for clicks, impressions in headlines]),
        horizon=sum(impressions for _, impressions in headlines),
        runs=runs,
        seed=seed,
        batch_size=batch_size,
        threads=1,
        progress=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate Upworthy's headline tests as bandits.")
    parser.add_argument("path", type=Path, help="upworthy.csv")
    parser.add_argument("--runs", type=int, default=2, help="simulations of each test")
    parser.add_argument("--batch-size", type=int, default=1, help="impressions between updates")
    options = parser.parse_args()
    if options.runs < 2:
        parser.error("--runs must be at least 2, to give a standard error")
    try:
        tests = read_tests(options.path)
    except KeyError as column:
        parser.error(f"{options.path} has no column {column}")
    except (OSError, TypeError, ValueError) as error:
        parser.error(f"cannot read {options.path}: {error}")

    even_split = 0.0
    gain: dict[str, float] = defaultdict(float)
    variance: dict[str, float] = defaultdict(float)
    # One test is too short to split among cores, so each thread takes whole tests.
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        simulate = partial(simulate_test, runs=options.runs, batch_size=options.batch_size)
        for done, results in enumerate(pool.map(simulate, tests, range(len(tests))), start=1):
            for name, result in results.items():
                # Expected clicks are those of always showing the best headline, less the regret.
                rates = result.environment.means
                gain[name] += result.horizon * (rates.max() - rates.mean()) - result.regret[-1]
                variance[name] += result.regret_stderr[-1] ** 2
            even_split += result.horizon * rates.mean()
            if sys.stderr.isatty():
                print(f"{done:,} of {len(tests):,}", end="\r", file=sys.stderr)

    print(f"{len(tests):,} tests. An even split earns {even_split:,.0f} clicks.\n")
    print(f"{'policy':<14}{'more clicks':>12}{'std err':>9}{'lift':>8}")
    for name in sorted(gain, key=gain.__getitem__, reverse=True):
        stderr = math.sqrt(variance[name])
        print(f"{name:<14}{gain[name]:>+12,.0f}{stderr:>9,.0f}{gain[name] / even_split:>+8.1%}")


if __name__ == "__main__":
    main()
