"""A policy as plain data, and back. cbandit.format turns that data into bytes."""

from cbandit.core.engine.contract cimport invalidate
from cbandit.core.history.lineage cimport lineage_record, restore_lineage
from cbandit.core.inputs.checks cimport flag, whole
from cbandit.core.inputs.labels cimport MAX_ARMS, checked_label, counts_up
from cbandit.core.lifecycle cimport init_keywords, make_blank
from cbandit.core.random.rng cimport borrow_rng, rng_reseed
from cbandit.core.state.bulk cimport bulk
from cbandit.core.state.stats cimport ArmStats

import numpy as np

from cbandit.files import read_file
from cbandit.format import FormatError, decode

cdef enum:
    FREE_ARMS = 2_000_000  # Saved data with more arms than this must have a byte for each.

cdef dict built_in_classes = {}  # by name, as they are first loaded


cdef str saved_name(type cls):
    """Built-in classes go by name alone, so that they may move between modules."""
    if cls.__module__.startswith("cbandit."):
        return cls.__name__
    return f"{cls.__module__}.{cls.__qualname__}"


cdef type class_named(str name):
    """Only classes that the program has already defined: loading imports nothing."""
    found = built_in_classes.get(name)
    family = [Learner] if found is None else []
    for cls in family:
        family.extend(type.__subclasses__(cls))
        if saved_name(cls) == name:
            found = cls  # the latest, if a notebook has defined it twice
    if found is None:
        raise FormatError(f"the saved policy is a {name!r}: import or define that class first")
    if "." not in name:
        built_in_classes[name] = found
    return found


cdef dict to_record(Learner policy):
    cdef list names = policy.labels.lend_names()
    cdef dict columns = policy.schema.read_columns(<void*>policy, policy.stats.n_arms)
    if policy.stats.n_arms > FREE_ARMS and columns["count"] is None:
        columns["count"] = np.zeros(policy.stats.n_arms, np.uint8)
    return {
        "policy": saved_name(type(policy)),
        "settings": init_keywords(policy),
        "arms": policy.labels.n if names is None or counts_up(names) else names,
        "removed": list(policy.labels.removed or ()),
        "generator": borrow_rng(&policy.rng, policy).state if policy.driver.seeded else None,
        "latest": policy.driver.latest,
        "latest_is_pending": policy.driver.latest_is_pending,
        "shared": policy.driver.shared,
        "scalars": policy.schema.read_scalars(<void*>policy),
        "columns": columns,
        "lineage": lineage_record(policy),
        "attributes": dict(getattr(policy, "__dict__", ())),
    }


cdef int check_statistics(const ArmStats* stats, bint any_overdue) except -1:
    cdef Py_ssize_t arm
    for arm in range(stats.n_arms if any_overdue else 0):
        if stats.overdue[arm] > stats.pending[arm]:
            raise ValueError("more selections are overdue than pending")
    if not 1 <= stats.scale <= 1e100 or min(stats.rounds, stats.weight) < 0 or (
        stats.n_pending > 1e100
    ):
        raise ValueError("the counts are impossible")
    return 0


cdef Learner rebuild(dict record, type cls):
    cdef Learner policy = make_blank(cls, record["arms"], {**record["settings"], "seed": 0})
    cdef dict columns = {**record["columns"]}, scalars = {**record["scalars"]}
    policy.schema.write(<void*>policy, policy.stats.n_arms, columns, scalars)
    bulk().derive(&policy.stats)
    check_statistics(&policy.stats, columns["overdue"] is not None)
    policy.labels.removed = {checked_label(label): None for label in record["removed"]} or None
    policy.driver.latest = whole("latest", record["latest"], -1, policy.stats.n_arms - 1)
    policy.driver.latest_is_pending = flag("latest_is_pending", record["latest_is_pending"])
    policy.driver.shared = flag("shared", record["shared"])
    policy.driver.seeded = record["generator"] is not None
    if policy.driver.seeded:
        borrow_rng(&policy.rng, policy).state = record["generator"]
    else:
        rng_reseed(&policy.rng, None)
    restore_lineage(policy, record["lineage"])
    if record["attributes"]:
        policy.__dict__.update(record["attributes"])
    invalidate(policy)
    return policy


cdef int check_size(object arms, Py_ssize_t size, object max_arms) except -1:
    """Numbered arms take no room in the data, but each takes memory."""
    n_arms = len(arms) if type(arms) is list else whole("the number of arms", arms, 1, MAX_ARMS)
    if n_arms > max(size, max_arms):
        raise FormatError(
            f"the saved policy has {n_arms:,} arms in only {size:,} bytes. If you trust it and "
            f"have the memory, load it with max_arms={n_arms}"
        )
    return 0


cdef Learner decode_policy(object data, object cls, object max_arms):
    record = decode(data, borrowed=("columns", "lineage"))
    try:
        check_size(record["arms"], memoryview(data).nbytes, max_arms)
        return rebuild(record, cls or class_named(record["policy"]))
    except FormatError:
        raise
    except (
        AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError
    ) as error:
        raise FormatError(f"the data does not describe a valid policy: {error!r}") from error


def unpickle(cls, data):
    """Pickle finds the class, and its data is trusted. Pickles name this function."""
    return decode_policy(data, cls, MAX_ARMS)


def from_bytes(data, *, max_arms=2_000_000):
    """The policy that to_bytes() described. Runs no code from the data.

    Data with more than `max_arms` arms must have at least a byte for each, so that a few bytes
    cannot claim gigabytes. Only cbandit 0.1.0 wrote less, for a policy that had no rewards.

    Raises FormatError if the data is damaged, too new or over that limit, or if its class has not
    been imported.

    >>> cbandit.from_bytes(cbandit.UCB(["a", "b"]).to_bytes()).arms
    ('a', 'b')
    """
    return decode_policy(data, None, whole("max_arms", max_arms, 0, 1LL << 62))


def load(path, *, max_arms=2_000_000):
    """The policy that save() wrote to `path`. Runs no code from the file.

    `max_arms` and FormatError are as in from_bytes(). Raises OSError if the file cannot be read.

    >>> cbandit.UCB(["a", "b"]).save("policy.cbandit")
    >>> cbandit.load("policy.cbandit").arms
    ('a', 'b')
    """
    return from_bytes(read_file(path), max_arms=max_arms)
