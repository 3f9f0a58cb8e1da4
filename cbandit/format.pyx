"""The one binary encoding, of files and stores: a plain record to bytes and back.

docs/format.md specifies it.
"""

cimport cython

import struct
from functools import cache
from math import prod
from zlib import crc32

import numpy as np

MAGIC = b"\x89CBANDIT"
VERSION = 2
PREFIX = struct.Struct("<8sIQQ")  # The magic, the version, and the sizes of the JSON and arrays.
CHECKSUM = struct.Struct("<I")
cdef object ndarray = np.ndarray
cdef dict ARRAY_TYPES = {
    name: np.dtype(name)
    for name in ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
}
cdef dict TYPE_NAMES = {
    kind.newbyteorder(order): name for name, kind in ARRAY_TYPES.items() for order in "<>"
}

cdef enum:
    MAX_DIMENSIONS = 64
    MAX_DEPTH = 1000


class FormatError(ValueError):
    """Saved data that is damaged, is not a policy, or comes from a newer cbandit."""


cdef inline bint is_scalar(value) noexcept:
    kind = type(value)
    return kind is float or kind is str or kind is int or kind is bool or value is None


cdef inline int deeper(int depth) except -1:
    if depth == MAX_DEPTH:
        raise RecursionError(f"values are nested over {MAX_DEPTH:,} deep")
    return depth + 1


@cython.final
@cython.internal
cdef class Flattener:
    """Makes JSON data of values. What JSON lacks becomes a tagged object; array data goes aside."""

    cdef list arrays
    cdef Py_ssize_t size

    cdef object flatten(self, value, int depth):
        if is_scalar(value):
            return value
        kind, depth = type(value), deeper(depth)
        if kind is list:
            return [self.flatten(item, depth) for item in <list>value]
        if kind is tuple:
            return {"$tuple": [self.flatten(item, depth) for item in <tuple>value]}
        if kind is dict:
            for key in <dict>value:
                if type(key) is not str or (<str>key).startswith("$"):
                    return {"$dict": self.flatten([*map(list, value.items())], depth)}
            return {key: self.flatten(item, depth) for key, item in (<dict>value).items()}
        if kind is ndarray and (name := TYPE_NAMES.get(value.dtype)):
            data = memoryview(value.astype(ARRAY_TYPES[name], copy=False).ravel()).cast("B")
            self.arrays.append(data)
            self.size += len(data)
            return {"$array": [name, list(value.shape), self.size - len(data)]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return float(value) if isinstance(value, np.floating) else value.item()
        raise TypeError(
            f"cannot save a {kind.__name__}: a policy's attributes must be numbers, strings, None, "
            "numeric arrays, or lists, tuples and dicts of those"
        )


@cache
def _json():
    """It is imported on first use, which keeps `import cbandit` quick."""
    import json

    return json.JSONEncoder(separators=(",", ":"), check_circular=False).encode, json.loads


def encode_parts(dict record):
    """The saved bytes, in parts that share the memory of the record's arrays."""
    cdef Flattener flat = Flattener.__new__(Flattener)
    flat.arrays = []
    text = _json()[0]({key: flat.flatten(x, 0) for key, x in record.items()}).encode("ascii")
    padding = b" " * (-(PREFIX.size + len(text)) % 8)  # Aligned columns can be read in place.
    prefix = PREFIX.pack(MAGIC, VERSION, len(text) + len(padding), flat.size)
    parts, checksum = [prefix, text, padding, *flat.arrays], 0
    for part in parts:
        checksum = crc32(part, checksum)
    return [*parts, CHECKSUM.pack(checksum)]


def encode(dict record):
    """The saved bytes. Raises TypeError for a value that the format cannot hold."""
    return b"".join(encode_parts(record))


def version_of(data):
    """The format version of data that `decode` has accepted."""
    return PREFIX.unpack_from(data)[1]


cdef tuple sections(data):
    """The JSON and the array data, once the envelope has proved sound."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise FormatError("this is not a saved cbandit policy")
    if len(data) < PREFIX.size:
        raise FormatError(f"the saved policy is truncated: it has only {len(data)} bytes")
    _, version, text_size, arrays_size = PREFIX.unpack_from(data)
    if version > VERSION:
        raise FormatError(
            f"the saved policy has format version {version}, and this cbandit reads up to "
            f"{VERSION}: upgrade cbandit"
        )
    end = PREFIX.size + text_size + arrays_size
    if len(data) != end + CHECKSUM.size:
        raise FormatError(
            f"the saved policy is truncated or was edited: it has {len(data):,} bytes "
            f"instead of {end + CHECKSUM.size:,}"
        )
    if crc32(data[:end]) != CHECKSUM.unpack_from(data, end)[0]:
        raise FormatError("the saved policy is damaged or was edited: its checksum does not match")
    return data[PREFIX.size : end - arrays_size], data[end - arrays_size : end]


@cython.final
@cython.internal
cdef class Restorer:
    """Undoes `Flattener`, in place. Its arrays are views of the data while `borrows` is set."""

    cdef object arrays
    cdef Py_ssize_t unclaimed
    cdef bint borrows

    cdef object restore(self, value, int depth):
        if type(value) is list:
            return [self.restore(item, deeper(depth)) for item in <list>value]
        if type(value) is not dict:
            return value
        cdef dict tagged = value
        if "$array" in tagged:
            name, shape, offset = tagged["$array"]
            return self.array(name, shape, offset)
        for key, item in tagged.items():
            if not is_scalar(item):
                tagged[key] = self.restore(item, deeper(depth))
        if "$tuple" in tagged:
            return tuple(checked_list(tagged["$tuple"]))
        if "$dict" in tagged:
            return dict([checked_list(item) for item in checked_list(tagged["$dict"])])
        return tagged

    cdef object array(self, name, shape, offset):
        if name not in ARRAY_TYPES:
            raise ValueError(f"unknown array type {name!r}")
        if len(shape) > MAX_DIMENSIONS or not all([type(n) is int and n >= 0 for n in shape]):
            raise ValueError("an array's shape is not a few whole numbers")
        stored = np.frombuffer(self.arrays, ARRAY_TYPES[name], prod(shape), offset)
        # Otherwise a small file could ask for any number of copies of the same bytes.
        self.unclaimed -= <Py_ssize_t>stored.nbytes
        if self.unclaimed < 0:
            raise ValueError("its arrays are larger than their data")
        if not self.borrows:
            stored = stored.astype(stored.dtype.type)  # That is in this machine's byte order.
        return stored if len(shape) == 1 else stored.reshape(shape)


cdef list checked_list(value):
    """Refuse an array: an empty one can claim 10^18 rows, and iterating over them would hang."""
    if type(value) is not list:
        raise ValueError(f"a tag holds a {type(value).__name__} instead of a list")
    return value


def decode(data, borrowed=()):
    """The record that `encode` made `data` of. Raises FormatError if there is none.

    Arrays under the keys in `borrowed` are views of `data`, and not copies.

    >>> decode(encode({"range": (0, 1)}))
    {'range': (0, 1)}
    """
    cdef Restorer restorer = Restorer.__new__(Restorer)
    text, restorer.arrays = sections(memoryview(data).cast("B"))
    restorer.unclaimed = len(restorer.arrays)
    try:
        record = _json()[1](str(text, "utf-8"))
        if type(record) is not dict:
            raise ValueError("it holds no record")
        for key, value in record.items():
            restorer.borrows = key in borrowed
            record[key] = restorer.restore(value, 0)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the saved policy is malformed: {error}") from error
    return record
