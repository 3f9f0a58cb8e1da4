"""`cbandit evaluate`: judge policies on a log of (arm, reward, propensity)."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from typer import Argument, Option

import cbandit
from cbandit.analysis import Evaluation, Interval, Replay
from cbandit.analysis.arguments import checked_level, checked_range
from cbandit.analysis.log import PROPENSITY, SMALLEST_PROPENSITY
from cbandit.analysis.personalising import judge_personalising
from cbandit.cli.features import CATEGORIES_HELP, declared_contexts, infer_contexts, parse_columns
from cbandit.cli.names import (
    as_labels,
    differ_only_in_case,
    natural_order,
    refuse_missing_numbers,
    with_numbers,
)
from cbandit.cli.options import DECIMAL, EMPTY, ENCODING, FILE_HELP, MATCH_CASE, PLOT, SHEET, column
from cbandit.cli.output import (
    check_plot_path,
    print_json,
    print_notices,
    print_table,
    reported_errors,
)
from cbandit.cli.personalising import print_answer
from cbandit.cli.specs import SPEC_HELP, make_policies
from cbandit.cli.tables import Dialect, Table, read_table
from cbandit.cli.tables.table import tidy

UNIFORM = "uniform"
USUAL = "propensity"  # the column of propensities, unless another is named


def evaluate(
    file: Annotated[Path, Argument(metavar="FILE", help=f"{FILE_HELP}, in time order.")],
    arm: Annotated[str, column("The arm that was shown.")] = "arm",
    reward: Annotated[str, column("The reward that followed.")] = "reward",
    propensity: Annotated[
        str | None,
        column(
            "The probability of showing that arm, or one number for every row. Default: the "
            "column named propensity. --policy can do without."
        ),
    ] = None,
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
    context: Annotated[
        str | None,
        Option(
            metavar="COLUMNS",
            help="What was known of each visitor, as in country,age. Says whether personalising "
            "would pay, and gives features to --target and to contextual policies.",
        ),
    ] = None,
    categories: Annotated[str | None, Option(metavar="COLUMNS", help=CATEGORIES_HELP)] = None,
    level: Annotated[float, Option(metavar="NUMBER", help="Of the intervals.")] = 0.95,
    reward_range: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="What a reward can be. Default: the target's, or 0,1."),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, help="For replay. Default: a fresh one, which is printed."),
    ] = None,
    plot: Annotated[Path | None, PLOT] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the tables.")] = False,
    encoding: Annotated[str | None, ENCODING] = None,
    decimal: Annotated[Literal["point", "comma"] | None, DECIMAL] = None,
    empty: Annotated[Literal["zero", "skip"] | None, EMPTY] = None,
    sheet: Annotated[str | None, SHEET] = None,
    match_case: Annotated[bool, MATCH_CASE] = False,
) -> None:
    """Judge policies on logged traffic.

    \b
    cbandit evaluate log.csv --arm item --reward click --propensity p --target uniform
    cbandit evaluate log.parquet --target trained.bandit --policy thompson --plot replay.png
    cbandit evaluate log.csv --context country,age
    """
    with reported_errors():
        if target is None and not policy and context is None:
            raise ValueError(
                "say what to judge: --target uniform, --target PATH, --policy SPEC or "
                "--context COLUMNS"
            )
        check_plot_path(plot)
        checked_level(level)
        shares = _parse_shares(target)
        saved = None if target is None or target == UNIFORM or shares else _load_target(target)
        given_range = _parse_range(reward_range)
        limits = checked_range(given_range, saved.settings if saved else {})

        taken = {"--arm": arm, "--reward": reward, "--propensity": propensity or USUAL}
        columns = parse_columns("--context", context, taken)
        forced = parse_columns("--categories", categories, taken)
        if forced and not columns:
            raise ValueError("--categories says how to read the columns of --context; add that")
        declared = _declared_features(saved, columns)

        kinds = [kind for kind in declared.values() if kind is not float]
        kinds.append(saved.arms if saved else shares or ())
        match_case = match_case or any(map(differ_only_in_case, kinds))
        dialect = Dialect(encoding, decimal, sheet, match_case, empty)
        table, propensities = _read_log(
            file, arm, reward, propensity, [*columns, *declared], dialect
        )
        if propensities is None and (target is not None or columns):
            raise ValueError(
                f"{file} has no column {USUAL!r}, which --target and --context need: name it with "
                "--propensity, or give one number such as 0.5 for an even split of two. To compare "
                "the arms without it, use cbandit report"
            )
        contexts = infer_contexts(table, columns, forced, named=True) if columns else None
        rewards = table.numbers[reward]
        names = table.labels[arm].names
        refuse_missing_numbers(table, arm)
        if shares:
            shares = with_numbers(shares, set(names))
        labels = as_labels(names, saved.arms if saved else [*(shares or ())])
        shown = np.array(labels, object).take(table.labels[arm].codes)
        log: tuple[Any, Any, Any] = shown, rewards, propensities
        logged = sorted(set(labels), key=natural_order)
        share = 1 / len(logged) if propensities is None else propensities.min()
        rounds = max(1, round(len(table) * share))
        players = make_policies(
            policy or (), logged, rounds, contexts.declaration if contexts else None
        )
        features = contexts.columns if contexts else None

        evaluation = None
        if target is not None:
            _require_rewards(table, reward, limits)
            judged = saved or shares or dict.fromkeys(logged, 1 / len(logged))
            own = _target_contexts(saved, table, declared) if declared else features
            evaluation = cbandit.evaluate(
                judged, *log, contexts=own, level=level, reward_range=given_range
            )
        answer = None
        if contexts:
            _require_rewards(table, reward, limits)
            stated = limits if given_range or limits != (0, 1) else None
            answer = judge_personalising(logged, *log, features, level=level, reward_range=stated)
        replays = {}
        for spec, player in players.items():
            # A policy with the default range takes that of --reward-range or of the target.
            if isinstance(player, cbandit.Policy) and player.settings.get("reward_range") == (0, 1):
                settings = player.settings
                settings["reward_range"] = limits
                player = type(player)(logged, **settings)
            if bounds := player.settings.get("reward_range"):
                _require_rewards(table, reward, Interval(*bounds))
            own = features if isinstance(player, cbandit.ContextualPolicy) else None
            replays[spec] = cbandit.replay(player, *log, contexts=own, level=level, seed=seed)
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
                | (contexts.to_dict() if contexts else {})
                | ({"personalising": answer.to_dict()} if answer else {})
            )
        else:
            title = f"Target {target}, {len(logged):,} logged arms"
            _print_tables(title, evaluation, replays, logged_mean, level)
            if contexts and answer:
                if evaluation or replays:
                    print()
                print_answer(answer, contexts, len(logged), len(table))
        if plot:
            from cbandit.analysis.plots import draw

            draw(evaluation, replays, logged_mean, plot, answer)


def _read_log(
    file: Path,
    arm: str,
    reward: str,
    propensity: str | None,
    features: Sequence[str],
    dialect: Dialect,
) -> tuple[Table, NDArray[np.float64] | None]:
    """The table and its propensities. `propensity` is their column, or one number for them all."""
    common = None
    with suppress(ValueError):
        common = float(propensity or "")
    if common is not None and not SMALLEST_PROPENSITY <= common <= 1:
        raise ValueError(f"--propensity {propensity}: it must be {PROPENSITY}")
    numbers = [reward, propensity] if propensity and common is None else [reward]
    optional = [] if propensity else [USUAL]
    table = read_table(file, [arm], numbers, features, optional=optional, dialect=dialect)
    print_notices(table.notices)
    if common is not None:
        return table, np.full(len(table), common)
    name = propensity or USUAL
    if (values := table.numbers.get(name)) is not None:
        table.require(name, (values >= SMALLEST_PROPENSITY) & (values <= 1), PROPENSITY)
    return table, values


def _declared_features(saved: object, columns: Sequence[str]) -> dict[str, Any]:
    """The columns that a saved policy reads, and their kinds. Plain vectors take `columns`."""
    if not isinstance(saved, cbandit.ContextualPolicy):
        return {}
    declaration = saved._features.declaration
    if not isinstance(declaration, int):
        return dict(declaration)
    if len(columns) != declaration:
        raise ValueError(
            f"the target takes {declaration:,} unnamed numbers; give their columns in order, "
            "with --context"
        )
    return dict.fromkeys(columns, float)


def _target_contexts(saved: Any, table: Table, declared: dict[str, Any]) -> Any:
    columns = declared_contexts(table, declared)
    is_plain = isinstance(saved.settings["context"], int)
    return np.column_stack(list(columns.values())) if is_plain else columns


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


def _load_target(target: str) -> cbandit.Policy | cbandit.ContextualPolicy:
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
                run.method,
            )
            for spec, run in replays.items()
        ]
        methods = {run.method: run.assumption for run in replays.values()}
        print_table(
            [
                ("policy", "mean reward", f"{100 * level:.10g}% interval", "rows used", "method"),
                *body,
            ],
            f"Replay of {first.rows:,} rows with mean reward {logged_mean:.6g}, seed {first.seed}",
            [f"Replay by {method} is right if {needs}." for method, needs in methods.items()]
            + [
                f"Warning: {spec}: {text}" for spec, run in replays.items() for text in run.warnings
            ],
        )
