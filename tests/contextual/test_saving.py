"""Copies, pickles and files of contextual policies."""

import copy
import pickle

import numpy as np
import pytest
from contextual.cases import cases, play
from support import state_of

import cbandit as cb
from cbandit.format import decode, encode


@cases()
@pytest.mark.parametrize("rounds", [0, 20, 130])
def test_a_seeded_policy_continues_identically(case, rounds, tmp_path):
    policy, visitors = case.make(min_probability=0.01, half_life=3600), case.visitors(80, seed=3)
    visitors[30][0 if case.shape == "plain" else "age"] = 1e9
    policy.set_time(0)
    play(policy, case.visitors(rounds))
    policy.add_arm("new", **case.settings("new"))
    policy.remove_arm("b")
    policy.select(visitors[0])
    policy.save(tmp_path / "policy")
    twins = policy.copy(), copy.deepcopy(policy), cb.load(tmp_path / "policy")
    twins += (pickle.loads(pickle.dumps(policy)),)
    choices = play(policy, visitors)
    for twin in twins:
        twin.set_time(0)
        assert (type(twin), twin.settings) == (case.policy, policy.settings)
        assert play(twin, visitors) == choices
        assert state_of(twin) == state_of(policy)


@cases()
def test_saving_at_every_round_changes_nothing(case):
    policy, reloaded = case.make(), case.make()
    for seed, visitor in enumerate(case.visitors(70)):
        reloaded = cb.from_bytes(reloaded.to_bytes())
        assert play(reloaded, [visitor], seed) == play(policy, [visitor], seed)


@cases()
def test_settings_make_a_policy_like_it(case):
    policy = case.make(min_probability=0.01)
    assert state_of(case.policy(policy.arms, **policy.settings, seed=1)) == state_of(policy)


@cases(["named"])
def test_a_damaged_file_is_refused(case):
    data = case.trained().to_bytes()
    for place in range(0, len(data), 37):
        flipped = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        for damaged in data[:place], flipped:
            with pytest.raises(cb.FormatError):
                cb.from_bytes(damaged)


@cases()
def test_fields_that_do_not_fit_are_refused(case):
    record = decode(case.trained(30).to_bytes())
    with pytest.raises(cb.FormatError):
        cb.from_bytes(encode(record | {"settings": record["settings"] | {"context": 7}}))
    for part in "columns", "scalars":
        for name, cells in record[part].items():
            if name in record["tuning"] or cells is None or not np.size(cells):
                continue  # A fit may be dropped and made again.
            for bad in np.append(cells, 0.0), cells * np.nan:
                with pytest.raises(cb.FormatError):
                    cb.from_bytes(encode(record | {part: record[part] | {name: bad}}))


@cases()
def test_a_file_without_its_fit_is_fitted_again(case):
    """So a later version may fit differently."""
    log, policy = case.log(200), case.make()
    policy.update_many(*log)
    expected, record = policy.expected_many(log[2]), decode(policy.to_bytes())
    for part in "columns", "scalars":
        record[part] = {k: v for k, v in record[part].items() if k not in record["tuning"]}
    assert cb.from_bytes(encode(record | {"tuning": []})).expected_many(log[2]) == pytest.approx(
        expected
    )
