"""Setting a policy up, changing its arms, and copying it."""

from libc.math cimport fabs

from cbandit.core.engine.contract cimport EACH_REWARD, invalidate
from cbandit.core.engine.selecting cimport count_latest
from cbandit.core.history.lineage cimport inherit, name_writer, note_removal, note_revival
from cbandit.core.inputs.checks cimport pair, real_between
from cbandit.core.inputs.labels cimport Labels, checked_label, make_labels
from cbandit.core.random.rng cimport rng_reseed
from cbandit.core.state.bulk cimport bulk
from cbandit.core.state.lock cimport lock_is_mine, lock_start
from cbandit.core.state.stats cimport stats_clear, stats_declare, stats_start
from cbandit.core.state.table cimport LOCAL, SUMMED, Schema

cdef double LARGEST_REWARD = 1e100
cdef tuple PYTHON_HOOKS = ("weigh", "learn", "amend", "age", "admit", "dismiss")
cdef dict schemas = {}  # compiled class -> Schema
NO_SUCH_KEYWORD = object()


cdef type compiled_class(type cls):
    """The nearest compiled class: it has the fields, and the __init__ that sets them up."""
    for base in cls.__mro__:
        if "__pyx_vtable__" in base.__dict__:
            return base
    raise TypeError(f"{cls.__name__} is not a policy")


cdef Schema schema_of(Learner policy, type compiled):
    cdef Schema schema = schemas.get(compiled)
    if schema is None:
        schema = Schema.__new__(Schema)
        schema.example = <char*><void*>policy
        stats_declare(&policy.stats, schema)
        schema.scalar(&policy.driver.selections, "selections", SUMMED)
        schema.scalar(&policy.driver.dropped, "dropped", LOCAL)
        schema.scalar(&policy.driver.latest_propensity, "latest_propensity", LOCAL)
        policy.declare(schema)
        schemas[compiled] = schema
    return schema


cdef int read_python_class(Learner policy, type compiled) except -1:
    cls = type(policy)
    hooks = [name for name in PYTHON_HOOKS if hasattr(cls, name)]
    if hooks and compiled.__base__ is not Learner:
        raise TypeError(
            f"{compiled.__name__} is compiled and would never call {cls.__name__}.{hooks[0]}: "
            "subclass cbandit.Policy instead"
        )
    if getattr(cls, "__slots__", ()):
        raise TypeError(f"{cls.__name__} has __slots__, which copies and saved files would lose")
    policy.traits.scripted = True
    if hooks:
        policy.traits.learns = "learn" in hooks
        policy.traits.needs_propensity = bool(getattr(cls, "needs_propensity", False))
        policy.traits.heeds_pending = bool(getattr(cls, "heeds_pending", False))
    return 0


cdef int check_floor(double floor, Py_ssize_t n_arms) except -1:
    if floor * n_arms > 1 + 1e-12:
        raise ValueError(
            f"min_probability={floor} is impossible with {n_arms} arms: it can be at most "
            f"1/{n_arms}"
        )
    return 0


cdef int set_up(
    Learner policy, object arms, object seed, object min_probability, object reward_range,
    object discount,
) except -1:
    cdef double low = -LARGEST_REWARD, high = LARGEST_REWARD, retained = 1.0
    cdef double floor = real_between("min_probability", min_probability, 0, 1)
    if reward_range is not None and reward_range is not NO_SUCH_KEYWORD:
        low, high = pair("reward_range", reward_range)
        if not (high - low >= 1e-100 and max(fabs(low), fabs(high)) < LARGEST_REWARD):
            raise ValueError(
                f"reward_range must be (lowest, highest), finite and not equal: {reward_range!r}"
            )
    if discount is not NO_SUCH_KEYWORD:
        retained = real_between("discount", discount, 1e-9, 1)
    cdef Labels labels = make_labels(arms)
    check_floor(floor, labels.n)
    cdef type compiled = type(policy) if type(policy) in schemas else compiled_class(type(policy))
    cdef Schema schema = schema_of(policy, compiled)
    if policy.labels is not None:
        raise RuntimeError("this policy is already set up: make a new one instead")
    rng_reseed(&policy.rng, seed)
    policy.traits.learns = <void*>policy.learn != <void*>Learner.learn
    if compiled is not type(policy):
        read_python_class(policy, compiled)
    if policy.traits.learns:
        policy.traits.evidence = EACH_REWARD
    policy.traits.takes_range = reward_range is not NO_SUCH_KEYWORD
    policy.traits.takes_discount = discount is not NO_SUCH_KEYWORD

    schema.reserve(<void*>policy, &policy.table, 0, labels.n)
    policy.schema, policy.labels = schema, labels
    policy.stats.n_arms = labels.n
    stats_start(&policy.stats, low, high, retained)
    policy.driver.floor, policy.driver.discount = floor, retained
    policy.driver.has_floor, policy.driver.seeded = floor > 0, seed is not None
    policy.driver.latest = policy.driver.n_untried = policy.driver.lease.arm = -1
    policy.driver.stale = True
    name_writer(policy)
    lock_start(&policy.lock)
    return 0


cdef dict init_keywords(Learner policy):
    """What the compiled class's __init__ needs to make a policy like this one."""
    cdef dict keywords = policy.parameters()
    keywords["min_probability"] = policy.driver.floor
    if policy.traits.takes_range:
        bounded = policy.stats.high < LARGEST_REWARD
        keywords["reward_range"] = (policy.stats.low, policy.stats.high) if bounded else None
    if policy.traits.takes_discount:
        keywords["discount"] = policy.driver.discount
    return keywords


cdef Learner make_blank(type cls, object arms, dict keywords):
    """A policy that has learned nothing. A Python subclass's own __init__ does not run."""
    cdef type compiled = cls if cls in schemas else compiled_class(cls)
    cdef Learner policy = compiled.__new__(cls)
    compiled.__init__(policy, arms, **keywords)
    if policy.labels is None:
        raise TypeError(f"{compiled.__name__}.__init__ must call Policy.__init__")
    return policy


cdef int append_row(Learner policy, object label) except -1:
    cdef Py_ssize_t arm = policy.labels.n
    if arm == policy.table.capacity:
        policy.schema.reserve(<void*>policy, &policy.table, arm, arm + arm // 2 + 1)
        invalidate(policy)  # caches may point into the old table
    policy.labels.add(label)
    policy.stats.n_arms += 1
    stats_clear(&policy.stats, arm)
    return 0


cdef int add_arm(Learner policy, object label, dict settings) except -1:
    cdef Labels labels = policy.labels
    cdef Py_ssize_t arm = labels.n
    label = checked_label(label)
    check_floor(policy.driver.floor, arm + 1)
    was_removed = labels.removed is not None and label in labels.removed
    append_row(policy, label)
    try:
        policy.admit(arm, settings)
    except BaseException:
        drop_rows(policy, &arm, 1)
        if not was_removed:
            del labels.removed[label]
        raise
    if was_removed:
        note_revival(policy, label)
    invalidate(policy)
    return 0


cdef int drop_rows(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1:
    cdef Py_ssize_t i
    policy.labels.remove(arms, n)
    note_removal(policy)
    for i in range(n):
        policy.stats.n_pending -= policy.stats.pending[arms[i]]
    policy.schema.remove_rows(<void*>policy, policy.stats.n_arms, arms, n)
    policy.stats.n_arms -= n
    invalidate(policy)
    return 0


cdef int retire_rows(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1:
    """One arm or more, in increasing order, in a single pass over the rest."""
    cdef Py_ssize_t i
    count_latest(policy)
    drop_rows(policy, arms, n)
    for i in reversed(range(n)):
        if policy.driver.latest == arms[i]:
            policy.driver.latest = -1
        policy.driver.latest -= policy.driver.latest > arms[i]
    return 0


cdef int remove_arm(Learner policy, Py_ssize_t arm) except -1:
    if policy.stats.n_arms == 1:
        raise ValueError("a policy needs at least one arm: add the new arm before removing this")
    if hasattr(policy, "dismiss"):
        getattr(policy, "dismiss")(arm)
    retire_rows(policy, &arm, 1)
    bulk().pool(&policy.stats)
    return 0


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
    """Both are of one class, with the same arms and settings."""
    policy.schema.copy(<void*>policy, <void*>source, source.stats.n_arms)
    policy.rng = source.rng
    policy.driver.latest = source.driver.latest
    policy.driver.latest_is_pending = source.driver.latest_is_pending
    policy.driver.seeded = source.driver.seeded
    policy.driver.shared = source.driver.shared
    invalidate(policy)
    if source.traits.scripted:
        with gil:
            adopt_attributes(policy, source)
    return 0


cdef Learner clone(Learner source):
    cdef dict keywords = init_keywords(source)
    keywords["seed"] = 0  # spares a call for entropy
    cdef Learner twin = make_blank(type(source), source.labels, keywords)
    if twin.stats.n_arms != source.stats.n_arms:
        raise TypeError(f"{type(source).__name__}.__init__ must pass its arms on unchanged")
    copy_state(twin, source)
    return twin


cdef int after_fork(Learner policy) except -1:
    try:
        inherit(policy, policy)
        if not policy.driver.seeded:
            rng_reseed(&policy.rng, None)
    except BaseException:
        unlock_policy(policy)
        raise
    return 0


cdef bint lock_to_read(Learner policy) except -1:
    if lock_is_mine(&policy.lock):
        return False
    lock_policy(policy)
    return True
