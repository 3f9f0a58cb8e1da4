"""The `cbandit` command."""

import sys
from importlib.util import find_spec

EXTRA = ("typer", "rich", "duckdb", "matplotlib")


def main() -> None:
    if missing := [package for package in EXTRA if find_spec(package) is None]:
        sys.exit(
            f"error: the cbandit command needs {', '.join(missing)}. "
            'Install the cli extra: pip install "cbandit[cli]"'
        )
    from cbandit.cli.app import app

    app(prog_name="cbandit")
