"""Collecting and checking the declarations of a policy's fields."""

cimport cython
from libc.math cimport isfinite
from libc.string cimport memcmp

from collections import namedtuple

Properties = namedtuple("Properties", "role default")  # What Python code needs of a field.

cdef dict latest_schemas = {}  # By class.


cdef int check_width(str name, Py_ssize_t width) except -1:
    if not 1 <= width <= 1 << 24:
        raise ValueError(f"cannot declare {name!r}: a width is 1 to 2**24, not {width}")
    return 0


@cython.final
cdef class Schema:
    """The fields of a policy."""

    def __cinit__(self):
        self.names = []

    cdef int scalar(self, double* field, str name, int role, double default=0.0) except -1:
        return self.add(field, name, role, 0, default)

    cdef int column(self, double** field, str name, int role, double default=0.0) except -1:
        return self.add(field, name, role, 1, default)

    cdef int vector(
        self, double** field, str name, int role, Py_ssize_t width, double default=0.0
    ) except -1:
        check_width(name, width)
        return self.add(field, name, role, width, default)

    cdef int array(
        self, double** field, str name, int role, Py_ssize_t length, double default=0.0
    ) except -1:
        check_width(name, length)
        self.add(field, name, role, 0, default)
        self.fields[self.n_fields - 1].length = length
        return 0

    cdef int spread(self, double** field, str name, double** count, double** total) except -1:
        self.add(field, name, SUMMED | NON_NEGATIVE, 1, 0.0)
        self.fields[self.n_fields - 1].count = self.number_of(<char*>count - self.owner)
        self.fields[self.n_fields - 1].total = self.number_of(<char*>total - self.owner)
        return 0

    cdef int add(self, void* field, str name, int role, Py_ssize_t width, double default) except -1:
        cdef int sign = role & NON_NEGATIVE
        role -= sign
        if self.n_fields == MAX_FIELDS:
            raise ValueError(f"cannot declare {name!r}: the limit is {self.n_fields} fields")
        if not 0 < role <= HIGHEST or role & (role - 1):
            raise ValueError(f"cannot declare {name!r}: a field has exactly one role")
        if role == SUMMED and default != 0:
            raise ValueError(f"cannot declare {name!r}: every worker would add its default again")
        if role not in (CACHE, DERIVED) and (not isfinite(default) or (sign and default < 0)):
            raise ValueError(f"cannot declare {name!r}: a default of {default} would not load")
        self.fields[self.n_fields] = Field(
            <char*>field - self.owner, width, 0, default, role, sign, -1, -1
        )
        self.n_fields += 1
        self.names.append(name)
        return 0

    cdef int number_of(self, Py_ssize_t offset) except -1:
        cdef int i
        for i in range(self.n_fields):
            if self.fields[i].offset == offset and self.fields[i].role == SUMMED:
                return i
        raise ValueError("a spread's count and total must be declared before it, as SUMMED")

    cdef Schema shared(self, type cls):
        """Finish this schema. The class's latest serves instead if it is the same, as is usual."""
        cdef Schema latest = latest_schemas.get(cls)
        cdef Field field
        if latest is not None and latest.names == self.names:
            if memcmp(latest.fields, self.fields, self.n_fields * sizeof(Field)) == 0:
                return latest
        self.columns, self.scalars, self.spreads = {}, {}, {}
        for i, name in enumerate(self.names):
            field = self.fields[i]
            taken = self.columns if field.width else self.scalars
            if name in taken:
                raise ValueError(f"cannot declare {name!r}: the names {', '.join(taken)} are taken")
            taken[name] = Properties(field.role, field.initial)
            if field.count >= 0:
                self.spreads[name] = [self.names[field.count], self.names[field.total]]
        latest_schemas[cls] = self
        return self
