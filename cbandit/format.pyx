"""The saved format: a plain record to bytes and back. docs/format.md specifies it."""

cimport cython

import os
import struct
from math import prod
from zlib import crc32

import numpy as np


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except *
    void Py_LeaveRecursiveCall()


MAGIC = b"\x89CBANDIT"
VERSION = 1
cdef object PREFIX = struct.Struct("<8sIQQ")  # magic, version, lengths of the JSON and the arrays
cdef object CHECKSUM = struct.Struct("<I")
cdef dict ARRAY_TYPES = {
    name: np.dtype(name)
    for name in ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
}


class FormatError(ValueError):
    """Saved data that is damaged, is not a policy, or comes from a newer cbandit."""


class Pieces(list):
    """Buffers to be saved as one array of bytes, without being joined first."""


cdef inline bint is_scalar(object value) noexcept:
    cdef type kind = type(value)
    return kind is str or kind is int or kind is float or kind is bool or value is None


@cython.final
@cython.internal
cdef class Flattener:
    """Makes JSON data of values. What JSON lacks becomes a tagged object; array data goes aside."""

    cdef list arrays
    cdef Py_ssize_t size

    def __cinit__(self):
        self.arrays = []

    cdef object flatten(self, object value):
        if is_scalar(value):
            return value
        Py_EnterRecursiveCall(" while saving a policy's attributes")
        try:
            return self.flatten_compound(value)
        finally:
            Py_LeaveRecursiveCall()

    cdef object flatten_compound(self, object value):
        cdef type kind = type(value)
        if kind is list:
            if all(is_scalar(item) for item in <list>value):
                return value
            return [self.flatten(item) for item in value]
        if kind is tuple:
            return {"$tuple": self.flatten(list(value))}
        if kind is dict:
            if all(type(key) is str and not (<str>key).startswith("$") for key in <dict>value):
                return {key: self.flatten(item) for key, item in (<dict>value).items()}
            return {"$dict": self.flatten([list(entry) for entry in value.items()])}
        if kind is Pieces:
            pieces = [memoryview(piece) for piece in value]
            return self.set_aside("|u1", [sum(map(len, pieces))], pieces)
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return self.flatten(value.item() if value.dtype.kind != "f" else float(value))
        if kind is np.ndarray and (name := value.dtype.newbyteorder("<").str) in ARRAY_TYPES:
            data = value.astype(ARRAY_TYPES[name], copy=False).ravel().data.cast("B")
            return self.set_aside(name, list(value.shape), [data])
        raise TypeError(
            f"cannot save a {kind.__name__}: a policy's attributes must be numbers, strings, None, "
            "numeric arrays, or lists, tuples and dicts of those"
        )

    cdef dict set_aside(self, str type_name, list shape, list pieces):
        tagged = {"$array": [type_name, shape, self.size]}
        self.arrays += pieces
        self.size += sum(map(len, pieces))
        return tagged


def encode_parts(dict record):
    """The saved bytes, in parts that share the memory of the record's arrays."""
    import json

    cdef Flattener flat = Flattener()
    plain = {key: flat.flatten(value) for key, value in record.items()}
    text = json.dumps(plain, separators=(",", ":"), check_circular=False).encode("ascii")
    padding = b" " * (-(PREFIX.size + len(text)) & 7)  # columns can then be read in place
    prefix = PREFIX.pack(MAGIC, VERSION, len(text) + len(padding), flat.size)
    parts = [prefix, text, padding, *flat.arrays]
    checksum = 0
    for part in parts:
        checksum = crc32(part, checksum)
    return [*parts, CHECKSUM.pack(checksum)]


def encode(record):
    return b"".join(encode_parts(record))


cdef tuple sections(object data):
    """The JSON and the array data, once the envelope has proved sound."""
    if not MAGIC.startswith(bytes(data[: len(MAGIC)])):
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


cdef object restore(object value, object arrays, bint borrow):
    """Undo `flatten`."""
    if is_scalar(value):
        return value
    Py_EnterRecursiveCall(" while reading a saved policy")
    try:
        return restore_compound(value, arrays, borrow)
    finally:
        Py_LeaveRecursiveCall()


cdef object restore_compound(object value, object arrays, bint borrow):
    if type(value) is list:
        return [restore(item, arrays, borrow) for item in <list>value]
    value = {key: restore(item, arrays, borrow) for key, item in (<dict?>value).items()}
    if "$tuple" in value:
        return tuple(value["$tuple"])
    if "$dict" in value:
        return dict(value["$dict"])
    if "$array" in value:
        name, shape, offset = value["$array"]
        if name not in ARRAY_TYPES:
            raise ValueError(f"unknown array type {name!r}")
        stored = np.frombuffer(arrays, ARRAY_TYPES[name], prod(map(int, shape)), offset)
        if not borrow:
            stored = stored.astype(stored.dtype.newbyteorder("="))
        return stored.reshape(shape)
    return value


def decode(data, borrowed=()):
    """The record. Arrays under the keys in `borrowed` are views of `data`, and not copies."""
    import json

    text, arrays = sections(memoryview(data).cast("B"))
    try:
        record = json.loads(bytes(text))
        if type(record) is not dict:
            raise ValueError("it holds no record")
        return {key: restore(value, arrays, key in borrowed) for key, value in record.items()}
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the saved policy is malformed: {error}") from error


def read_file(path):
    with open(os.fspath(path), "rb") as file:
        if not file.seekable():
            return file.read()
        if (start := file.read(len(MAGIC))) != MAGIC:  # spare reading a foreign file
            return start
        data = np.empty(file.seek(0, os.SEEK_END), np.uint8)  # NumPy asks for huge pages
        file.seek(0)
        return data.data[:file.readinto(data)]


def write_file(path, parts):
    """Replace the file atomically and durably: readers see the old contents or the new."""
    target = os.path.realpath(path)  # replace a link's target, not the link
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save to {os.fspath(path)!r}: its folder does not exist")
    draft = os.path.join(folder, f".cbandit-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode & 0o777)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        if os.path.exists(draft):
            os.unlink(draft)
        raise
    if os.name == "posix":  # the new name is durable only once its folder is
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
