from enum import IntEnum
from typing import NamedTuple, final

class Role(IntEnum):
    CACHE = 1
    DERIVED = 2
    TUNING = 4
    LOCAL = 8
    SUMMED = 16
    SETTING = 32
    LOWEST = 64
    HIGHEST = 128
    NON_NEGATIVE = 256

class Properties(NamedTuple):
    role: int
    default: float

@final
class Schema:
    @property
    def columns(self) -> dict[str, Properties]: ...
    @property
    def scalars(self) -> dict[str, Properties]: ...
    @property
    def spreads(self) -> dict[str, list[str]]: ...
