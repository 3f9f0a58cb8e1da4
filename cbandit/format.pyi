from collections.abc import Container
from struct import Struct
from typing import Any

MAGIC: bytes
VERSION: int
PREFIX: Struct
CHECKSUM: Struct

class FormatError(ValueError): ...

def encode_parts(record: dict[str, Any]) -> list[bytes | memoryview]: ...
def encode(record: dict[str, Any]) -> bytes: ...
def version_of(data: bytes | bytearray | memoryview) -> int: ...
def decode(
    data: bytes | bytearray | memoryview, borrowed: Container[str] = ()
) -> dict[str, Any]: ...
