from cbandit.core.structures.tournament cimport Tournament
from cbandit.policies.bases.epsilon cimport EpsilonPolicy


cdef class GreedyTournament(EpsilonPolicy):
    cdef Tournament tournament
