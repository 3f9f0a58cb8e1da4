"""Four processes learn one bandit through a SQLite file, then simulate it. The rates are made up.

python examples/workers.py [folder]
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cbandit as cb
from cbandit.stores import SQLiteStore

CLICK_RATES = {"red": 0.03, "green": 0.08, "blue": 0.04}
WORKERS, REQUESTS = 4, 5_000


def make_policy() -> cb.Thompson[str]:
    return cb.Thompson(list(CLICK_RATES))  # With a seed, all workers would make the same draws.


def serve(database: Path) -> int:
    """Run one worker. Return how many rewards it has learned, its own and the others'."""
    policy = make_policy()
    # On several hosts: RedisStore(redis.Redis(host), "banner")
    with SQLiteStore(database, "banner") as store, store.keep_synced(policy, interval=0.02):
        for _ in range(REQUESTS):
            banner = policy.select()
            time.sleep(1e-5)  # the rest of the request
            policy.update(banner, random.random() < CLICK_RATES[banner])
    return policy.rounds


def main(folder: Path) -> None:
    database = folder / "bandits.db"
    with ProcessPoolExecutor(WORKERS) as pool:
        for learned in pool.map(serve, [database] * WORKERS):
            print(f"a worker served {REQUESTS:,} requests and learned from {learned:,}")

        policy = make_policy()
        with SQLiteStore(database, "banner") as store:
            store.sync(policy)  # A new policy catches up in one sync.
        for arm, count, mean in zip(policy.arms, policy.counts, policy.means, strict=True):
            print(f"{arm:>6}: shown {count:>6,.0f} times, click rate {mean:.1%}")

        # The same pool can run simulations, and so can a cluster's executor.
        contenders = {"from scratch": make_policy(), "carrying on": policy}
        env = cb.Bernoulli(CLICK_RATES)
        print(cb.compare(contenders, env, horizon=10_000, runs=100, seed=0, executor=pool))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
