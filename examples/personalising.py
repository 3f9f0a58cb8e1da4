"""Personalising a banner, from the log of an A/B test to serving and evaluation.

    python examples/personalising.py

The visitors and their clicks are made up. It needs pandas.
"""

import numpy as np
import pandas as pd

import cbandit as cb

BANNERS = ["discount", "free delivery", "new in"]
FEATURES = {"device": ["desktop", "phone"], "age": float, "basket": float}
VISITS = 20_000


def made_up_visitors(rng: np.random.Generator) -> pd.DataFrame:
    """One in ten gives no age, and a few come on a device that was not declared."""
    return pd.DataFrame(
        {
            "device": rng.choice(["desktop", "phone", "tv"], VISITS, p=[0.39, 0.6, 0.01]),
            "age": np.where(rng.random(VISITS) < 0.1, np.nan, rng.integers(18, 80, VISITS)),
            "basket": rng.exponential(40, VISITS).round(2),
        }
    )


def made_up_click(rng: np.random.Generator, banner: str, visitor: dict) -> bool:
    rates = {
        "discount": 0.16 if visitor["device"] == "phone" else 0.03,
        "free delivery": min(0.02 + 0.0015 * visitor["basket"], 0.4),
        "new in": 0.0025 * np.nan_to_num(visitor["age"], nan=48) - 0.03,
    }
    return rng.random() < rates[banner]


def run_ab_test(rng: np.random.Generator) -> pd.DataFrame:
    log = made_up_visitors(rng).assign(banner=rng.choice(BANNERS, VISITS))
    log["click"] = [made_up_click(rng, row["banner"], row) for row in log.to_dict("records")]
    return log


def serve(rng: np.random.Generator, policy: cb.AutoLinear) -> pd.DataFrame:
    """Serve a day's visitors one by one, and return the log."""
    rows = []
    for visitor in made_up_visitors(rng).to_dict("records"):
        banner, propensity = policy.choose(visitor)
        policy.update(banner, 0.0, visitor)
        if click := made_up_click(rng, banner, visitor):
            policy.revise(banner, 0.0, 1.0, visitor)
        rows.append(visitor | {"banner": banner, "propensity": propensity, "click": click})
    return pd.DataFrame(rows)


def main() -> None:
    rng = np.random.default_rng(0)
    test = run_ab_test(rng)

    # The floor gives every banner a chance with every visitor, so that the log can be evaluated.
    policy = cb.AutoLinear(BANNERS, FEATURES, min_probability=0.03, seed=0)
    policy.update_many(test.banner, test.click, test)
    log = serve(rng, policy)

    print("Click rates of made-up visitors")
    print(f"  A/B test: {test.click.mean():.1%}")
    print(f"  personalised: {log.click.mean():.1%}")
    contexts = log[list(FEATURES)]
    for banner in BANNERS:
        rate = cb.evaluate({banner: 1}, log.banner, log.click, log.propensity, contexts=contexts).dr
        print(f"  always {banner}, estimated: {rate.low:.1%} to {rate.high:.1%}")

    print("What moves each banner's rate")
    for banner, effects in policy.coefficients().items():
        print(
            f"  {banner}: {effects['device']['phone']:+.1%} on a phone, "
            f"{10 * effects['age']:+.1%} for ten years, "
            f"{10 * effects['basket']:+.1%} for 10 more in the basket"
        )
    print("Values that the average stood in for:", policy.fallbacks)


if __name__ == "__main__":
    main()
