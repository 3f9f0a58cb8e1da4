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
from cpython.object cimport Py_SIZE
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from cbandit.cli.tables.cells cimport (
    DATE, EXACT_DIGITS, Cell, hash_of, is_digit, is_rule, iso_seconds, plain_id, text_of,
    undouble_quotes,
)

import numpy as np

from cbandit.cli.tables.table import NO_ID, STATISTIC, SUBTOTAL, SUMMARY, Cells, Labels, Table

cdef enum:
    CACHED = 4096
    LONGEST_SUMMARY = 40

cdef enum Kind:
    LABEL
    NUMBER
    TIME
    ID

cdef double[16] TENS = [
    1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]


cdef inline Py_ssize_t room_for(Py_ssize_t size) noexcept:
    return size + size // 2 + 16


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


@cython.final
@cython.internal
cdef class Column:
    """Plain cells become values at once. The rest become codes, to be read as a whole column."""

    cdef str name
    cdef Kind kind
    cdef Py_ssize_t position, size, point_row
    cdef Spellings spellings, long_numbers
    cdef array values, codes, long_values
    cdef char[DATE] last_date
    cdef double last_seconds

    def __init__(self, str name, Py_ssize_t position, Kind kind):
        self.name, self.position, self.kind, self.point_row = name, position, kind, -1
        self.spellings, self.long_numbers = Spellings(), Spellings()
        self.values, self.codes, self.long_values = array("d"), array("i"), array("d")

    cdef inline int add(self, Cell cell) except -1:
        cdef double value = NAN
        if self.kind == NUMBER:
            value = self.plain_number(cell)
        elif self.kind == TIME:
            if cell.size != DATE or memcmp(cell.text, self.last_date, DATE):
                value = iso_seconds(cell)
                if cell.size == DATE:
                    memcpy(self.last_date, cell.text, DATE)
                    self.last_seconds = value
            else:  # A log has long runs of one date.
                value = self.last_seconds
        elif self.kind == ID:
            value = plain_id(cell)
        return self.put(value, self.spellings.code(cell, True) if isnan(value) else -1)

    cdef inline int put(self, double value, int code) except -1:
        cdef Py_ssize_t filled = Py_SIZE(self.codes)
        if self.kind != LABEL:
            if self.size == Py_SIZE(self.values):
                resize(self.values, room_for(self.size))
            self.values.data.as_doubles[self.size] = value
        if self.spellings.size:  # A column of plain cells needs no codes.
            if self.size >= filled:
                resize(self.codes, room_for(self.size))
                memset(self.codes.data.as_ints + filled, -1, (self.size - filled) * sizeof(int))
            self.codes.data.as_ints[self.size] = code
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
    cdef list columns, header
    cdef dict subtotals  # rows by column, or None if they are not wanted
    cdef array storage, summary_rows, summary_codes
    cdef Cell* cells
    cdef Py_ssize_t size, width, named_width, row_width, blank_at, notes
    cdef Spellings summaries
    cdef uint64_t[CACHED] ordinary  # hashes of first cells that are known to name no summary
    cdef str first_note, note_error, quote_note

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
        self.header, self.subtotals = header, {} if request.subtotals else None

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
                    if cell.size > self.width and memchr(cell.text, c"\n", cell.size):
                        self.check_lines(cell.text[:cell.size], delimiter)
                    while at[0] == c" " != delimiter:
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

    cdef int check_lines(self, bytes text, char delimiter) except -1:
        """Two stray quotes make one valid cell of all the rows between them."""
        cdef list lines = text.splitlines()
        lines = [line for line in lines[1:len(lines) - 1] if line]
        cdef set widths = {line.count(delimiter) + 1 for line in lines}
        if self.quote_note is None and widths == {self.width}:
            self.quote_note = (
                f"{self.table.where(self.size)}: a quoted cell holds {len(lines):,} lines that "
                "look like rows and are not counted; if they are rows, delete the stray quote"
            )
        return 0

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
        if is_rule(self.cells[first]) and self.is_all_rules(filled):
            self.table.skipped.append(self.size)
            return 0
        cdef Cell head = self.cells[first]
        cdef bint is_summary = self.names_summary(head)
        if filled > self.width:  # Google Analytics names its totals in a cell of their own.
            is_summary = is_summary or self.names_summary(self.cells[self.width])
        if count != self.row_width or filled > self.width or filled == 1:
            if self.set_aside(count, filled, head, is_summary):
                self.table.skipped.append(self.size)
                return 0
        if self.note_error is not None and not (is_summary and SUMMARY.match(text_of(head))):
            raise ValueError(self.note_error)
        if is_summary:
            self.summary_rows.append(self.size)
            self.summary_codes.append(self.summaries.code(head, True))
        if self.subtotals is not None:
            for i in range(min(filled, self.width)):
                if 2 <= self.cells[i].size <= LONGEST_SUMMARY:
                    if not is_digit(self.cells[i].text[self.cells[i].size - 1]):
                        if SUBTOTAL.fullmatch(text_of(self.cells[i])):
                            self.subtotals.setdefault(self.header[i], []).append(self.size)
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

    cdef bint is_all_rules(self, Py_ssize_t filled) noexcept:
        cdef Py_ssize_t i
        for i in range(min(filled, self.width + 1)):
            if not is_rule(self.cells[i]):
                return False
        return True

    cdef inline bint names_summary(self, Cell cell) except -1:
        cdef Py_ssize_t i
        if not 3 <= cell.size <= LONGEST_SUMMARY:
            return False
        if cell.size < 5 or memcmp(cell.text + cell.size - 4, b"otal", 4):
            for i in range(cell.size):
                if is_digit(cell.text[i]):
                    return False
        cdef uint64_t h = hash_of(cell)
        if self.ordinary[(h >> 32) % CACHED] == h:
            return False
        if SUMMARY.fullmatch(text := text_of(cell)) or STATISTIC.fullmatch(text):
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
        if self.blank_at == self.size > 0:
            cause = "if a second table starts here, delete it"
        error = (
            f"{where}: the header has {self.width} cells and this row, starting {text!r}, "
            f"has {filled if fits else count}; {cause}"
        )
        if not is_summary or (filled > 1 and STATISTIC.fullmatch(text) and "otal" not in text):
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
            codes = np.asarray(column.codes)[:self.size]
            values = np.asarray(column.values)[:self.size]
            if column.kind == LABEL:
                table.labels[column.name] = Labels.tidied(column.spellings.texts(), codes)
            elif column.kind == ID:
                ids = values
                if column.spellings.size:
                    np.copyto(ids, -1.0 - codes, where=codes >= 0)
                    for word in map(str.encode, NO_ID):
                        code = column.spellings.code(Cell(<bytes>word, len(word), False), False)
                        if code >= 0:
                            ids[codes == code] = NAN
                table.ids[column.name] = ids
            else:
                cells = table.cells if column.kind == NUMBER else table.times
                spellings = column.spellings.texts()
                cells[column.name] = Cells(values, spellings, codes, column.point_row)
        rows, codes = np.asarray(self.summary_rows), np.asarray(self.summary_codes)
        table.summaries = {word: rows[codes == i] for i, word in enumerate(self.summaries.texts())}
        for name, rows in (self.subtotals or {}).items():
            table.subtotals[name] = np.bincount(rows, minlength=self.size) > 0
        if self.quote_note:
            table.notices.append(self.quote_note)
        if self.notes:
            more = f", and {self.notes - 1:,} more like it" if self.notes > 1 else ""
            table.notices.append(self.first_note + more)
        return table
