from typing import final

@final
class Ledger: ...
