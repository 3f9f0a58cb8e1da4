from libc.stdint cimport int64_t

from cbandit.simulation.run cimport Run


# Bring in this round's visitor: set each arm's mean and gap, and show the policy the context.
cdef int meet_visitor(Run run) except -1 nogil
# Show the policy round t's context again. Returns False if the run is asked to stop,
# since a large batch of contextual rewards can take seconds to learn.
cdef bint recall_visitor(Run run, int64_t t) noexcept nogil
