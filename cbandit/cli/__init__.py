"""The `cbandit` command."""

import sys

from cbandit.cli.extras import require


def main() -> None:
    try:
        require("the cbandit command", "typer", "rich")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}")
    from cbandit.cli.app import app

    app(prog_name="cbandit")
