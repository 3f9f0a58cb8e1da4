"""A policy as plain data, and back. cbandit.format turns that data into bytes."""

from cbandit.core.engine.caches cimport invalidate
from cbandit.core.engine.clock cimport restore_clock
from cbandit.core.engine.internals cimport labels_of, table_of
from cbandit.core.engine.pending cimport pending_record, restore_pending
from cbandit.core.engine.periods cimport restore_periods
from cbandit.core.history.lineage cimport lineage_record, restore_lineage
from cbandit.core.inputs.checks cimport whole
from cbandit.core.inputs.labels cimport MAX_ARMS, Labels, checked_label, counts_up
from cbandit.core.lifecycle cimport init_keywords, make_blank
from cbandit.core.random.rng cimport borrow_rng, rng_reseed
from cbandit.core.state.accumulate cimport stats_find_means
from cbandit.core.state.decay cimport check_decay
from cbandit.core.state.schema cimport TUNING, Schema
from cbandit.core.state.table cimport SAVED, Table

import sys

import numpy as np

from cbandit.files import read_file
from cbandit.format import VERSION, FormatError, decode, version_of

cdef enum:
    FREE_ARMS = 2_000_000  # Saved data with more arms than this must have a byte for each.

cdef dict built_in_classes = {}  # by name, as they are first loaded


cdef str saved_name(type cls):
    """Built-in classes go by name alone, so that they may move between modules."""
    if cls.__module__.startswith("cbandit."):
        return cls.__name__
    return f"{cls.__module__}.{cls.__qualname__}"


cdef type class_named(str name):
    """Only classes that the program has already defined: loading imports nothing but cbandit."""
    found = built_in_classes.get(name)
    if found is None and name in sys.modules["cbandit"].__all__:
        getattr(sys.modules["cbandit"], name)  # Some policies are imported when first used.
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
    cdef Labels labels = labels_of(policy)
    cdef Schema schema = table_of(policy).schema
    cdef list names = labels.lend_names()
    columns, scalars = table_of(policy).read(labels.n, SAVED, True)
    cdef dict record = {
        "policy": saved_name(type(policy)),
        "settings": init_keywords(policy),
        "arms": labels.n if names is None or counts_up(names) else names,
        "removed": list(labels.removed or ()),
        "generator": borrow_rng(&policy.rng, policy).state if policy.traits.seeded else None,
        **pending_record(policy),
        "scalars": scalars,
        "columns": columns,
        "tuning": [
            name for i, name in enumerate(schema.names) if schema.fields[i].role == TUNING
        ],
        "lineage": lineage_record(policy),
        "attributes": dict(getattr(policy, "__dict__", ())),
    }
    if labels.n > FREE_ARMS and np.ndarray not in map(type, columns.values()):
        record["padding"] = np.zeros(labels.n, np.uint8)
    return record


cdef int restore_fields(Learner policy, dict record) except -1:
    """A field that the record lacks keeps its default. One that the policy lacks would be lost, so
    it is refused unless it only served for tuning."""
    cdef Table table = table_of(policy)
    for kind, declared in ("columns", table.schema.columns), ("scalars", table.schema.scalars):
        for name in <dict?>record[kind]:
            is_saved = name in declared and declared[name].role & SAVED
            if not is_saved and name not in <list?>record["tuning"]:
                raise ValueError(f"this policy does not save a field {name!r}")
    table.write(policy.stats.n_arms, record["columns"], record["scalars"])
    table.check(policy.stats.n_arms)
    stats_find_means(&policy.stats)
    restore_periods(policy, record["scalars"])
    return check_decay(&policy.stats)


cdef Learner rebuild(dict record, type cls, int version, Py_ssize_t size):
    cdef Learner policy = make_blank(cls, record["arms"], {**record["settings"], "seed": 0})
    if version < VERSION:
        from cbandit.core.upgrade import upgrade

        record = upgrade("policy", record, table_of(policy).schema)
    restore_fields(policy, record)
    restore_pending(policy, record)
    restore_clock(policy)
    labels_of(policy).removed = {checked_label(label): None for label in record["removed"]} or None
    policy.traits.seeded = record["generator"] is not None
    if policy.traits.seeded:
        borrow_rng(&policy.rng, policy).state = record["generator"]
    else:
        rng_reseed(&policy.rng, None)
    restore_lineage(policy, record["lineage"], size)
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
    record, size = decode(data, borrowed=("columns",)), memoryview(data).nbytes
    try:
        check_size(record["arms"], size, max_arms)
        return rebuild(record, cls or class_named(record["policy"]), version_of(data), size)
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
    """The policy that to_bytes() described. It runs no code from the data.

    Args:
        data: The bytes, from this or any earlier release.
        max_arms: Data with more arms than this must have at least a byte for each, so that a few
            bytes cannot claim gigabytes. Only cbandit 0.1.0 wrote less, for a policy that had no
            rewards.

    Raises:
        FormatError: The data is damaged, too new or over that limit, or its class has not been
            imported.

    Example:
        >>> cb.from_bytes(cb.UCB(["a", "b"]).to_bytes()).arms
        ('a', 'b')
    """
    return decode_policy(data, None, whole("max_arms", max_arms, 0, 1LL << 62))


def load(path, *, max_arms=2_000_000):
    """The policy that save() wrote. It runs no code from the file.

    Args:
        path: The file, from this or any earlier release.
        max_arms: As in from_bytes().

    Raises:
        OSError: The file cannot be read.
        FormatError: As in from_bytes().

    Example:
        >>> cb.UCB(["a", "b"]).save("policy.cbandit")
        >>> cb.load("policy.cbandit").arms
        ('a', 'b')
    """
    return from_bytes(read_file(path), max_arms=max_arms)
