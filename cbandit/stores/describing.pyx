"""What a policy tells a store about itself: its kind, its arms and their settings."""

from cbandit.core.engine.contract cimport STATISTICS
from cbandit.core.engine.floors cimport floor_column
from cbandit.core.engine.internals cimport table_of
from cbandit.core.history.lineage cimport Ledger, keys_of, ledger_of, tally_of
from cbandit.core.lifecycle cimport init_keywords
from cbandit.core.record cimport saved_name
from cbandit.core.state.accumulate cimport LARGEST_REWARD
from cbandit.core.state.decay cimport has_aged_alone, is_discounted
from cbandit.core.state.schema cimport HIGHEST, LOWEST, SETTING

import json

import numpy as np

from cbandit.core.history.removals import Removals
from cbandit.core.history.tally import Keys, Tally
from cbandit.format import encode
from cbandit.stores import records, roster
from cbandit.stores.errors import MergeError

cdef object NO_REMOVALS = Removals()


cdef str obstacle(Learner policy):
    """Why this policy cannot be merged with others, or None."""
    if is_discounted(&policy.stats):
        return "a discount weighs rewards by their order, which workers do not share: use half_life"
    if has_aged_alone(&policy.stats):
        return "forget() has aged its rewards, and not those of the other workers"
    for hook in "learn", "admit", "dismiss":
        if policy.traits.scripted and hasattr(policy, hook):
            return f"its {hook}() keeps state that a store cannot see"
    return policy._sharing_obstacle()


cdef object profile_of(Learner policy):
    """Only what decides the meaning of the evidence must be the same for all workers."""
    name, bounds = saved_name(type(policy)), None
    evidence = records.STATISTICS
    if policy.traits.has_context:
        evidence = f"the evidence of {name} on {policy._features_text()}"
    elif policy.traits.evidence != STATISTICS:
        evidence = f"the evidence of {name}"
    if policy.traits.evidence != STATISTICS and not policy.traits.built_in:
        evidence += f" with {json.dumps(policy.parameters(), sort_keys=True, default=repr)}"
    if policy.stats.high < LARGEST_REWARD:
        bounds = policy.stats.low, policy.stats.high
    recipe = {"policy": name, "settings": init_keywords(policy)}
    try:
        data = encode(recipe | {"attributes": dict(getattr(policy, "__dict__", ()))})
    except TypeError as error:
        raise MergeError(f"this {type(policy).__name__} cannot be shared: {error}") from None
    return records.Profile(evidence, bounds, data)


cdef dict rules_of(Learner policy, dict fields):
    """Priors, weights and floors are each worker's own. A policy that learns more than the
    statistics may work its settings out from that, so those are shared."""
    cdef dict rules = {}
    for name, field in fields.items():
        if field.role & (LOWEST | HIGHEST):
            rules[name] = roster.LOWEST if field.role == LOWEST else roster.HIGHEST
        elif field.role == SETTING and policy.traits.evidence == STATISTICS:
            rules[name] = roster.OWN
        elif field.role == SETTING:
            rules[name] = roster.LEARNED if policy.traits.built_in else roster.FIRST
    return rules


cdef object settings_of(Learner policy, object keys, object last):
    schema = table_of(policy).schema
    if last is None:
        column_rules = rules_of(policy, schema.columns)
        scalar_rules = rules_of(policy, schema.scalars)
        if floor_column(policy):
            column_rules["min_probability"] = roster.OWN
    else:
        _, column_rules, scalar_rules = last
    columns, scalars = tally_of(policy, keys, SETTING | LOWEST | HIGHEST)[1:3]
    # A prior that all arms share is not given, so that a worker uses its own for a new arm.
    has_own = columns and (not policy.traits.built_in or any(policy._arm_settings().values()))
    for name, cells in columns.items():
        if column_rules[name] in (roster.FIRST, roster.LEARNED):
            cells[cells == schema.columns[name].default] = np.nan
        elif column_rules[name] == roster.OWN and not (has_own or name == "min_probability"):
            cells.fill(np.nan)
    return records.Settings(Tally(keys, columns, scalars, {}), column_rules, scalar_rules)


cdef object parcel_of(Learner policy, object last):
    cdef Ledger ledger = ledger_of(policy)
    if last is None or policy.traits.scripted:
        if reason := obstacle(policy):
            raise MergeError(f"this {type(policy).__name__} cannot be shared: {reason}")
    profile = profile_of(policy) if last is None else records.Profile(*last.profile[:2], b"")
    added = keys = keys_of(policy)
    since = 0 if ledger.shared else None
    if ledger.view is not None:
        seen, since, added = ledger.view.totals.keys, ledger.view.since, records.NO_KEYS
        if not seen.same(keys):
            added = Keys([key for key in keys.arms if key not in seen.rows])
    settings = settings_of(policy, keys, last and last.settings)
    return records.Parcel(profile, settings, added, NO_REMOVALS, since, ledger.view)
