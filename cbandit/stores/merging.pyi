from typing import final

from typing_extensions import disjoint_base

@final
class Removals: ...

@final
class Roster: ...

@final
class Parcel: ...

@disjoint_base
class Merger: ...
