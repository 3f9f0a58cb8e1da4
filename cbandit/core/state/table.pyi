from enum import IntEnum
from typing import final

class Role(IntEnum):
    CACHE = 0
    LOCAL = 1
    SUMMED = 2
    SETTING = 3

@final
class Schema:
    @property
    def columns(self) -> dict[str, Role]: ...
    @property
    def scalars(self) -> dict[str, Role]: ...
