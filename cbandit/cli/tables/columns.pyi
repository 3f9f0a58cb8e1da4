from collections.abc import Iterable
from pathlib import Path

from cbandit.cli.tables.table import Request, Table

def parse_number(column: str, cell: str, whole: bool = False) -> float: ...
def gather(
    rows: Iterable[list[str]], request: Request, path: Path, header: list[str], header_row: int
) -> Table: ...
