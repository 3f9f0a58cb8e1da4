"""Setting a policy up, changing its arms, and copying it."""

from libc.math cimport fabs

from cbandit.core.engine.clock cimport start_clock
from cbandit.core.engine.contract cimport EACH_REWARD
from cbandit.core.engine.floors cimport check_floors, floor_column, floor_total
from cbandit.core.engine.internals cimport labels_of, lock_of, table_of
from cbandit.core.engine.storage cimport append_row, copy_state, retire_rows, start_storage
from cbandit.core.engine.undo cimport Snapshot, snapshot_all, snapshot_rows
from cbandit.core.history.lineage cimport name_writer, note_additions, note_removals
from cbandit.core.inputs.arrays cimport data_of
from cbandit.core.inputs.checks cimport pair, real_between
from cbandit.core.inputs.labels cimport Labels, checked_label, label_at, make_labels
from cbandit.core.native.doubles cimport overwrite
from cbandit.core.random.rng cimport rng_reseed
from cbandit.core.state.accumulate cimport LARGEST_REWARD, stats_set_range
from cbandit.core.state.decay cimport discount_of, half_life_of, set_decay
from cbandit.core.state.lock cimport lock_start

from types import BuiltinFunctionType

import numpy as np

from cbandit.core.inputs.per_arm import in_order, numbers_in_order
from cbandit.core.inputs.times import seconds_in

cdef tuple PYTHON_HOOKS = ("weigh", "learn", "amend", "age", "admit", "dismiss")
NO_SUCH_KEYWORD = object()


cdef type compiled_class(type cls):
    """The nearest compiled class: it has the fields, and the __init__ that sets them up."""
    for base in cls.__mro__:
        if type(base.__dict__.get("__new__")) is BuiltinFunctionType and issubclass(base, Learner):
            return base
    raise TypeError(f"{cls.__name__} is not a policy")


cdef int read_python_class(Learner policy, type compiled) except -1:
    cls = type(policy)
    hooks = [name for name in PYTHON_HOOKS if hasattr(cls, name)]
    if hooks and "_calls_python_hooks" not in compiled.__dict__:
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


cdef object floors_given(object min_probability, Labels labels, object arms):
    """An array with each arm's floor, or None if the argument is one number for all."""
    if not (hasattr(min_probability, "keys") or np.ndim(min_probability)):
        return None
    return numbers_in_order(
        "min_probability", min_probability, labels.as_tuple(), (0, 1), source=arms, default=0.0
    )


cdef int set_up(
    Learner policy, object arms, object seed, object min_probability, object salt,
    object reward_range, object discount, object half_life,
) except -1:
    cdef double low = -LARGEST_REWARD, high = LARGEST_REWARD, retained = 1.0, floor
    if reward_range is not None and reward_range is not NO_SUCH_KEYWORD:
        low, high = pair("reward_range", reward_range)
        if not (high - low >= 1e-100 and max(fabs(low), fabs(high)) < LARGEST_REWARD):
            raise ValueError(
                f"reward_range must be (lowest, highest), finite and not equal: {reward_range!r}"
            )
    if discount is not NO_SUCH_KEYWORD:
        retained = real_between("discount", discount, 1e-9, 1)
    cdef double seconds = 0.0 if half_life is None else seconds_in("half_life", half_life)
    if seconds and retained < 1:
        raise ValueError("give half_life or discount, not both")
    cdef Labels labels = make_labels(arms)
    floors = None if type(min_probability) is float else floors_given(min_probability, labels, arms)
    floor = real_between("min_probability", min_probability, 0, 1) if floors is None else 0.0
    # Floors that came as float32 may add up to a little over 1, and then shrink to fit.
    check_floors(floor * labels.n if floors is None else round(floors.sum(), 6), labels.n)
    if not (salt is None or isinstance(salt, str)):
        raise TypeError(f"salt must be a str, such as the experiment's name, not {salt!r}")
    cdef type compiled = compiled_class(type(policy))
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
    policy.traits.min_probability, policy.traits.seeded = floor, seed is not None
    policy.traits.floors_by_arm = floors is not None
    policy.traits.has_floor = floors is not None or floor > 0
    policy.salt = str.__str__(salt) if salt else None
    start_storage(policy, labels, compiled)
    if floors is not None:
        overwrite(floor_column(policy), <double*>data_of(floors), labels.n)
    stats_set_range(&policy.stats, low, high)
    set_decay(&policy.stats, retained, seconds)
    if seconds:
        start_clock(policy)
    name_writer(policy)
    lock_start(lock_of(policy))
    return 0


cdef dict init_keywords(Learner policy):
    """What the compiled class's __init__ needs to make a policy like this one."""
    cdef dict keywords = policy.parameters()
    # Floors that differ by arm are a field, which is copied and saved with the others.
    keywords["min_probability"] = {} if floor_column(policy) else policy.traits.min_probability
    if policy.salt is not None:
        keywords["salt"] = policy.salt
    if policy.traits.takes_range:
        bounded = policy.stats.high < LARGEST_REWARD
        keywords["reward_range"] = (policy.stats.low, policy.stats.high) if bounded else None
    if policy.traits.takes_discount:
        keywords["discount"] = discount_of(&policy.stats)
    if half_life_of(&policy.stats):
        keywords["half_life"] = half_life_of(&policy.stats)
    return keywords


cdef dict floor_setting(Learner policy):
    cdef const double* floors = floor_column(policy)
    if floors == NULL:
        return {}
    arms = enumerate(labels_of(policy).as_tuple())
    return {"min_probability": {label: floors[arm] for arm, label in arms if floors[arm] > 0}}


cdef Learner make_blank(type cls, object arms, dict keywords):
    """A policy that has learned nothing. A Python subclass's own __init__ does not run."""
    cdef type compiled = compiled_class(cls)
    cdef Learner policy = compiled.__new__(cls)
    compiled.__init__(policy, arms, **keywords)
    if policy.labels is None:
        raise TypeError(f"{compiled.__name__}.__init__ must call Policy.__init__")
    return policy


cdef Learner clone(Learner source):
    cdef dict keywords = init_keywords(source)
    keywords["seed"] = 0  # This spares a call for entropy.
    cdef Learner twin = make_blank(type(source), source.labels, keywords)
    if twin.stats.n_arms != source.stats.n_arms:
        raise TypeError(f"{type(source).__name__}.__init__ must pass its arms on unchanged")
    if not table_of(twin).is_shaped_like(table_of(source)):
        raise TypeError(
            f"{type(source).__name__}.parameters() must give every argument that declare() uses"
        )
    copy_state(twin, source)
    return twin


cdef int admit_plainly(Learner policy, Py_ssize_t first) except -1:
    """Admit the last arm with no settings, as were all from `first`. A built-in policy gives those
    the same row, and may take a pass over the arms to find it."""
    cdef Py_ssize_t arm = policy.stats.n_arms - 1
    if arm == first or not policy.traits.built_in:
        return policy.admit(arm, {})
    table_of(policy).copy_row(first, arm)
    return 0


cdef int append_arm(Learner policy, object label, dict settings) except -1:
    """After an error, the caller must undo it."""
    cdef Py_ssize_t arm = policy.stats.n_arms
    append_row(policy, label)
    if floor_column(policy):
        floor = settings.pop("min_probability", 0.0)
        floor_column(policy)[arm] = real_between("min_probability", floor, 0, 1)
    return policy.admit(arm, settings)


cdef int add_arm(Learner policy, object label, dict settings) except -1:
    cdef Snapshot before = snapshot_rows(policy, 0, 0)
    cdef Py_ssize_t n = policy.stats.n_arms + 1
    cdef bint adds_floor = "min_probability" in settings and floor_column(policy) != NULL
    label = checked_label(label)
    check_floors(n * policy.traits.min_probability, n)
    try:
        append_arm(policy, label, settings)
        if adds_floor:
            check_floors(floor_total(policy, NULL, n), n)
    except BaseException:
        before.restore()
        raise
    return note_additions(policy, [label])


cdef int remove_arms(Learner policy, const Py_ssize_t* arms, Py_ssize_t n) except -1:
    cdef Py_ssize_t i
    if hasattr(policy, "dismiss"):
        for i in reversed(range(n)):
            getattr(policy, "dismiss")(arms[i])
    retire_rows(policy, arms, n)
    policy.absorb(True)
    return 0


cdef int remove_arm(Learner policy, Py_ssize_t arm) except -1:
    if policy.stats.n_arms == 1:
        raise ValueError("a policy needs at least one arm: add the new arm before removing this")
    label = label_at(labels_of(policy), arm)
    remove_arms(policy, &arm, 1)
    return note_removals(policy, [label])


cdef int set_arms(Learner policy, object arms, dict settings) except -1:
    cdef Labels wanted = make_labels(arms)
    cdef tuple old = labels_of(policy).as_tuple(), everyone = wanted.as_tuple()
    cdef list arriving = [label for label in everyone if not labels_of(policy).has(label)]
    cdef list leaving = [arm for arm, label in enumerate(old) if not wanted.has(label)]
    if not (arriving or leaving):
        return 0
    check_floors(wanted.n * policy.traits.min_probability, wanted.n)
    given = {label: {} for label in arriving} if settings else {}
    for name, values in settings.items():
        values = in_order(name, values, everyone, source=arms, series=True, default=None)
        for label, value in zip(everyone, values, strict=True):
            if label in given and value is not None:
                given[label][name] = value
    positions = np.array(leaving, np.intp)
    cdef Snapshot before = snapshot_all(policy)
    try:
        for label in arriving:
            if settings:
                append_arm(policy, label, given[label])
            else:
                append_row(policy, label)
                admit_plainly(policy, len(old))
        if leaving:
            remove_arms(policy, <Py_ssize_t*>data_of(positions), len(leaving))
        if "min_probability" in settings:
            check_floors(floor_total(policy, NULL, wanted.n), wanted.n)
    except BaseException:
        before.restore()
        raise
    note_additions(policy, arriving)
    return note_removals(policy, [old[arm] for arm in leaving])
