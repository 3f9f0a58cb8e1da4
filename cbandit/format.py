"""The saved format: a plain record to bytes and back. docs/format.md specifies it."""

from __future__ import annotations

import os
import struct
import zlib
from typing import Any

import numpy as np

MAGIC = b"\x89CBANDIT"
VERSION = 1
_PREFIX = struct.Struct("<8sIQQ")  # magic, version, length of the JSON, length of the arrays
_CHECKSUM = struct.Struct("<I")
_ARRAY_TYPES = {"|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8"}
_SCALARS = {type(None), bool, int, float, str}


class FormatError(ValueError):
    """Saved data that is damaged, is not a policy, or comes from a newer cbandit."""


def _flatten(value: Any, arrays: list[memoryview]) -> Any:
    """`value` as JSON data. What JSON lacks becomes a tagged object; array data goes aside."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        if set(map(type, value)) <= _SCALARS:
            return value
        return [_flatten(item, arrays) for item in value]
    if kind is tuple:
        return {"$tuple": _flatten(list(value), arrays)}
    if kind is dict:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {
                key: item if type(item) in _SCALARS else _flatten(item, arrays)
                for key, item in value.items()
            }
        return {"$dict": _flatten([list(entry) for entry in value.items()], arrays)}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return _flatten(value.item() if value.dtype.kind != "f" else float(value), arrays)
    if kind is np.ndarray and (dtype := value.dtype.newbyteorder("<")).str in _ARRAY_TYPES:
        offset = sum(map(len, arrays))
        arrays.append(value.astype(dtype, copy=False).ravel().data.cast("B"))
        return {"$array": [dtype.str, list(value.shape), offset]}
    raise TypeError(
        f"cannot save a {kind.__name__}: a policy's attributes must be numbers, strings, None, "
        "numeric arrays, or lists, tuples and dicts of those"
    )


def encode(record: dict[str, Any]) -> bytes:
    import json

    arrays: list[memoryview] = []
    text = json.dumps(_flatten(record, arrays), separators=(",", ":")).encode("ascii")
    prefix = _PREFIX.pack(MAGIC, VERSION, len(text), sum(map(len, arrays)))
    parts: list[bytes | memoryview] = [prefix, text, *arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def _sections(data: memoryview) -> tuple[memoryview, memoryview]:
    """The JSON and the array data, once the envelope has proved sound."""
    if not MAGIC.startswith(bytes(data[: len(MAGIC)])):
        raise FormatError("this is not a saved cbandit policy")
    if len(data) < _PREFIX.size:
        raise FormatError(f"the saved policy is truncated: it has only {len(data)} bytes")
    _, version, text_size, arrays_size = _PREFIX.unpack_from(data)
    if version > VERSION:
        raise FormatError(
            f"the saved policy has format version {version}, and this cbandit reads up to "
            f"{VERSION}: upgrade cbandit"
        )
    end = _PREFIX.size + text_size + arrays_size
    if len(data) != end + _CHECKSUM.size:
        raise FormatError(
            f"the saved policy is truncated or was edited: it has {len(data):,} bytes "
            f"instead of {end + _CHECKSUM.size:,}"
        )
    if zlib.crc32(data[:end]) != _CHECKSUM.unpack_from(data, end)[0]:
        raise FormatError("the saved policy is damaged or was edited: its checksum does not match")
    return data[_PREFIX.size : end - arrays_size], data[end - arrays_size : end]


def decode(data: bytes | bytearray | memoryview) -> dict[str, Any]:
    import json
    import math

    text, arrays = _sections(memoryview(data).cast("B"))

    def restore(tagged: dict[str, Any]) -> Any:
        if "$tuple" in tagged:
            return tuple(tagged["$tuple"])
        if "$dict" in tagged:
            return dict(tagged["$dict"])
        if "$array" in tagged:
            dtype, shape, offset = tagged["$array"]
            if dtype not in _ARRAY_TYPES:
                raise ValueError(f"unknown array type {dtype!r}")
            stored = np.frombuffer(arrays, dtype, math.prod(map(int, shape)), offset)
            return stored.astype(stored.dtype.newbyteorder("=")).reshape(shape)
        return tagged

    try:
        record = json.loads(bytes(text), object_hook=restore)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the saved policy is malformed: {error}") from error
    if not isinstance(record, dict):
        raise FormatError("the saved policy is malformed: it holds no record")
    return record


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(os.fspath(path), "rb", buffering=0) as file:
        if file.seekable():  # spare reading a foreign file
            if (start := file.read(len(MAGIC))) != MAGIC:
                return start
            file.seek(0)
        return file.readall()


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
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
            file.write(data)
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
