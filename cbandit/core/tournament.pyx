"""The kinetic tournament. See tournament.pxd for the idea."""

from libc.math cimport INFINITY

from cbandit.core.intrinsics cimport prefetch, unlikely
from cbandit.core.memory cimport free_block, resize_block
from cbandit.core.rng cimport rng_below

cdef Span ALWAYS, NEVER
ALWAYS.low, ALWAYS.high = -INFINITY, INFINITY
NEVER.low, NEVER.high = INFINITY, -INFINITY
cdef enum:
    WINS_TO_BE_CHAMPION = 3
    ARMS_IN_CACHE = 4096


cdef int tournament_start(Tournament* cup, Py_ssize_t n, const char* absent) except -1 nogil:
    cdef Py_ssize_t i
    cdef Match* leaf
    if n != cup.n:
        resize_block(&cup.matches, 2 * n * sizeof(Match))
        cup.n = n
    for i in range(n):
        cup.matches[i].span, cup.matches[i].winner = NEVER, 0
        leaf = cup.matches + n + i
        leaf.span, leaf.winner, leaf.ties = ALWAYS, <int32_t>i, absent == NULL or not absent[i]
    cup.changed = cup.champion = cup.last_winner = -1
    return 0


cdef void tournament_free(Tournament* cup) noexcept nogil:
    free_block(cup.matches)
    cup.matches, cup.n = NULL, 0


cdef inline void enter(Tournament* cup, Py_ssize_t arm, bint present) noexcept nogil:
    cdef size_t node
    if cup.changed >= 0 and cup.changed != arm:
        node = (cup.n + cup.changed) >> 1
        while node and cup.matches[node].span.low != INFINITY:
            cup.matches[node].span = NEVER
            node >>= 1
    cup.changed = arm
    cup.matches[cup.n + arm].ties = present


cdef void tournament_changed(Tournament* cup, Py_ssize_t arm, bint present) noexcept nogil:
    if arm != cup.champion:
        enter(cup, arm, present)
    elif not present:
        cup.champion = -1


cdef inline bint expired(const Match* match, double clock) noexcept nogil:
    return (clock < match.span.low) | (clock > match.span.high)


cdef inline Match play(
    Tournament* cup, Match home, const Match* away, bint away_is_left, double clock
) noexcept nogil:
    """Nothing here branches on the verdict, which could not be predicted."""
    cdef Span span = Span(-INFINITY, INFINITY)
    cdef int verdict
    if unlikely((home.ties == 0) | (away.ties == 0)):
        verdict = 1 if home.ties else -1
    else:
        verdict = cup.duel(cup.judge, home.winner, away.winner, clock, &span)
    narrow(&home.span, max(span.low, away.span.low), min(span.high, away.span.high))
    home.winner ^= (home.winner ^ away.winner) & -<int32_t>(verdict < away_is_left)
    home.ties = (home.ties & -<int32_t>(verdict >= 0)) + (away.ties & -<int32_t>(verdict <= 0))
    return home


cdef void replay(Tournament* cup, size_t node, double clock) noexcept nogil:
    """Bring an expired match up to date. Leaves never expire."""
    cdef Match* left = cup.matches + 2 * node
    if expired(left, clock):
        replay(cup, 2 * node, clock)
    if expired(left + 1, clock):
        replay(cup, 2 * node + 1, clock)
    cup.matches[node] = play(cup, left[0], left + 1, False, clock)


cdef inline void fetch_opponents(Tournament* cup, size_t node) noexcept nogil:
    """Wait for all the cache misses of a climb at once, rather than one after another."""
    while node > 1:
        prefetch(cup.keys[0] + cup.matches[node ^ 1].winner)
        prefetch(cup.keys[1] + cup.matches[node ^ 1].winner)
        node >>= 1


cdef void climb(Tournament* cup, double clock) noexcept nogil:
    """Play the changed arm's matches, from its leaf to the final."""
    cdef Match* matches = cup.matches
    cdef size_t node = cup.n + cup.changed
    cdef Match match = matches[node]
    cup.changed = -1
    if cup.n > ARMS_IN_CACHE:
        fetch_opponents(cup, node)
    while node > 1:
        if unlikely(expired(matches + (node ^ 1), clock)):
            replay(cup, node ^ 1, clock)
        match = play(cup, match, matches + (node ^ 1), node & 1, clock)
        node >>= 1
        matches[node] = match


cdef inline void settle(Tournament* cup, double clock) noexcept nogil:
    if cup.changed >= 0:
        climb(cup, clock)
    elif unlikely(expired(cup.matches + 1, clock)):
        replay(cup, 1, clock)


cdef inline bint champion_holds(Tournament* cup, double clock) noexcept nogil:
    """Settle the tree. False if it holds the best arm, as it does after any tie or defeat."""
    cdef Span span = ALWAYS
    cdef Match* final = cup.matches + 1
    settle(cup, clock)
    if cup.champion < 0:
        return False
    if final.ties == 0 or cup.duel(cup.judge, cup.champion, final.winner, clock, &span) > 0:
        return True
    enter(cup, cup.champion, True)
    cup.champion = -1
    settle(cup, clock)
    return False


cdef Py_ssize_t tournament_draw(Tournament* cup, double clock, Rng* rng) noexcept nogil:
    if champion_holds(cup, clock):
        return cup.champion
    cdef Match* matches = cup.matches
    cdef Py_ssize_t node = 1, winner = matches[1].winner, rank, on_left
    if matches[1].ties <= 1:
        cup.streak = cup.streak * (winner == cup.last_winner) + 1
        cup.last_winner = winner
        if cup.streak >= WINS_TO_BE_CHAMPION:
            enter(cup, winner, False)
            cup.champion = winner
            settle(cup, clock)
        return winner
    rank = rng_below(rng, matches[1].ties)
    while node < cup.n:
        if 8 * node + 7 < 2 * cup.n:  # three levels down
            prefetch(matches + 8 * node)
            prefetch(matches + 8 * node + 3)
            prefetch(matches + 8 * node + 6)
        on_left = matches[2 * node].ties * (matches[2 * node].winner == matches[node].winner)
        node = 2 * node + (rank >= on_left)
        rank -= on_left * (node & 1)
    return node - cup.n


cdef double tournament_chance(Tournament* cup, double clock, Py_ssize_t arm) noexcept nogil:
    if champion_holds(cup, clock):
        return arm == cup.champion
    cdef Span span = ALWAYS
    cdef Match* final = cup.matches + 1
    if arm == final.winner or cup.duel(cup.judge, arm, final.winner, clock, &span) == 0:
        return 1.0 / final.ties
    return 0.0
