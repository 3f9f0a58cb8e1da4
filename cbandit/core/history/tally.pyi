import sys
from typing import final

@final
class Keys: ...

@final
class Tally:
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Entry: ...

@final
class Reader: ...
