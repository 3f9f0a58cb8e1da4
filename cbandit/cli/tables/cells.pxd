"""One cell of UTF-8 text, and the spellings of it that need no look at other cells."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

cdef enum:
    DATE = 10  # characters
    EXACT_DIGITS = 15  # A double holds any integer of this many digits.

cdef struct Cell:
    char* text
    Py_ssize_t size
    bint has_quotes  # doubled ones, inside a quoted cell


cdef inline bint is_digit(char c) noexcept:
    return c"0" <= c <= c"9"


cdef inline str text_of(Cell cell):
    return cell.text[:cell.size].decode()


cdef inline uint64_t hash_of(Cell cell) noexcept:
    """FNV-1a, with a last multiplication that spreads the final byte into the high bits."""
    cdef uint64_t h = 0xCBF29CE484222325ULL
    cdef Py_ssize_t i
    for i in range(cell.size):
        h = (h ^ <unsigned char>cell.text[i]) * 0x100000001B3ULL
    return (h ^ (h >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline int64_t digits_at(const char* text, Py_ssize_t size) noexcept:
    """The integer that these characters spell, or -1 if they are not all digits."""
    cdef int64_t value = 0
    cdef Py_ssize_t i
    for i in range(size):
        if not is_digit(text[i]):
            return -1
        value = 10 * value + text[i] - c"0"
    return value


cdef inline double plain_id(Cell cell) noexcept:
    """NaN unless the cell is a whole number, which a dataframe may have written as 5.0."""
    cdef Py_ssize_t size = cell.size
    if size > 2 and memcmp(cell.text + size - 2, b".0", 2) == 0:
        size -= 2
    if not 0 < size <= EXACT_DIGITS or (cell.text[0] == c"0" and size > 1):
        return NAN
    cdef int64_t number = digits_at(cell.text, size)
    return number if number >= 0 else NAN


cdef inline bint is_rule(Cell cell) noexcept:
    """Whether the cell could be part of a line under a header, as in Markdown."""
    cdef Py_ssize_t i
    for i in range(cell.size):
        if cell.text[i] not in b"-:+=":
            return False
    return cell.size == 0 or cell.size >= 3


cdef inline int64_t days_before(int64_t month) noexcept:
    """In a year that is not a leap year."""
    return (367 * month - 362) // 12 - 2 * (month > 2)


cdef inline double iso_seconds(Cell cell) noexcept:
    """Whole seconds since 1970 for 2026-03-01[ 12:30:00[.5][Z|+01:00]], and otherwise NaN."""
    cdef const char* t = cell.text
    cdef Py_ssize_t at = 19
    if not (cell.size == DATE or cell.size >= 19) or t[4] != c"-" or t[7] != c"-":
        return NAN
    cdef int64_t year = digits_at(t, 4), month = digits_at(t + 5, 2), day = digits_at(t + 8, 2)
    cdef bint leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if year < 1 or not 1 <= month <= 12:
        return NAN
    if not 1 <= day <= days_before(month + 1) - days_before(month) + (leap and month == 2):
        return NAN
    year -= 1
    day += 365 * year + year // 4 - year // 100 + year // 400 + days_before(month) - 719163
    cdef double seconds = 86400.0 * (day + (leap and month > 2))
    if cell.size == DATE:
        return seconds
    if t[10] not in b"T " or t[13] != c":" or t[16] != c":":
        return NAN
    cdef int64_t h = digits_at(t + 11, 2), m = digits_at(t + 14, 2), s = digits_at(t + 17, 2)
    if not (0 <= h < 24 and 0 <= m < 60 and 0 <= s < 60):
        return NAN
    seconds += 3600 * h + 60 * m + s
    if at < cell.size and t[at] == c".":
        at += 1
        while at < cell.size and is_digit(t[at]):
            at += 1
    if at == cell.size or (at + 1 == cell.size and t[at] == c"Z"):
        return seconds
    if at + 6 != cell.size or t[at] not in b"+-" or t[at + 3] != c":":
        return NAN
    h, m = digits_at(t + at + 1, 2), digits_at(t + at + 4, 2)
    if h < 0 or m < 0:
        return NAN
    return seconds + (3600 * h + 60 * m) * (1 if t[at] == c"-" else -1)


cdef inline void undouble_quotes(Cell* cell) noexcept:
    cdef Py_ssize_t read = 0, written = 0
    while read < cell.size:
        cell.text[written] = cell.text[read]
        read += 1 + (cell.text[read] == c'"')
        written += 1
    cell.size, cell.has_quotes = written, False
