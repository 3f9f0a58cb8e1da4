"""`cbandit report`: which arm wins, and by how much."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from typer import Argument, Option

import cbandit
from cbandit.analysis.arguments import checked_level
from cbandit.analysis.reports.columns import Numbered
from cbandit.analysis.reports.table import SINGLE_PRECISION
from cbandit.cli.features import listed
from cbandit.cli.names import differ_only_in_case, number_or_name, refuse_missing_numbers
from cbandit.cli.options import (
    DECIMAL,
    EMPTY,
    ENCODING,
    FILE_HELP,
    MATCH_CASE,
    PLOT,
    SHEET,
    WIDE,
    column,
    refuse,
)
from cbandit.cli.output import (
    check_plot_path,
    print_json,
    print_notices,
    print_text,
    reported_errors,
)
from cbandit.cli.tables import Dialect, Table, read_table
from cbandit.cli.tables.table import column_key, folded, tidy

EVEN = "even"
# An axis and its margins must lie within the years 1 to 9999.
PLOTTED_DATES = np.datetime64("1000-01-01"), np.datetime64("9000-01-01")


def report(
    file: Annotated[Path, Argument(metavar="FILE", help=f"{FILE_HELP}, of rows or of totals.")],
    arm: Annotated[str | None, column("The arm that was shown. Default: arm.")] = None,
    reward: Annotated[
        str | None, column("The outcome, if each row is one observation. Default: reward.")
    ] = None,
    successes: Annotated[str | None, column("With --trials, if rows are totals.")] = None,
    trials: Annotated[str | None, column("What --successes or --sums is out of.")] = None,
    sums: Annotated[
        str | None, column("With --trials and --squares, totals of money or the like.")
    ] = None,
    squares: Annotated[str | None, column("The sums of the squared rewards.")] = None,
    wide: Annotated[bool, WIDE] = False,
    period: Annotated[
        str | None, column("Each row's day, time or other period. Default: the rows' order.")
    ] = None,
    unit: Annotated[str | None, column("The visitor, whose rows count as one.")] = None,
    per_unit: Annotated[
        Literal["mean", "sum"] | None,
        Option(help="What a visitor's reward is of their rows. Default: mean."),
    ] = None,
    control: Annotated[
        str | None,
        Option(metavar="ARM", help="Lifts are over this. Default: control, or else the first."),
    ] = None,
    level: Annotated[float, Option(metavar="NUMBER", help="Of confidence.")] = 0.95,
    tolerance: Annotated[
        float,
        Option(
            metavar="NUMBER", help="Settle for an arm this near the best, in the rewards' unit."
        ),
    ] = 0.0,
    one_look: Annotated[
        bool, Option("--one-look", help="Narrower intervals, for a size fixed beforehand.")
    ] = False,
    shares: Annotated[
        str | None,
        Option(
            metavar="even|SHARES",
            help="Warn if traffic does not fit this plan, as in old=90,new=10.",
        ),
    ] = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="The rewards are costs.")
    ] = False,
    plot: Annotated[Path | None, PLOT] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the text.")] = False,
    encoding: Annotated[str | None, ENCODING] = None,
    decimal: Annotated[Literal["point", "comma"] | None, DECIMAL] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        Option(help="How to read 03/04/2026, if the file leaves it in doubt."),
    ] = None,
    empty: Annotated[Literal["zero", "skip"] | None, EMPTY] = None,
    sheet: Annotated[str | None, SHEET] = None,
    match_case: Annotated[bool, MATCH_CASE] = False,
) -> None:
    """Say which arm wins, and by how much.

    \b
    cbandit report test.csv --arm variant --reward bought --control plain --plot report.png
    cbandit report daily.csv --arm banner --successes clicks --trials views --period day --json
    cbandit report scores.xlsx --wide
    """
    with reported_errors():
        check_plot_path(plot)
        checked_level(level)
        planned = _parse_shares(shares)
        if unit is None:
            refuse("goes with --unit", per_unit=per_unit)
        if period is None:
            refuse("goes with --period", dates=dates)
        match_case = match_case or differ_only_in_case(planned)
        dialect = Dialect(encoding, decimal, sheet, match_case, empty, dates)
        totals = {"successes": successes, "trials": trials, "sums": sums, "squares": squares}
        if wide:
            reason = "does not go with --wide, which takes each column as an arm"
            refuse(reason, arm=arm, reward=reward, unit=unit, **totals)
            names, data = _read_wide(file, period, dialect)
            if control is None and "control" not in map(folded, names):
                control = names[0]
        elif any(totals.values()):
            refuse("needs a row for each observation, not totals", reward=reward, unit=unit)
            names, data = _read_totals(file, arm or "arm", period, dialect, **totals)
        else:
            names, data = _read_rows(file, arm or "arm", reward or "reward", period, unit, dialect)
        if plot and period and data["period"].dtype.kind == "M":
            for date in data["period"].min(), data["period"].max():
                if not PLOTTED_DATES[0] <= date <= PLOTTED_DATES[1]:
                    raise ValueError(
                        f"{file}: {period} has the date {date}, which --plot cannot draw; if it "
                        "stands for a missing date, correct it or delete the row"
                    )

        split = {_find(name, names): share for name, share in planned.items()}
        if len(split) < len(planned):
            raise ValueError(f"--shares {shares}: name each arm once")
        if control is not None and (control := _find(control, names)) not in names:
            raise ValueError(f"--control {control}: the arms are {listed(names)}")
        result = cbandit.report(
            **data,
            per_unit=per_unit or "mean",
            control=control,
            level=level,
            tolerance=tolerance,
            one_look=one_look,
            shares=dict.fromkeys(names, 1.0) if shares == EVEN else split or None,
            lower_is_better=lower_is_better,
        )
        if json:
            print_json(result.to_dict())
        else:
            print_text(str(result))
        if plot:
            result.plot(plot)


def _read_rows(
    file: Path, arm: str, reward: str, period: str | None, unit: str | None, dialect: Dialect
) -> tuple[list[str], dict[str, Any]]:
    """The arms' names, and the columns as arguments of `cbandit.report`."""
    _refuse_repeats(arm=arm, reward=reward, period=period, unit=unit)
    table = read_table(file, [arm], [reward], period=period, unit=unit, dialect=dialect)
    data = {"rewards": table.numbers[reward], "unit": table.ids[unit] if unit else None}
    names, data = _with_arms(table, arm, period, data)
    if len(names) == len(table):
        raise ValueError(
            f"{file} has one row for each {arm}, which cannot show how much rewards vary; if the "
            "rows are totals, name the columns with --successes and --trials"
        )
    return names, data


def _read_totals(
    file: Path,
    arm: str,
    period: str | None,
    dialect: Dialect,
    successes: str | None,
    trials: str | None,
    sums: str | None,
    squares: str | None,
) -> tuple[list[str], dict[str, Any]]:
    total = successes or sums
    if not (trials and total) or (successes and sums) or bool(sums) != bool(squares):
        raise ValueError(
            "totals need --successes and --trials; or, for rewards other than 0 and 1, --sums, "
            "--squares and --trials"
        )
    _refuse_repeats(arm=arm, period=period, successes=successes, sums=sums, trials=trials)
    table = read_table(
        file,
        [arm],
        [squares] if squares else [],
        totals=(total, trials),
        counted=not sums,
        period=period,
        dialect=dialect,
    )
    data = {"counts": table.numbers[trials], "sums": table.numbers[total]}
    if squares:
        data["squares"] = table.numbers[squares]
        least = data["sums"] ** 2 / data["counts"] * (1 - SINGLE_PRECISION)
        table.require(squares, data["squares"] >= least, f"at least {total} squared over {trials}")
    else:
        wanted = f"no more than {trials} (for other rewards, give --sums and --squares)"
        table.require(total, data["sums"] <= data["counts"], wanted)
    names, data = _with_arms(table, arm, period, data)
    # The first arm in the file is the control, so the library must see the rows' own order.
    return names, data | {"arms": np.array(names, object)[table.labels[arm].codes]}


def _with_arms(
    table: Table, arm: str, period: str | None, data: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    print_notices(table.notices)
    refuse_missing_numbers(table, arm)
    names, codes = table.labels[arm].names, table.labels[arm].codes
    periods = table.periods[period] if period else None
    return names, data | {"arms": Numbered(codes, np.array(names, object)), "period": periods}


def _read_wide(
    file: Path, period: str | None, dialect: Dialect
) -> tuple[list[str], dict[str, Any]]:
    table = read_table(file, wide=True, period=period, dialect=dialect)
    print_notices(table.notices)
    names, rewards = list(table.numbers), np.column_stack(list(table.numbers.values()))
    rows, arms = np.nonzero(~np.isnan(rewards))
    periods = table.periods[period][rows] if period else None
    shown = Numbered(arms.astype(np.int32), np.array(names, object))
    return names, {"arms": shown, "rewards": rewards[rows, arms], "period": periods}


def _refuse_repeats(**columns: str | None) -> None:
    options: dict[str, str] = {}
    for option, name in columns.items():
        if name and (other := options.setdefault(column_key(name), option)) != option:
            raise ValueError(f"--{other} and --{option} both name the column {name!r}")


def _parse_shares(text: str | None) -> dict[str, float]:
    """Read `old=90,new=10`, in any unit."""
    if text is None or text == EVEN:
        return {}
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        shares = {tidy(name): float(share.strip().removesuffix("%")) for name, _, share in parts}
    except ValueError:
        shares = {}
    if len(shares) < len(parts) or not all(shares):
        raise ValueError(f"--shares {text}: give {EVEN}, or each arm once, as in old=90,new=10")
    return shares


def _find(name: str, names: Sequence[str]) -> str:
    """The arm that the user's `name` spells, or that name if it is not just one."""
    for key in tidy, folded, number_or_name:
        if len(found := [arm for arm in names if key(arm) == key(name)]) == 1:
            return found[0]
    return name
