"""Making, adding, removing and copying a policy's rows."""

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.clock cimport declare_clock
from cbandit.core.engine.floors cimport declare_floors
from cbandit.core.engine.internals cimport Engine, engine_of, labels_of, table_of
from cbandit.core.engine.lateness cimport declare_lateness
from cbandit.core.engine.pending cimport declare_pending, retire_pending
from cbandit.core.engine.periods cimport close_period, declare_periods, note_arms
from cbandit.core.state.accumulate cimport stats_declare, stats_pool
from cbandit.core.state.decay cimport declare_decay
from cbandit.core.state.schema cimport Schema
from cbandit.core.state.table cimport Table, make_table


cdef int check_arm_limit(Learner policy, Py_ssize_t n_arms) except -1:
    if 0 < policy.traits.most_arms < n_arms:
        raise ValueError(
            f"with these features, {type(policy).__name__} can have at most "
            f"{policy.traits.most_arms:,} arms, not {n_arms:,}: use fewer features, or give the "
            "arms attributes so that they share one model"
        )
    return 0


cdef int start_storage(Learner policy, Labels labels, type compiled) except -1:
    check_arm_limit(policy, labels.n)
    cdef Engine* engine = engine_of(policy)
    cdef Schema schema = Schema.__new__(Schema)
    schema.owner = <char*><void*>policy
    stats_declare(&policy.stats, schema)
    declare_decay(&policy.stats, schema)
    declare_pending(policy, schema)
    declare_floors(policy, schema)
    declare_clock(policy, schema)
    if policy.traits.takes_discount or policy.traits.has_context:
        declare_lateness(policy, schema)
    if not policy.traits.has_context:
        declare_periods(policy, schema)
    policy.declare(schema)
    policy.table = make_table(schema.shared(compiled), <void*>policy, labels.n)
    policy.labels, policy.stats.n_arms = labels, labels.n
    engine.latest = engine.n_untried = engine.lease.arm = -1
    engine.stale = True
    return note_arms(policy)


cdef int append_row(Learner policy, object label) except -1:
    cdef Py_ssize_t arm = policy.stats.n_arms
    check_arm_limit(policy, arm + 1)
    invalidate(policy)  # Caches may point into a table that is about to move.
    if arm == table_of(policy).capacity:
        table_of(policy).reserve(arm, arm + arm // 2 + 1)
    labels_of(policy).add(label)
    table_of(policy).reset_row(arm)
    policy.stats.n_arms += 1
    return note_arms(policy)


cdef int retire_rows(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1:
    labels_of(policy).remove(arms, n)
    close_period(policy)
    retire_pending(policy, arms, n)
    table_of(policy).remove_rows(policy.stats.n_arms, arms, n)
    policy.stats.n_arms -= n
    stats_pool(&policy.stats)
    invalidate(policy)
    return note_arms(policy)


cdef dict copy_attributes(Learner policy, Learner source):
    """A Python subclass's attributes, as `policy` would hold them; or None."""
    if not hasattr(source, "__dict__"):
        return None
    from copy import deepcopy

    twins = {id(source): policy}
    if source.numpy_rng is not None:
        twins[id(source.numpy_rng)] = getattr(policy, "rng")
    return deepcopy(source.__dict__, twins)


cdef int adopt_attributes(Learner policy, Learner source) except -1:
    if hasattr(source, "__dict__"):
        policy.__dict__ = copy_attributes(policy, source)
    return 0


cdef int copy_state(Learner policy, Learner source) except -1 nogil:
    (<Table>policy.table).copy_from(<Table>source.table, source.stats.n_arms)
    policy.rng, policy.traits.seeded = source.rng, source.traits.seeded
    engine_of(policy).latest = engine_of(source).latest
    engine_of(policy).latest_is_pending = engine_of(source).latest_is_pending
    invalidate(policy)
    if source.traits.scripted:
        with gil:
            adopt_attributes(policy, source)
    return 0
