"""The one binary encoding, of files and stores: a plain record to bytes and back.

docs/format.md specifies it.
"""

import struct
from collections.abc import Container
from math import prod
from typing import Any
from zlib import crc32

import numpy as np

MAGIC = b"\x89CBANDIT"
VERSION = 2
PREFIX = struct.Struct("<8sIQQ")  # The magic, the version, and the sizes of the JSON and arrays.
CHECKSUM = struct.Struct("<I")
SCALARS = frozenset({str, int, float, bool, type(None)})
ARRAY_TYPES = {
    name: np.dtype(name)
    for name in ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
}
MAX_DIMENSIONS = 64


class FormatError(ValueError):
    """Saved data that is damaged, is not a policy, or comes from a newer cbandit."""


class _Flattener:
    """Makes JSON data of values. What JSON lacks becomes a tagged object; array data goes aside."""

    def __init__(self) -> None:
        self.arrays: list[memoryview] = []
        self.size = 0

    def flatten(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is list:
            # A list may hold a million labels, which must not cost a call each.
            return value if SCALARS.issuperset(map(type, value)) else [*map(self.flatten, value)]
        if kind is tuple:
            return {"$tuple": self.flatten(list(value))}
        if kind is dict:
            for key in value:
                if type(key) is not str or key[:1] == "$":
                    return {"$dict": self.flatten([*map(list, value.items())])}
            return {k: v if type(v) in SCALARS else self.flatten(v) for k, v in value.items()}
        if kind is np.ndarray and (name := value.dtype.newbyteorder("<").str) in ARRAY_TYPES:
            data = value.astype(ARRAY_TYPES[name], copy=False).ravel().data.cast("B")
            self.arrays.append(data)
            self.size += len(data)
            return {"$array": [name, list(value.shape), self.size - len(data)]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return float(value) if isinstance(value, np.floating) else value.item()
        raise TypeError(
            f"cannot save a {kind.__name__}: a policy's attributes must be numbers, strings, None, "
            "numeric arrays, or lists, tuples and dicts of those"
        )


def encode_parts(record: dict[str, Any]) -> list[bytes | memoryview]:
    """The saved bytes, in parts that share the memory of the record's arrays."""
    import json

    flat = _Flattener()
    plain = dict(zip(record, map(flat.flatten, record.values()), strict=True))
    text = json.dumps(plain, separators=(",", ":"), check_circular=False).encode("ascii")
    padding = b" " * (-(PREFIX.size + len(text)) % 8)  # Aligned columns can be read in place.
    prefix = PREFIX.pack(MAGIC, VERSION, len(text) + len(padding), flat.size)
    parts: list[bytes | memoryview] = [prefix, text, padding, *flat.arrays]
    checksum = 0
    for part in parts:
        checksum = crc32(part, checksum)
    return [*parts, CHECKSUM.pack(checksum)]


def encode(record: dict[str, Any]) -> bytes:
    """The saved bytes. Raises TypeError for a value that the format cannot hold."""
    return b"".join(encode_parts(record))


def version_of(data: bytes | bytearray | memoryview) -> int:
    """The format version of data that `decode` has accepted."""
    return int(PREFIX.unpack_from(data)[1])


def _sections(data: memoryview) -> tuple[memoryview, memoryview]:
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


class _Restorer:
    """Undoes `_Flattener`, in place. Its arrays are views of the data while `borrows` is set."""

    def __init__(self, arrays: memoryview) -> None:
        self.arrays = arrays
        self.unclaimed = len(arrays)
        self.borrows = False

    def restore(self, value: Any) -> Any:
        if type(value) is list:
            return value if SCALARS.issuperset(map(type, value)) else [*map(self.restore, value)]
        if type(value) is not dict:
            return value
        if "$array" in value:
            return self.array(*value["$array"])
        for key, item in value.items():
            if type(item) not in SCALARS:
                value[key] = self.restore(item)
        if "$tuple" in value:
            return tuple(_checked_list(value["$tuple"]))
        if "$dict" in value:
            return dict(map(_checked_list, _checked_list(value["$dict"])))
        return value

    def array(self, name: str, shape: list[int], offset: int) -> Any:
        if name not in ARRAY_TYPES:
            raise ValueError(f"unknown array type {name!r}")
        if len(shape) > MAX_DIMENSIONS or not {int}.issuperset(map(type, shape)):
            raise ValueError("an array's shape is not a few whole numbers")
        stored = np.frombuffer(self.arrays, ARRAY_TYPES[name], prod(shape), offset)
        # Otherwise a small file could ask for any number of copies of the same bytes.
        self.unclaimed -= stored.nbytes
        if self.unclaimed < 0:
            raise ValueError("its arrays are larger than their data")
        if not self.borrows:
            stored = stored.astype(stored.dtype.newbyteorder("="))
        return stored.reshape(shape)


def _checked_list(value: Any) -> list[Any]:
    """Refuse an array: an empty one can claim 10^18 rows, and iterating over them would hang."""
    if type(value) is not list:
        raise ValueError(f"a tag holds a {type(value).__name__} instead of a list")
    return value


def decode(data: bytes | bytearray | memoryview, borrowed: Container[str] = ()) -> dict[str, Any]:
    """The record that `encode` made `data` of. Raises FormatError if there is none.

    Arrays under the keys in `borrowed` are views of `data`, and not copies.

    >>> decode(encode({"range": (0, 1)}))
    {'range': (0, 1)}
    """
    import json

    text, arrays = _sections(memoryview(data).cast("B"))
    restorer = _Restorer(arrays)
    try:
        record = json.loads(str(text, "utf-8"))
        if type(record) is not dict:
            raise ValueError("it holds no record")
        for key, value in record.items():
            if type(value) not in SCALARS:
                restorer.borrows = key in borrowed
                record[key] = restorer.restore(value)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the saved policy is malformed: {error}") from error
    return record
