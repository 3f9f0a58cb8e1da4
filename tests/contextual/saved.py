"""The contextual policies in tests/fixtures, and the made-up rows that they learned."""

from functools import partial

from samples import ARMS

import cbandit as cb

VISITOR = {"age": float, "country": ["DE", "FR"], "joined": float}
ITEMS = {arm: {"price": 9.5 + i * i, "kind": "ab"[i % 2]} for i, arm in enumerate(ARMS)}
CONTEXTUAL = {  # By the name of the file.
    "AutoLinear": partial(cb.AutoLinear, ARMS, VISITOR, min_probability=0.01),
    "AutoLinear-early": partial(cb.AutoLinear, ARMS, VISITOR),
    "AutoLinear-segments": partial(cb.AutoLinear, ARMS, {"town": range(70), "age": float}),
    "AutoLinear-attributes": partial(cb.AutoLinear, ITEMS, VISITOR),
    "LinUCB": partial(cb.LinUCB, ARMS, 2, alpha=0.5, ridge=2.0),
    "LinearThompson": partial(cb.LinearThompson, ARMS, {"country": ["DE", "FR"]}, ridge=0.5),
}


def contextual_sample(name):
    """The policy, and some contexts to ask it about."""
    policy = CONTEXTUAL[name](seed=1)
    visitors = [
        [1.0, t % 7 / 3]
        if policy.settings["context"] == 2
        else {
            "age": 20 + t % 11,
            "country": ["DE", "FR"][t % 5 % 2],
            "joined": 1.8e9 + t,
            "town": t % 9,
        }
        for t in range(20 if name.endswith("early") else 90)
    ]
    for t, visitor in enumerate(visitors):
        policy.update(ARMS[t % 4], t * t % 11 / 4, visitor)
    policy.remove_arm("old")
    policy.select_many(visitors[:5])
    return policy, visitors[:5]
