"""The subcommands, registered. Each imports what it needs when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from cbandit.cli.evaluate import evaluate
from cbandit.cli.report import report
from cbandit.cli.simulate import simulate

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(no_args_is_help=True)(report)
app.command(no_args_is_help=True)(simulate)
app.command(no_args_is_help=True)(evaluate)


def print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print(f"cbandit {version('cbandit')}")
        except PackageNotFoundError:
            print("cbandit, run from a checkout that is not installed")
        raise typer.Exit


@app.callback()
def cbandit(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find a test's winner, and compare bandit policies in simulation or on logged traffic."""
