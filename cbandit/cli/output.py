"""What the commands write: tables, JSON and error messages. Users' text is never interpreted."""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from cbandit.cli.extras import require
from cbandit.simulation.results import printable

BAD_INPUT = 2  # the exit status, as for a mistyped option
PLOT_FORMATS = (".png", ".svg", ".pdf")


@contextmanager
def reported_errors() -> Iterator[None]:
    """Turn the errors that bad input raises into one line on stderr, and exit."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader, such as `head`, has closed the pipe. Typer then exits quietly.
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, TypeError, OverflowError, ModuleNotFoundError) as error:
        _fail(error)
    except MemoryError:
        _fail("there is not enough memory for a job of this size")


def _fail(message: object) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def print_notices(notices: Sequence[str]) -> None:
    """Say what the reader skipped, merged or assumed, on stderr so that JSON stays JSON."""
    for notice in notices:
        print(f"note: {printable(notice)}", file=sys.stderr)


def check_plot_path(path: Path | None) -> None:
    """Refuse a `--plot` path that cannot be written before the work is done, not after."""
    if path is None:
        return
    if path.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot {path}: end the name with one of {', '.join(PLOT_FORMATS)}")
    if not path.parent.is_dir():
        raise ValueError(f"--plot {path}: the folder {path.parent} does not exist")
    require("--plot", "matplotlib")


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def _escape_unwritable() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_text(text: str) -> None:
    """Print lines in which users' text has already been made printable."""
    _escape_unwritable()
    print(text)


def print_table(rows: Sequence[Sequence[str]], title: str, notes: Sequence[str] = ()) -> None:
    """Print `rows`, the first being the header, with names on the left and figures to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    _escape_unwritable()
    header, *body = ([printable(cell) for cell in row] for row in rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left")
    for row in body:
        table.add_row(*row)
    # Rich would cut figures short to fit a narrow terminal, so it is told of a wide one.
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    console.print(printable(title), end="\n\n")
    console.print(table)
    if notes:
        console.print("", *map(printable, notes), sep="\n")
