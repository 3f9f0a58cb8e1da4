"""A policy as plain data, and back. cbandit.format turns that data into bytes."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.string cimport memcpy

from cbandit.core.bulk cimport bulk
from cbandit.core.checks cimport data_of, flag, whole
from cbandit.core.labels cimport checked_label, counts_up
from cbandit.core.learner cimport invalidate
from cbandit.core.lifecycle cimport init_keywords, make_blank
from cbandit.core.lineage cimport lineage_record, restore_lineage
from cbandit.core.memory cimport LARGE_BLOCK, ask_for_huge_pages
from cbandit.core.rng cimport borrow_rng, rng_reseed
from cbandit.core.stats cimport ArmStats

from cbandit.format import FormatError, decode, read_file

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
        "columns": policy.schema.read_columns(<void*>policy, policy.stats.n_arms),
        "lineage": lineage_record(policy),
        "attributes": dict(getattr(policy, "__dict__", ())),
    }


cdef bytes join_parts(list parts):
    """b"".join(parts), but a long result is in huge pages."""
    cdef Py_ssize_t size = sum([len(part) for part in parts])
    if size < LARGE_BLOCK or len(parts) == 1:
        return b"".join(parts)
    cdef bytes joined = PyBytes_FromStringAndSize(NULL, size)
    cdef char* end = joined
    ask_for_huge_pages(end, size)
    for part in parts:
        memcpy(end, data_of(part), len(part))
        end += len(part)
    return joined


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


def unpickle(cls, data):
    """Pickle finds the class, so here it need not be imported beforehand. `cls` may be None."""
    record = decode(data, borrowed=("columns", "lineage"))
    try:
        return rebuild(record, cls or class_named(record["policy"]))
    except FormatError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise FormatError(f"the data does not describe a valid policy: {error!r}") from error


def from_bytes(data):
    """The policy that to_bytes() described. Runs no code from the data."""
    return unpickle(None, data)


def load(path):
    """The policy that save() wrote to `path`. Runs no code from the file."""
    return from_bytes(read_file(path))
