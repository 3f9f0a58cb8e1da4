"""The kinetic tournament. See tournament.pxd for the idea."""

from libc.math cimport INFINITY

from cbandit.core.native.intrinsics cimport prefetch, unlikely
from cbandit.core.native.memory cimport free_block, resize_block
from cbandit.core.random.rng cimport rng_below

cdef Span ALWAYS, NEVER
ALWAYS.low, ALWAYS.high = -INFINITY, INFINITY
NEVER.low, NEVER.high = INFINITY, -INFINITY
cdef enum:
    WINS_TO_BE_CHAMPION = 3
    ARMS_IN_CACHE = 4096


cdef int tournament_start(Tournament* tournament, Py_ssize_t n, const char* absent) except -1 nogil:
    cdef Py_ssize_t i
    cdef Match* leaf
    if n != tournament.n:
        resize_block(&tournament.matches, 2 * n * sizeof(Match))
        tournament.n = n
    for i in range(n):
        tournament.matches[i].span, tournament.matches[i].winner = NEVER, 0
        leaf = tournament.matches + n + i
        leaf.span, leaf.winner, leaf.ties = ALWAYS, <int32_t>i, absent == NULL or not absent[i]
    tournament.changed = tournament.champion = tournament.last_winner = -1
    return 0


cdef void tournament_free(Tournament* tournament) noexcept nogil:
    free_block(tournament.matches)


cdef inline void enter(Tournament* tournament, Py_ssize_t arm, bint present) noexcept nogil:
    cdef size_t node
    if tournament.changed >= 0 and tournament.changed != arm:
        node = (tournament.n + tournament.changed) >> 1
        while node and tournament.matches[node].span.low != INFINITY:
            tournament.matches[node].span = NEVER
            node >>= 1
    tournament.changed = arm
    tournament.matches[tournament.n + arm].ties = present


cdef void tournament_changed(Tournament* tournament, Py_ssize_t arm, bint present) noexcept nogil:
    if arm != tournament.champion:
        enter(tournament, arm, present)
    elif not present:
        tournament.champion = -1


cdef inline bint expired(const Match* match, double clock) noexcept nogil:
    return (clock < match.span.low) | (clock > match.span.high)


cdef inline Match play(
    Tournament* tournament, Match home, const Match* away, bint away_is_left, double clock
) noexcept nogil:
    """Nothing here branches on the verdict, which could not be predicted."""
    cdef Span span = Span(-INFINITY, INFINITY)
    cdef int verdict
    if unlikely((home.ties == 0) | (away.ties == 0)):
        verdict = 1 if home.ties else -1
    else:
        verdict = tournament.duel(tournament.judge, home.winner, away.winner, clock, &span)
    narrow(&home.span, max(span.low, away.span.low), min(span.high, away.span.high))
    home.winner ^= (home.winner ^ away.winner) & -<int32_t>(verdict < away_is_left)
    home.ties = (home.ties & -<int32_t>(verdict >= 0)) + (away.ties & -<int32_t>(verdict <= 0))
    return home


cdef void replay(Tournament* tournament, size_t node, double clock) noexcept nogil:
    """Bring an expired match up to date. Leaves never expire."""
    cdef Match* left = tournament.matches + 2 * node
    if expired(left, clock):
        replay(tournament, 2 * node, clock)
    if expired(left + 1, clock):
        replay(tournament, 2 * node + 1, clock)
    tournament.matches[node] = play(tournament, left[0], left + 1, False, clock)


cdef inline void fetch_opponents(Tournament* tournament, size_t node) noexcept nogil:
    """Wait for all the cache misses of a climb at once, rather than one after another."""
    while node > 1:
        prefetch(tournament.keys[0] + tournament.matches[node ^ 1].winner)
        prefetch(tournament.keys[1] + tournament.matches[node ^ 1].winner)
        node >>= 1


cdef void climb(Tournament* tournament, double clock) noexcept nogil:
    """Play the changed arm's matches, from its leaf to the final."""
    cdef Match* matches = tournament.matches
    cdef size_t node = tournament.n + tournament.changed
    cdef Match match = matches[node]
    tournament.changed = -1
    if tournament.n > ARMS_IN_CACHE:
        fetch_opponents(tournament, node)
    while node > 1:
        if unlikely(expired(matches + (node ^ 1), clock)):
            replay(tournament, node ^ 1, clock)
        match = play(tournament, match, matches + (node ^ 1), node & 1, clock)
        node >>= 1
        matches[node] = match


cdef inline void settle(Tournament* tournament, double clock) noexcept nogil:
    if tournament.changed >= 0:
        climb(tournament, clock)
    elif unlikely(expired(tournament.matches + 1, clock)):
        replay(tournament, 1, clock)


cdef inline int against_winner(Tournament* tournament, Py_ssize_t arm, double clock) noexcept nogil:
    cdef Span span = ALWAYS
    return tournament.duel(tournament.judge, arm, tournament.matches[1].winner, clock, &span)


cdef inline bint champion_holds(Tournament* tournament, double clock) noexcept nogil:
    """Whether there is a champion that beats every other arm. One that ties or loses is put back
    in the tree. Either way, the tree is then up to date."""
    cdef Match* final = tournament.matches + 1
    settle(tournament, clock)
    if tournament.champion < 0:
        return False
    if final.ties == 0 or against_winner(tournament, tournament.champion, clock) > 0:
        return True
    enter(tournament, tournament.champion, True)
    tournament.champion = -1
    settle(tournament, clock)
    return False


cdef Py_ssize_t tournament_draw(Tournament* tournament, double clock, Rng* rng) noexcept nogil:
    if champion_holds(tournament, clock):
        return tournament.champion
    cdef Match* matches = tournament.matches
    cdef Py_ssize_t node = 1, winner = matches[1].winner, rank, on_left
    if matches[1].ties <= 1:
        tournament.streak = tournament.streak * (winner == tournament.last_winner) + 1
        tournament.last_winner = winner
        if tournament.streak >= WINS_TO_BE_CHAMPION:
            enter(tournament, winner, False)
            tournament.champion = winner
            settle(tournament, clock)
        return winner
    rank = rng_below(rng, matches[1].ties)
    while node < tournament.n:
        if 8 * node + 7 < 2 * tournament.n:  # three levels down
            prefetch(matches + 8 * node)
            prefetch(matches + 8 * node + 3)
            prefetch(matches + 8 * node + 6)
        on_left = matches[2 * node].ties * (matches[2 * node].winner == matches[node].winner)
        node = 2 * node + (rank >= on_left)
        rank -= on_left * (node & 1)
    return node - tournament.n


cdef double tournament_chance(Tournament* tournament, double clock, Py_ssize_t arm) noexcept nogil:
    if champion_holds(tournament, clock):
        return arm == tournament.champion
    cdef Match* final = tournament.matches + 1
    if arm == final.winner or against_winner(tournament, arm, clock) == 0:
        return 1.0 / final.ties
    return 0.0
