"""What users' type checkers should infer. mypy checks this file; nothing runs it.

Under --strict an unneeded `type: ignore` is an error, so each one asserts that a line is refused.
"""

from typing import assert_type

import numpy as np

import cbandit as cb

named = cb.Thompson(["red", "green"], prior={"red": (2, 3)})
assert_type(named.select(), str)
assert_type(named.choose(among={"red"}), cb.Choice[str])
assert_type(named.copy(), cb.Thompson[str])
assert_type(named.allocation(10), dict[str, float])
named.update("red", True)
named.update_many(np.array(["red"]), np.ones(1, np.float32), [0.5])
named.update(0, 1.0)  # type: ignore[arg-type]

numbered = cb.UCB(10, alpha=1)
assert_type(numbered.select(), int)
assert_type(numbered.select_top(3), list[int])
assert_type(cb.Exp3(range(5)).best_arm, int | None)
numbered.add_arm("red")  # type: ignore[arg-type]
cb.UCB(10, epsilon=0.1)  # type: ignore[call-arg]

priced = cb.Thompson([9.99, 20], prior={9.99: (2, 3)})
assert_type(priced.select(), float)
priced.update(20, 1.0)
cb.Environment([9.99, 20])

mixed: cb.Policy[str | int] = cb.Fixed(["control", 1, 2])
policies: list[cb.Policy] = [named, numbered, mixed, cb.load("policy.cbandit")]

assert_type(cb.simulate(numbered, cb.Bernoulli({"a": 0.1}), 10), cb.Result)
assert_type(cb.compare(policies, cb.RewardTable(np.eye(3))), cb.Comparison)
assert_type(cb.theory.lai_robbins([0.9, 0.8]), float)
cb.Thomson(2)  # type: ignore[attr-defined]

visitor = {"age": 31, "country": "DE"}
personal = cb.AutoLinear(["red", "green"], {"age": float, "country": ["DE", "FR"]})
assert_type(personal.select(visitor), str)
assert_type(personal.choose_top(2, visitor), list[cb.Choice[str]])
assert_type(personal.copy(), cb.AutoLinear[str])
personal.update("red", 1.0, visitor)
personal.select()  # type: ignore[call-arg]
personal.update("red", 1.0)  # type: ignore[call-arg]
personal.update(0, 1.0, visitor)  # type: ignore[arg-type]

shop = cb.LinearThompson({"boots": {"price": 80}}, cb.features_of([visitor]))
assert_type(shop.select_top(1, visitor), list[str])
shop.add_arm("hat", attributes={"price": 20})
assert_type(cb.LinUCB(3, context=2, alpha=0.5).select(np.ones(2)), int)
contextual: list[cb.ContextualPolicy] = [personal, shop]
cb.AutoLinear(3, 2, alpha=0.5)  # type: ignore[call-arg]
cb.AutoLinear(3)  # type: ignore[call-arg]
