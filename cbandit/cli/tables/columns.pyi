from pathlib import Path
from typing import final

from cbandit.cli.tables.table import NO_ID as NO_ID
from cbandit.cli.tables.table import Request, Table

@final
class Gatherer:
    def __init__(
        self, request: Request, path: Path, header: list[str], header_row: int
    ) -> None: ...
    def add_text(self, data: bytearray, delimiter: int, is_last: bool) -> int: ...
    def add_row(self, texts: list[str], values: list[object]) -> None: ...
    def finish(self) -> Table: ...
