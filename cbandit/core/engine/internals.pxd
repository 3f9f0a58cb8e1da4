# The engine's own state. Only this package may call engine_of, and the comments name the module
# that owns each part.

from cbandit.core.engine.contract cimport Learner
from cbandit.core.engine.lease cimport Lease
from cbandit.core.inputs.labels cimport Labels
from cbandit.core.state.lock cimport Lock
from cbandit.core.state.table cimport Table
from cbandit.core.structures.sumtree cimport SumTree


ctypedef struct Clock:  # In Unix seconds.
    double time, due  # Of the current step, and of the next.
    double latest  # The furthest that it has been, which is ahead if it has stepped back.
    double pinned  # Or NaN.
    double kept, kept_unsure

ctypedef struct Lateness:  # All of these age with the evidence.
    double* unsure  # Each arm's u.
    double revised, seconds  # How many zeros have been revised, and the sum of their ages.
    double prompt  # How many other rewards have come since the first of those.

ctypedef struct Periods:  # The columns are NULL in a contextual policy.
    double mark  # The open period is due to end at this many rounds.
    double* start_count  # The statistics when it began.
    double* start_total
    double revised  # What revisions have added to its sums.
    double* recent  # Each arm's pulls in about one period before it.
    double* seeds  # Of the arms' signatures, while they are few.
    double* pairs  # See pairs.pxd.
    double* centred  # The rest are sums over the closed periods.
    double* overlap
    double placed, all_overlap  # Their pulls and overlaps, with those of arms since removed.

ctypedef struct Engine:
    Lock lock

    # pending
    Py_ssize_t latest  # The latest selection, until its reward or the next selection; or -1.
    bint latest_is_pending
    double latest_propensity
    double waited  # Rewards since the last write-off, less the selections then pending.

    # caches
    bint stale  # `refresh` must run before the policy is asked anything.
    Lease lease

    # untried
    Py_ssize_t n_untried  # It is -1 if they must be counted again.
    SumTree untried

    Clock clock
    Lateness lateness
    Periods periods

    # floors
    double* floor  # These columns are NULL unless traits.floors_by_arm.
    double* running_floor
    bint floors_summed  # `running_floor` is current.

    # mask
    char* flags  # They are kept from call to call, and are all false in between.
    char* hidden  # It is `flags` during a call that hides arms, and otherwise NULL.
    const Py_ssize_t* pool  # Then this list includes every visible arm, or is NULL for all.
    Py_ssize_t n_flags, pool_size, n_hidden
    Py_ssize_t* scratch_arms
    double* scratch_weights
    Py_ssize_t scratch_size


cdef inline Engine* engine_of(Learner policy) noexcept nogil:
    return <Engine*>&policy._engine[0]


cdef inline Lock* lock_of(Learner policy) noexcept nogil:
    return &engine_of(policy).lock


cdef inline Labels labels_of(Learner policy):
    return <Labels>policy.labels


cdef inline Table table_of(Learner policy):
    return <Table>policy.table
