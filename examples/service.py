"""A service that picks a banner for each visitor, logs propensities and learns from late clicks.

    python examples/service.py FOLDER

The visitors and their click rates are made up. FOLDER gets the decision log and the saved policy;
run it again and the service carries on from there.
"""

import csv
import random
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

import cbandit as cb

CLICK_RATES = {"free shipping": 0.05, "new arrivals": 0.03, "members' sale": 0.10}
FOR_GUESTS = ["free shipping", "new arrivals"]


class BannerService:
    """The two handlers that a web framework would call, from any number of threads."""

    def __init__(self, policy: cb.Policy[str], log: TextIO) -> None:
        self.policy = policy  # A policy is thread-safe, so only the log needs a lock.
        self.log = csv.writer(log)
        self.log_lock = threading.Lock()
        self.shown: dict[str, cb.Choice[str]] = {}  # in production, a cache whose entries expire

    def show(self, is_member: bool) -> tuple[str, str]:
        """A request id and a banner. A non-click sends no event, so it is recorded now."""
        banner, propensity = choice = self.policy.choose(among=None if is_member else FOR_GUESTS)
        self.policy.update(banner, 0.0, propensity)
        request = uuid.uuid4().hex
        self.shown[request] = choice
        self.write(request, "shown", choice)
        return request, banner

    def click(self, request: str) -> None:
        """Turn the request's 0 into a 1. The request is then forgotten, so a repeat is ignored."""
        if choice := self.shown.pop(request, None):
            self.policy.revise(choice.arm, 0.0, 1.0, choice.propensity)
            self.write(request, "clicked", choice)

    def write(self, request: str, event: str, choice: cb.Choice[str]) -> None:
        with self.log_lock:
            self.log.writerow([request, event, *choice])


def send_visitors(service: BannerService, seed: int, visitors: int = 2500) -> None:
    """Clicks come up to 20 visitors late, and each is sent twice."""
    rng = random.Random(seed)
    clicks = []
    for visitor in range(1, visitors + 1):
        request, banner = service.show(is_member=rng.random() < 0.7)
        if rng.random() < CLICK_RATES[banner]:
            clicks += [request, request]
        while clicks and (visitor % 20 == 0 or visitor == visitors):
            service.click(clicks.pop())


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder / "banners.cbandit"
    # The policy has no seed, so replicas and restarts do not repeat one another's draws.
    policy = (
        cb.load(saved) if saved.exists() else cb.Thompson(list(CLICK_RATES), min_probability=0.02)
    )
    with open(folder / "decisions.csv", "a", newline="", encoding="utf-8") as log:
        if log.tell() == 0:
            csv.writer(log).writerow(["request", "event", "banner", "propensity"])
        service = BannerService(policy, log)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send_visitors, [service] * 4, range(4)))
    policy.save(saved)
    for banner, count, rate in zip(policy.arms, policy.counts, policy.means, strict=True):
        print(f"{banner:15} shown {count:7,.0f} times, click rate {rate:.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
