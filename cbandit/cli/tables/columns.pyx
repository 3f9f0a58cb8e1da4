# cython: boundscheck=True, nonecheck=True
"""The rows of a CSV file, checked and gathered into columns. Only the wanted cells are kept."""

cimport cython
from cpython.array cimport array, extend_buffer
from cpython.exc cimport PyErr_CheckSignals

import re

import numpy as np

from cbandit.cli.tables.table import Labels, Table

cdef enum:
    CACHED_NUMBERS = 4096

cdef dict BOOLEANS = {"true": 1.0, "false": 0.0}
cdef object TOTAL = re.compile(r"\s*((grand |sub-?)?totals?|sum|average)\s*:?\s*", re.IGNORECASE)
cdef object SEPARATED = re.compile(r"[-+]?\d[\d.,'\s]*")
cdef object THOUSANDS_POINT = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")


@cython.internal
cdef class Column:
    cdef str name
    cdef Py_ssize_t position
    cdef dict seen  # cell -> value
    cdef array values

    def __init__(self, str name, Py_ssize_t position, str typecode):
        self.name, self.position, self.seen, self.values = name, position, {}, array(typecode)


@cython.final
@cython.internal
cdef class LabelColumn(Column):
    cdef int add(self, str cell) except -1:
        cdef int code = self.seen.setdefault(cell, len(self.seen))
        return extend_buffer(self.values, <char*>&code, 1)


@cython.final
@cython.internal
cdef class NumberColumn(Column):
    cdef bint whole

    cdef int add(self, str cell) except -1:
        """Logs repeat a few numbers, so they are cached: a lookup costs a tenth of a parse."""
        value = self.seen.get(cell)
        if value is None:
            value = parse_number(self.name, cell, self.whole)
            if len(self.seen) < CACHED_NUMBERS:
                self.seen[cell] = value
        cdef double number = value
        return extend_buffer(self.values, <char*>&number, 1)


cpdef object parse_number(str column, str cell, bint whole=False):
    """The number that a cell spells, or a ValueError that says why it spells none."""
    if not (whole and "." in cell and THOUSANDS_POINT.fullmatch(cell)):
        try:
            return float(cell)
        except ValueError:
            pass
    cell = cell.strip()
    if cell.lower() in BOOLEANS:
        return BOOLEANS[cell.lower()]
    raise ValueError(f"{column} {why_not_a_number(cell)}")


cdef str why_not_a_number(str text):
    """Why the text is no number, and what to do about it."""
    if not text:
        return "is empty; fill it in or delete the row"
    if SEPARATED.fullmatch(text):
        remedy = "write numbers with no thousands separator, and decimals with a point, not a comma"
    elif text.endswith("%"):
        remedy = "write a percentage as a fraction, 0.05 for 5%"
    else:
        remedy = "it must be a number"
    return f"is {text[:40]!r}; {remedy}"


cdef str first_filled(list cells):
    """The first cell that is not blank, or None if all are."""
    cdef str cell
    for cell in cells:
        for character in cell:
            if not character.isspace():
                return cell
    return None


cdef int check_width(list cells, Py_ssize_t width) except -1:
    if len(cells) == width:
        return 0
    cause = "is a cell missing?"
    if len(cells) > width:
        cause = "write decimals with a point, and quote text that holds the separator"
    raise ValueError(
        f"the header has {width} cells and this row, starting {first_filled(cells)[:40]!r}, "
        f"has {len(cells)}; {cause}"
    )


cdef int refuse_total(str cell) except -1:
    for character in cell:
        if character.isdigit():  # No total's name has a digit, so most rows skip the regex.
            return 0
    if TOTAL.fullmatch(cell):
        raise ValueError(
            f"{cell!r} looks like a summary of other rows; "
            "delete the row, or rename it if it is an arm"
        )
    return 0


def gather(rows, request, path, list header not None, header_row):
    """A Table of the requested columns, from the rows of cells below the header."""
    cdef LabelColumn label
    cdef NumberColumn number
    cdef list cells, labels = [], numbers = []
    cdef Py_ssize_t size = 0, width = len(header)
    cdef bint refuse_totals = request.refuse_totals
    positions = request.positions(header, path)
    for name in request.labels:
        labels.append(LabelColumn(name, positions[name], "i"))
    for name in request.numbers:
        number = NumberColumn(name, positions[name], "d")
        number.whole = name in request.counts
        numbers.append(number)

    table = Table(path, {}, {}, array("q", [0] * header_row))
    for cells in rows:
        PyErr_CheckSignals()
        first = first_filled(cells)
        if first is None:
            table.skipped.append(size)
            continue
        try:
            check_width(cells, width)
            if refuse_totals:
                refuse_total(first)
            for label in labels:
                if refuse_totals and cells[label.position] is not first:
                    refuse_total(cells[label.position])
                label.add(cells[label.position])
            for number in numbers:
                number.add(cells[number.position])
        except ValueError as error:
            raise ValueError(f"{table.where(size)}: {error}") from None
        size += 1

    for label in labels:
        table.labels[label.name] = Labels.tidied(list(label.seen), np.asarray(label.values))
    for number in numbers:
        table.numbers[number.name] = np.asarray(number.values)
    return table
