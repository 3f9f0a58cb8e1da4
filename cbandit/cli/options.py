"""The options that several commands take."""

from typer import Option

FILE_HELP = "A CSV, Parquet, JSON Lines or Excel file"


def column(description: str, *names: str) -> object:
    return Option(*names, metavar="COLUMN", help=description)


def refuse(reason: str, **options: object) -> None:
    """Refuse the first of these options that was given."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"--{name.replace('_', '-')} {reason}")


PLOT = Option(metavar="PATH", help="Write plots to a .png, .svg or .pdf file.")
WIDE = Option("--wide", help="The file has a column of rewards for each arm.")
ENCODING = Option(metavar="NAME", help="Of a text file, such as cp1252. Default: utf-8.")
DECIMAL = Option(help="The decimal mark, if the file leaves it in doubt.")
EMPTY = Option(help="What an empty reward means: 0, or a row to leave out.")
SHEET = Option(metavar="NAME", help="Of a workbook. Default: the one with the columns.")
MATCH_CASE = Option("--match-case", help="Keep apart names that differ only in case or form.")
