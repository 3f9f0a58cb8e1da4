# cython: nonecheck=True
"""Rows, checked and gathered into columns. Only the wanted cells are kept.

The CSV parser is strict, and every row must be as wide as the header. That is what keeps a stray
quote or comma from silently moving values into the wrong row or column. Ready-made parsers will not
do: Arrow's lets a stray quote swallow rows, as does DuckDB's once it accepts mixed line endings,
and Python's makes a string of every cell.
"""

cimport cython
from cpython.array cimport array, extend_buffer, resize
from cpython.conversion cimport PyOS_string_to_double
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memset

import numpy as np

from cbandit.cli.tables.table import SUMMARY, Cells, Labels, Table

cdef enum:
    CACHED = 4096
    LONGEST_SUMMARY = 24
    EXACT_DIGITS = 15  # A double holds any integer of this many digits.

cdef enum Kind:
    LABEL
    NUMBER
    TIME
    ID

cdef struct Cell:
    char* text
    Py_ssize_t size
    bint has_quotes  # doubled ones, inside a quoted cell

cdef double[16] TENS = [
    1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]
cdef int[13] DAYS_BEFORE = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]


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


@cython.final
@cython.internal
cdef class Spellings:
    """Distinct cells, numbered in order of appearance, with no Python object for each."""

    cdef array letters, ends
    cdef array slots  # Each holds 32 bits of the hash above code + 1, or 0 if it is free.
    cdef uint64_t mask
    cdef int size

    def __init__(self):
        self.letters, self.ends = array("b"), array("q", [0])
        self.slots, self.mask = array("Q", [0]) * 64, 63

    cdef inline int code(self, Cell cell, bint add) except -2:
        """The cell's number, or -1 if it is new and is not to be added."""
        cdef uint64_t h = hash_of(cell) >> 32, at = h & self.mask, slot
        cdef int64_t start, i
        cdef int code
        while (slot := self.slots.data.as_ulonglongs[at]):
            if slot >> 32 == h:
                code = <uint32_t>slot - 1
                start = self.ends.data.as_longlongs[code]
                if self.ends.data.as_longlongs[code + 1] - start == cell.size:
                    for i in range(cell.size):
                        if self.letters.data.as_chars[start + i] != cell.text[i]:
                            break
                    else:
                        return code
            at = (at + 1) & self.mask
        if not add:
            return -1
        extend_buffer(self.letters, cell.text, cell.size)
        start = len(self.letters)
        extend_buffer(self.ends, <char*>&start, 1)
        self.size += 1
        self.slots.data.as_ulonglongs[at] = h << 32 | self.size
        if 2 * <uint64_t>self.size > self.mask:
            self.grow()
        return self.size - 1

    cdef int grow(self) except -1:
        cdef array old = self.slots
        cdef uint64_t slot, at
        cdef Py_ssize_t i
        self.slots, self.mask = array("Q", [0]) * (2 * len(old)), 2 * self.mask + 1
        for i in range(len(old)):
            if (slot := old.data.as_ulonglongs[i]):
                at = (slot >> 32) & self.mask
                while self.slots.data.as_ulonglongs[at]:
                    at = (at + 1) & self.mask
                self.slots.data.as_ulonglongs[at] = slot
        return 0

    cdef list texts(self):
        cdef long long* ends = self.ends.data.as_longlongs
        cdef char* letters = self.letters.data.as_chars
        cdef int i
        return [
            letters[ends[i]:ends[i + 1]].decode() if ends[i] < ends[i + 1] else ""
            for i in range(self.size)
        ]


cdef inline int64_t digits_at(const char* text, Py_ssize_t size) noexcept:
    """The integer that these characters spell, or -1 if they are not all digits."""
    cdef int64_t value = 0
    cdef Py_ssize_t i
    for i in range(size):
        if not is_digit(text[i]):
            return -1
        value = 10 * value + text[i] - c"0"
    return value


cdef double iso_seconds(Cell cell) noexcept:
    """Whole seconds since 1970 for 2026-03-01[ 12:30:00[.5][Z|+01:00]], and otherwise NaN."""
    cdef const char* t = cell.text
    cdef Py_ssize_t at = 19
    if not (cell.size == 10 or cell.size >= 19) or t[4] != c"-" or t[7] != c"-":
        return NAN
    cdef int64_t year = digits_at(t, 4), month = digits_at(t + 5, 2), day = digits_at(t + 8, 2)
    cdef bint leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if year < 1 or not 1 <= month <= 12:
        return NAN
    if not 1 <= day <= DAYS_BEFORE[month] - DAYS_BEFORE[month - 1] + (leap and month == 2):
        return NAN
    year -= 1
    day += 365 * year + year // 4 - year // 100 + year // 400 + DAYS_BEFORE[month - 1] - 719163
    cdef double seconds = 86400.0 * (day + (leap and month > 2))
    if cell.size == 10:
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


@cython.final
@cython.internal
cdef class Column:
    """Plain cells become values at once. The rest become codes, to be read as a whole column."""

    cdef str name
    cdef Kind kind
    cdef Py_ssize_t position, size, point_row
    cdef Spellings spellings, long_numbers
    cdef array values, codes, long_values

    def __init__(self, str name, Py_ssize_t position, Kind kind):
        self.name, self.position, self.kind, self.point_row = name, position, kind, -1
        self.spellings, self.long_numbers = Spellings(), Spellings()
        self.values, self.codes, self.long_values = array("d"), array("i"), array("d")

    cdef inline int add(self, Cell cell) except -1:
        cdef double value = NAN
        cdef int64_t number
        if self.kind == NUMBER:
            value = self.plain_number(cell)
        elif self.kind == TIME:
            value = iso_seconds(cell)
        elif self.kind == ID and 0 < cell.size <= EXACT_DIGITS:
            number = digits_at(cell.text, cell.size)
            if number >= 0 and (cell.text[0] != c"0" or cell.size == 1):
                value = number
        return self.put(value, self.spellings.code(cell, True) if isnan(value) else -1)

    cdef inline int put(self, double value, int code) except -1:
        if self.kind != LABEL:
            extend_buffer(self.values, <char*>&value, 1)
        if self.spellings.size:  # A column of plain cells needs no codes.
            if len(self.codes) < self.size:
                resize(self.codes, self.size)
                memset(self.codes.data.as_ints, -1, self.size * sizeof(int))
            extend_buffer(self.codes, <char*>&code, 1)
        self.size += 1
        return 0

    cdef inline double plain_number(self, Cell cell) except? -1:
        """NaN unless the cell is a number as programs write them."""
        cdef Py_ssize_t start = cell.size > 0 and cell.text[0] == c"-", point = -1, at = start
        cdef uint64_t digits = 0
        cdef double value
        while at < cell.size:
            if is_digit(cell.text[at]):
                digits = 10 * digits + (cell.text[at] - c"0")
            elif cell.text[at] == c"." and point < 0:
                point = at
            else:
                break
            at += 1
        cdef Py_ssize_t count = at - start - (point >= 0)
        if not count or (at < cell.size and cell.text[at] not in b"eE"):
            return NAN
        if at < cell.size or count > EXACT_DIGITS:
            value = self.long_number(cell)
        else:  # Both are exact, so the quotient is correctly rounded.
            value = digits if point < 0 else digits / TENS[at - point - 1]
            value = -value if start else value
        if point >= 0 and self.point_row < 0 and not isnan(value):
            if cell.size - point == 4 and 0 < point - start <= 3 and cell.text[start] != c"0":
                return NAN  # 1.234 may be over a thousand, until a cell such as 0.5 says not.
            self.point_row = self.size
        return value

    cdef double long_number(self, Cell cell) except? -1:
        """Logs repeat a few propensities, so they are cached: a lookup costs less than a parse."""
        cdef int code = self.long_numbers.code(cell, self.long_numbers.size < CACHED)
        if 0 <= code < len(self.long_values):
            return self.long_values.data.as_doubles[code]
        cdef char* end
        cdef double value = PyOS_string_to_double(cell.text, &end, NULL)
        if end != cell.text + cell.size:
            value = NAN
        if code >= 0:
            extend_buffer(self.long_values, <char*>&value, 1)
        return value


@cython.final
cdef class Gatherer:
    """Takes the rows below the header, as CSV text or one by one, and makes a Table of them."""

    cdef object table
    cdef list columns
    cdef array storage, summary_rows, summary_codes
    cdef Cell* cells
    cdef Py_ssize_t size, width, named_width, row_width, blank_at, notes
    cdef Spellings summaries
    cdef uint64_t[CACHED] ordinary  # hashes of first cells that are known to name no summary
    cdef str first_note, note_error

    def __init__(self, request, path, list header not None, Py_ssize_t header_row):
        positions = request.positions(header, path)
        kinds = {LABEL: request.labels, NUMBER: request.numbers, TIME: request.periods}
        kinds[ID] = request.ids
        self.columns = [
            Column(name, positions[name], kind) for kind, names in kinds.items() for name in names
        ]
        self.table = Table(path, skipped=array("q", [0] * header_row))
        self.width = len(header)
        self.named_width = max([i + 1 for i, name in enumerate(header) if name.strip()], default=0)
        self.storage = array("b", [0]) * ((self.width + 1) * sizeof(Cell))
        self.cells = <Cell*>self.storage.data.as_voidptr
        self.summaries, self.summary_rows, self.summary_codes = Spellings(), array("q"), array("i")
        self.blank_at = -1

    def add_text(self, bytearray data not None, char delimiter, bint is_last):
        """Take the whole rows of `data`, which is UTF-8, and say how many bytes they fill."""
        cdef char* start = data
        cdef char* row = start
        cdef char* end = start + len(data)  # A bytearray has a NUL here.
        cdef char* at
        cdef Cell cell
        cdef Py_ssize_t count, filled
        cdef bint[256] stops
        memset(stops, 0, sizeof(stops))
        stops[0] = stops[10] = stops[13] = stops[<unsigned char>delimiter] = True
        PyErr_CheckSignals()
        while row < end:
            at, count, filled = row, 0, 0
            while True:
                while at[0] == c" ":
                    at += 1
                cell.has_quotes = False
                if at[0] == c'"':
                    cell.text = at + 1
                    while True:
                        at = <char*>memchr(at + 1, c'"', end - at - 1)
                        if at == NULL:
                            return self.refuse_quote() if is_last else row - start
                        at += 1
                        if at[0] != c'"':
                            break
                        cell.has_quotes = True
                    cell.size = at - 1 - cell.text
                    while at[0] == c" ":
                        at += 1
                    if at < end and not (at[0] and stops[<unsigned char>at[0]]):
                        self.refuse_quote()
                    while cell.size and cell.text[0] == c" ":
                        cell.text += 1
                        cell.size -= 1
                else:
                    cell.text = at
                    while not stops[<unsigned char>at[0]] or (not at[0] and at < end):
                        at += 1
                    cell.size = at - cell.text
                while cell.size and <unsigned char>cell.text[cell.size - 1] <= c" ":
                    cell.size -= 1
                self.cells[min(count, self.width)] = cell
                count += 1
                if cell.size:
                    filled = count
                if at[0] != delimiter:
                    break
                at += 1
            if at + 1 >= end and not is_last:
                break  # The row, or its line ending, may go on in the next block.
            row = min(end, at + 1 + (at[0] == c"\r" and at[1] == c"\n"))
            self.take(count, filled, None)
        return row - start

    def add_row(self, list texts not None, list values not None):
        """Take a row of typed `values`, of which the numbers need no reading from their `texts`."""
        cdef list encoded = [text.strip().encode(errors="replace") for text in texts]
        cdef Py_ssize_t i, filled = 0
        for i in range(len(encoded)):
            self.cells[min(i, self.width)] = Cell(<bytes>encoded[i], len(encoded[i]), False)
            if encoded[i]:
                filled = i + 1
        self.take(len(encoded), filled, values)

    cdef int refuse_quote(self) except -1:
        raise ValueError(
            f"{self.table.where(self.size)}: a quote is unclosed or misplaced; "
            'inside a quoted cell, write " as ""'
        )

    cdef int take(self, Py_ssize_t count, Py_ssize_t filled, list values) except -1:
        """Add a row of `count` cells, of which the one at `filled` - 1 is the last with text."""
        cdef Py_ssize_t i, first = 0
        if not filled:
            self.table.skipped.append(self.size)
            self.blank_at = self.size
            return 0
        while first < self.width and not self.cells[first].size:
            first += 1
        cdef bint is_summary = self.names_summary(self.cells[first])
        if count != self.row_width or filled > self.width or filled == 1:
            if self.set_aside(count, filled, self.cells[first], is_summary):
                self.table.skipped.append(self.size)
                return 0
        if self.note_error is not None and not is_summary:
            raise ValueError(self.note_error)
        if is_summary:
            self.summary_rows.append(self.size)
            self.summary_codes.append(self.summaries.code(self.cells[first], True))
        cdef Column column
        cdef Cell* cell
        for i in range(len(self.columns)):
            column = <Column>self.columns[i]
            cell = &self.cells[column.position]
            if cell.has_quotes:
                undouble_quotes(cell)
            if values is not None and column.kind == NUMBER:
                if type(values[column.position]) in (int, float):
                    column.put(values[column.position], -1)
                    continue
            column.add(cell[0])
        self.size += 1
        return 0

    cdef inline bint names_summary(self, Cell cell) except -1:
        cdef Py_ssize_t i
        if not 3 <= cell.size <= LONGEST_SUMMARY:
            return False
        for i in range(cell.size):
            if is_digit(cell.text[i]):
                return False
        cdef uint64_t h = hash_of(cell)
        if self.ordinary[(h >> 32) % CACHED] == h:
            return False
        if SUMMARY.fullmatch(text_of(cell)):
            return True
        self.ordinary[(h >> 32) % CACHED] = h
        return False

    cdef bint set_aside(
        self, Py_ssize_t count, Py_ssize_t filled, Cell first, bint is_summary
    ) except -1:
        """Whether a row of doubtful width is a note and not data. If it is neither, refuse it."""
        cdef bint fits = self.named_width <= count <= self.width
        if not self.row_width and count > self.width >= filled:
            self.row_width = count  # Every row may end with a separator that the header lacks.
        fits = fits or (count == self.row_width and filled <= self.width)
        if fits and not (filled == 1 and self.width > 2 and self.blank_at == self.size > 0):
            if self.named_width > 1 or first.text[0] != c"`":
                self.row_width = self.row_width or count
                return False
        text, where = text_of(first)[:40], self.table.where(self.size)
        cause = "is a cell missing?"
        if count > self.width:
            cause = "quote text that holds the separator, or write decimals with a point"
        error = (
            f"{where}: the header has {self.width} cells and this row, starting {text!r}, "
            f"has {filled if fits else count}; {cause}"
        )
        if not is_summary:
            if filled > 1:
                raise ValueError(error)
            if self.note_error is None and not text.startswith(("#", "```")):
                self.note_error = error  # Such a row is a footnote only if no data follows.
        self.notes += 1
        self.first_note = self.first_note or f"{where}: skipped {text!r}, which is not data"
        return True

    def finish(self):
        cdef Column column
        table = self.table
        for column in self.columns:
            codes = np.asarray(column.codes)
            if column.kind == LABEL:
                table.labels[column.name] = Labels.tidied(column.spellings.texts(), codes)
            elif column.kind == ID:
                ids = np.asarray(column.values)
                if column.spellings.size:
                    np.copyto(ids, -1.0 - codes, where=codes >= 0)
                    if (empty := column.spellings.code(Cell(b"", 0, False), False)) >= 0:
                        ids[codes == empty] = NAN
                table.ids[column.name] = ids
            else:
                cells = table.cells if column.kind == NUMBER else table.times
                cells[column.name] = Cells(
                    np.asarray(column.values), column.spellings.texts(), codes, column.point_row
                )
        rows, codes = np.asarray(self.summary_rows), np.asarray(self.summary_codes)
        table.summaries = {word: rows[codes == i] for i, word in enumerate(self.summaries.texts())}
        if self.notes:
            more = f", and {self.notes - 1:,} more like it" if self.notes > 1 else ""
            table.notices.append(self.first_note + more)
        return table


cdef void undouble_quotes(Cell* cell) noexcept:
    cdef Py_ssize_t read = 0, written = 0
    while read < cell.size:
        cell.text[written] = cell.text[read]
        read += 1 + (cell.text[read] == c'"')
        written += 1
    cell.size, cell.has_quotes = written, False
