"""`cbandit evaluate`: judge policies on a log of (arm, reward, propensity)."""

import math
import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from typer import Argument, Option

import cbandit
from cbandit.analysis import Evaluation, Interval, Replay
from cbandit.analysis.arguments import checked_level, checked_range
from cbandit.analysis.log import PROPENSITY, SMALLEST_PROPENSITY
from cbandit.cli.output import check_plot_path, print_json, print_table, reported_errors
from cbandit.cli.specs import SPEC_HELP, make_policies
from cbandit.cli.tables import Table, read_table
from cbandit.cli.tables.table import tidy

MISSING = re.compile(r"nan|<?na>?|n/a|null|[-+]?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE)
UNIFORM = "uniform"


def _column(description: str) -> object:
    return Option(metavar="COLUMN", help=description)


def evaluate(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A CSV, gzipped CSV or Parquet file, in time order.")
    ],
    arm: Annotated[str, _column("The arm that was shown.")] = "arm",
    reward: Annotated[str, _column("The reward that followed.")] = "reward",
    propensity: Annotated[
        str, _column("The probability of showing that arm, or one number for every row.")
    ] = "propensity",
    target: Annotated[
        str | None,
        Option(
            metavar="uniform|SHARES|PATH",
            help="Estimate what this would have earned: an even split over the logged arms, a "
            "split such as red=0.2,blue=0.8, or a saved policy as it stands.",
        ),
    ] = None,
    policy: Annotated[
        list[str] | None, Option(metavar="SPEC", help=f"Replay a new policy. {SPEC_HELP}")
    ] = None,
    level: Annotated[float, Option(metavar="NUMBER", help="Of the intervals.")] = 0.95,
    reward_range: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="What a reward can be. Default: the target's, or 0,1."),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, help="For replay. Default: a fresh one, which is printed."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="PATH", help="Write plots to a .png, .svg or .pdf file.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Judge policies on logged traffic.

    \b
    cbandit evaluate log.csv --arm item --reward click --propensity p --target uniform
    cbandit evaluate log.parquet --target trained.bandit --policy thompson --plot replay.png
    """
    with reported_errors():
        if target is None and not policy:
            raise ValueError("say what to judge: --target uniform, --target PATH or --policy SPEC")
        check_plot_path(plot)
        checked_level(level)
        shares = _parse_shares(target)
        saved = None if target is None or target == UNIFORM or shares else _load_target(target)
        given_range = _parse_range(reward_range)
        limits = checked_range(given_range, saved.settings if saved else {})

        table, propensities = _read_log(file, arm, reward, propensity)
        rewards = table.numbers[reward]
        names = table.labels[arm].names
        _refuse_missing_numbers(table, arm)
        if shares:
            shares = _with_numbers(shares, set(names))
        labels = _as_labels(names, saved.arms if saved else [*(shares or ())])
        log = np.array(labels, object).take(table.labels[arm].codes), rewards, propensities
        logged = sorted(set(labels), key=_natural_order)
        rounds = max(1, round(len(table) * propensities.min()))
        players = make_policies(policy or (), logged, rounds)

        evaluation = None
        if target is not None:
            _require_rewards(table, reward, limits)
            judged = saved or shares or dict.fromkeys(logged, 1 / len(logged))
            evaluation = cbandit.evaluate(judged, *log, level=level, reward_range=given_range)
        replays = {}
        for spec, player in players.items():
            # A policy with the default range takes that of --reward-range or of the target.
            if player.settings.get("reward_range") == (0, 1):
                settings = player.settings
                settings["reward_range"] = limits
                player = type(player)(logged, **settings)
            if bounds := player.settings.get("reward_range"):
                _require_rewards(table, reward, Interval(*bounds))
            replays[spec] = cbandit.replay(player, *log, level=level, seed=seed)
            seed = replays[spec].seed

        logged_mean = float(rewards.mean())
        if json:
            print_json(
                {
                    "rows": len(table),
                    "arms": logged,
                    "logged_mean": logged_mean,
                    "evaluation": evaluation.to_dict() if evaluation else None,
                    "replays": {spec: run.to_dict() for spec, run in replays.items()},
                }
            )
        else:
            title = f"Target {target}, {len(logged):,} logged arms"
            _print_tables(title, evaluation, replays, logged_mean, level)
        if plot:
            from cbandit.analysis.plots import draw

            draw(evaluation, replays, logged_mean, plot)


def _read_log(
    file: Path, arm: str, reward: str, propensity: str
) -> tuple[Table, NDArray[np.float64]]:
    """The table and its propensities. `propensity` is their column, or one number for them all."""
    try:
        common = float(propensity)
    except ValueError:
        table = read_table(file, [arm], [reward, propensity])
        column = table.numbers[propensity]
        table.require(propensity, (column >= SMALLEST_PROPENSITY) & (column <= 1), PROPENSITY)
        return table, column
    if not SMALLEST_PROPENSITY <= common <= 1:
        raise ValueError(f"--propensity {propensity}: it must be {PROPENSITY}")
    table = read_table(file, [arm], [reward])
    return table, np.full(len(table), common)


def _parse_shares(target: str | None) -> dict[str | float, float] | None:
    """Read `red=0.2,blue=0.8`. Any other target gives None."""
    if target is None or "=" not in target or os.path.exists(target):
        return None
    parts = [part.rpartition("=") for part in target.split(",")]
    with suppress(ValueError):
        shares: dict[str | float, float] = {tidy(name): float(share) for name, _, share in parts}
        if all(shares) and len(shares) == len(parts):
            return shares
    raise ValueError(
        f"--target {target}: there is no such file, and a split names each arm once, as in "
        "red=0.2,blue=0.8"
    )


def _load_target(target: str) -> cbandit.Policy:
    if not Path(target).exists():
        raise ValueError(
            f"--target {target}: there is no such file. Give {UNIFORM}, or a file written by "
            "policy.save(); --policy replays a new policy"
        )
    try:
        return cbandit.load(target)
    except ValueError as error:
        raise ValueError(f"--target {target}: {error}") from None


def _parse_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"--reward-range {text}: give two numbers, as in 0,500") from None
    return low, high


def _number_or_name(name: str) -> str | float:
    """An integer is read as one, because a float may not hold all of its digits."""
    with suppress(ValueError):
        return int(name)
    with suppress(ValueError):
        if math.isfinite(number := float(name)):
            return number
    return name


def _refuse_missing_numbers(table: Table, column: str) -> None:
    """Among names, NA may be a country. Among numbers, it can only stand for a missing one."""
    names, codes = table.labels[column].names, table.labels[column].codes
    words = [code for code, name in enumerate(names) if isinstance(_number_or_name(name), str)]
    if 0 < len(words) < len(names) and all(MISSING.fullmatch(names[code]) for code in words):
        row = int(np.isin(codes, words).argmax())
        raise ValueError(
            f"{table.where(row)}: {column} is {names[codes[row]]!r}, where the other arms are "
            "numbers; fill it in or delete the row"
        )


def _with_numbers(
    shares: dict[str | float, float], logged: Container[str]
) -> dict[str | float, float]:
    """A share for 20 should find the rows of 20.0, so a name that no row has may be a number."""
    numbered = {
        name if name in logged else _number_or_name(str(name)): share
        for name, share in shares.items()
    }
    if len(numbered) < len(shares):
        raise ValueError("--target names one number twice: a split names each arm once")
    return numbered


def _as_labels(names: Sequence[str], arms: Sequence[str | float]) -> list[str | float]:
    """A file holds only text. Where a name spells one of the target's arms, use that arm."""
    by_text = {tidy(str(arm)): arm for arm in arms}
    if len(by_text) < len(arms):
        raise ValueError("two of the target's arms look alike as text; use cbandit.evaluate")
    by_number: dict[str | float, float] = {arm: arm for arm in arms if not isinstance(arm, str)}
    has_floats = float in map(type, arms)

    def label(name: str) -> str | float:
        if name in by_text or not by_number:
            return by_text.get(name, name)
        number = _number_or_name(name.removesuffix(".0"))  # A dataframe may write arm 3 as 3.0.
        # Among floats, other numbers stay numbers too, so that evaluate() can refuse a near miss.
        return by_number.get(number, number if has_floats else name)

    return [label(name) for name in names]


def _natural_order(label: str | float) -> tuple[float, str]:
    """Sort numbers by size, and then names. A setting such as weights follows this order."""
    text = str(label)
    return len(text) if text.isdigit() else float("inf"), text


def _require_rewards(table: Table, column: str, limits: Interval) -> None:
    rewards = table.numbers[column]
    table.require(
        column,
        (rewards >= limits.low) & (rewards <= limits.high),
        f"between {limits.low:g} and {limits.high:g} (for other rewards, give --reward-range)",
    )


def _print_tables(
    title: str,
    evaluation: Evaluation | None,
    replays: dict[str, Replay],
    logged_mean: float,
    level: float,
) -> None:
    if evaluation:
        notes = [f"Warning: {text}" for text in evaluation.warnings]
        print_table(evaluation.table(), f"{title}: {evaluation.caption()}", notes)
    if evaluation and replays:
        print()
    if replays:
        first = next(iter(replays.values()))
        body = [
            (
                spec,
                f"{run.mean_reward:.6g}" if run.rows_used else "-",
                str(run.interval),
                f"{run.rows_used:,}",
            )
            for spec, run in replays.items()
        ]
        print_table(
            [("policy", "mean reward", f"{100 * level:.10g}% interval", "rows used"), *body],
            f"Replay of {first.rows:,} rows with mean reward {logged_mean:.6g}, seed {first.seed}",
            [f"Warning: {spec}: {text}" for spec, run in replays.items() for text in run.warnings],
        )
