"""Ctrl-C stops a long call, and leaves the policy as it was before the call."""

import signal

import numpy as np
import pytest
from support import signal_soon, state_of, trained

import cbandit as cb

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
ROWS = 3_000_000


def slow_to_learn():
    """So strong a discount rescales every arm after each few rewards."""
    return trained(cb.EpsilonGreedy, 2000, discount=1e-9)


def batch(rows):
    return np.arange(rows) % 2000, np.ones(rows)


@pytest.mark.parametrize(
    "call",
    [
        lambda policy: policy.select_many(20_000),
        lambda policy: policy.choose_many(20_000, among=range(1, 20_000)),
        lambda policy: policy.select_top(20_000),
    ],
)
def test_interrupted_selections_are_withdrawn(call):
    policy = trained(cb.Thompson, 20_000, discount=0.999)  # Each selection draws every arm.
    policy.select_many(3)
    policy.probabilities()
    twin = policy.copy()
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler):
        call(policy)
    assert policy.pending.sum() == 3
    assert state_of(policy) == state_of(twin)
    assert policy.select_top(5) == twin.select_top(5)


def test_an_interrupted_allocation_stops_before_its_end():
    class Counted(cb.UCB):
        """Its copy can be found while the forecast runs."""

        copies = ()

        def __del__(self):
            Counted.copies += (self.pending.sum(),)

    policy = Counted(10)
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler):
        policy.allocation(10**8)
    assert 0 < Counted.copies[0] < 10**8
    assert not policy.pending.any()


def test_an_interrupted_batch_is_undone():
    policy = slow_to_learn()
    before = state_of(policy)
    with pytest.raises(KeyboardInterrupt), signal_soon(signal.default_int_handler):
        policy.update_many(*batch(ROWS))
    assert state_of(policy) == before


def test_a_handler_saves_the_state_before_the_batch_which_then_goes_on():
    policy, twin, saved = slow_to_learn(), slow_to_learn(), []
    with signal_soon(lambda *_: saved.append(policy.to_bytes())):
        policy.update_many(*batch(ROWS))
    assert state_of(cb.from_bytes(saved[0])) == state_of(twin)
    twin.update_many(*batch(ROWS))
    assert state_of(policy) == state_of(twin)
