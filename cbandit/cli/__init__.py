"""The `cbandit` command."""

import sys
from importlib.util import find_spec


def require(purpose: str, *packages: str) -> None:
    """Asked as each is needed: some platforms have no wheel of DuckDB or Matplotlib."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise ModuleNotFoundError(
            f"{purpose} needs {' and '.join(missing)}. "
            'Install the cli extra: pip install "cbandit[cli]"'
        )


def main() -> None:
    try:
        require("the cbandit command", "typer", "rich")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}")
    from cbandit.cli.app import app

    app(prog_name="cbandit")
