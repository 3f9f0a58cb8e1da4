"""`cbandit simulate`: compare policies on arms with known means, or on a labelled table."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from typer import Argument, Option

from cbandit.cli.arms import Means, parse_means, read_bare, read_means, read_rates, read_wide
from cbandit.cli.durations import parse_duration
from cbandit.cli.features import CATEGORIES_HELP
from cbandit.cli.labelled import read_labelled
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
from cbandit.cli.output import check_plot_path, print_json, print_table, reported_errors
from cbandit.cli.specs import SPEC_HELP, make_policies
from cbandit.cli.tables import Dialect
from cbandit.environments import Bernoulli, Drifting, Environment, Gaussian
from cbandit.simulation.results import PANELS, check_panels, in_words
from cbandit.simulation.runner import compare

DEFAULT_POLICIES = ["gittins", "thompson", "imed", "kl-ucb", "ucb", "exp3", "epsilon-greedy"]
DEFAULT_UNBOUNDED_POLICIES = ["gaussian-thompson", "epsilon-greedy", "epsilon-first"]
DEFAULT_LABELLED_POLICIES = ["auto-linear", "gittins"]
HORIZON, RUNS, LABELLED_RUNS = 10_000, 200, 20
DRIFT_SETTINGS = ("drift", "timescale", "weekly", "seed")


class Setup(NamedTuple):
    """What to play against, the defaults that suit it, and what the output says of it."""

    environment: Environment
    policies: list[str]
    horizon: int
    runs: int
    document: dict[str, Any]
    notes: Callable[[NDArray[np.float64] | None], list[str]]  # given the arms' values
    context: dict[str, Any] | None = None


def _whole(description: str, least: int) -> object:
    return Option(metavar="N", min=least, help=description)


def _time(description: str) -> object:
    return Option(metavar="TIME", help=description)


def _number(description: str) -> object:
    return Option(metavar="NUMBER", help=description)


def simulate(
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help=f"{FILE_HELP}, or a bare list of means."),
    ] = None,
    means: Annotated[
        str | None,
        Option(metavar="LIST", help="The arms, without a file: 0.9,0.8 or red=0.9,blue=0.8."),
    ] = None,
    arm: Annotated[str | None, column("The arms' names. Rows of one arm are summed.")] = None,
    mean: Annotated[
        str | None, column("Each arm's mean, or each visitor's reward.", "--mean", "--reward")
    ] = None,
    successes: Annotated[str | None, column("With --trials, in place of --mean.")] = None,
    trials: Annotated[str | None, column("What --successes is out of.")] = None,
    wide: Annotated[bool, WIDE] = False,
    label: Annotated[
        str | None, column("Each row is a visitor, and the arm that is its label pays 1.")
    ] = None,
    context: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="With --label, the features. Default: all other columns."),
    ] = None,
    categories: Annotated[str | None, Option(metavar="COLUMNS", help=CATEGORIES_HELP)] = None,
    sd: Annotated[
        float | None, _number("Gaussian rewards with this standard deviation, not 0 or 1.")
    ] = None,
    drift: Annotated[
        float | None,
        _number(
            "Rates wander by this standard deviation in log-odds, such as 0.3. To follow them, "
            "give a policy a half-life: --policy thompson:half_life=1w."
        ),
    ] = None,
    drift_timescale: Annotated[
        str | None, _time("How long a rate takes to wander somewhere new. Default: 4w.")
    ] = None,
    drift_weekly: Annotated[
        float | None, _number("The shared weekly cycle's amplitude in log-odds. Default: 0.2.")
    ] = None,
    drift_seed: Annotated[int | None, _whole("Fixes the rates' path. Default: 0.", 0)] = None,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help=f"{SPEC_HELP} Default: {', '.join(DEFAULT_POLICIES)}; with --label, "
            f"{', '.join(DEFAULT_LABELLED_POLICIES)}.",
        ),
    ] = None,
    horizon: Annotated[
        int | None,
        _whole(f"Rounds in each run. Default: {HORIZON:,}, or fewer if --label has fewer rows.", 1),
    ] = None,
    runs: Annotated[
        int | None,
        _whole(f"Independent runs to average. Default: {RUNS}; with --label, {LABELLED_RUNS}.", 1),
    ] = None,
    delay: Annotated[int, _whole("Rounds by which each reward is late.", 0)] = 0,
    batch_size: Annotated[int, _whole("Rewards that arrive together.", 1)] = 1,
    duration: Annotated[
        str | None, _time("The time that the horizon spans, such as 8w. Units: s, m, h, d, w.")
    ] = None,
    lag: Annotated[
        str | None, _time("The mean time from a recorded 0 to its click, such as 24h.")
    ] = None,
    seed: Annotated[int | None, _whole("Default: a fresh one, which is printed.", 0)] = None,
    threads: Annotated[int | None, _whole("Default: every core.", 1)] = None,
    plot: Annotated[Path | None, PLOT] = None,
    panel: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Plot only this; may be repeated: {', '.join(PANELS)}."),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    encoding: Annotated[str | None, ENCODING] = None,
    decimal: Annotated[Literal["point", "comma"] | None, DECIMAL] = None,
    empty: Annotated[Literal["zero", "skip"] | None, EMPTY] = None,
    sheet: Annotated[str | None, SHEET] = None,
    match_case: Annotated[bool, MATCH_CASE] = False,
) -> None:
    """Compare policies on arms with known means, or on a labelled table.

    \b
    cbandit simulate --means 0.9,0.8 --policy ucb:alpha=1 --policy exp3 --plot regret.png
    cbandit simulate arms.csv --arm headline --successes clicks --trials impressions
    cbandit simulate --means 0.05,0.04 --drift 0.3 --duration 8w --policy thompson:half_life=1w
    cbandit simulate visitors.csv --label bought --context country,age
    """
    with reported_errors():
        check_plot_path(plot)
        panels = [name.replace("-", "_") for name in panel or ()]
        check_panels(panels)
        if panels and not plot:
            raise ValueError("--panel chooses what --plot draws; add --plot regret.png")

        dialect = Dialect(encoding, decimal, sheet, match_case, empty)
        if label is None:
            refuse(
                "goes with --label, as in FILE --label COLUMN",
                context=context,
                categories=categories,
            )
            arms = _arms(file, means, arm, mean, successes, trials, wide, sd is None, dialect)
            if drift is not None and sd is not None:
                raise ValueError(
                    "--drift moves the rates of rewards of 0 or 1, so it cannot have --sd"
                )
            drifting = _drifting(arms, drift, drift_timescale, drift_weekly, drift_seed)
            setup = _known_means(arms, sd, drifting, horizon or HORIZON)
        else:
            refuse(
                "does not go with --label, whose column gives the arms and their rewards",
                means=means, arm=arm, mean=mean, successes=successes, trials=trials, sd=sd,
                drift=drift, drift_timescale=drift_timescale, drift_weekly=drift_weekly,
                drift_seed=drift_seed, wide=wide,
            )  # fmt: skip
            setup = _labelled(file, label, context, categories, horizon, dialect)
        specs, n_arms = policy or setup.policies, len(setup.environment.arms)
        policies = make_policies(specs, n_arms, setup.horizon, setup.context)
        span = None if duration is None else parse_duration("--duration", duration)
        wait = None if lag is None else parse_duration("--lag", lag)
        needs_time = {"--drift": drift is not None, "--lag": wait} | {
            f"--policy {spec}": made.settings.get("half_life") for spec, made in policies.items()
        }
        for option, value in needs_time.items():
            if value and span is None:
                raise ValueError(
                    f"{option} needs the time that the horizon spans, such as --duration 8w"
                )
        comparison = compare(
            policies,
            setup.environment,
            horizon=setup.horizon,
            runs=runs or setup.runs,
            seed=seed,
            threads=threads,
            delay=delay,
            batch_size=batch_size,
            duration=span,
            lag=wait,
        )

        if json:
            print_json(setup.document | {"policies": comparison.to_dict(per_run=False)})
        else:
            notes = setup.notes(comparison[specs[0]].values)
            if setup.horizon < 10 * n_arms:
                notes.append(
                    "Under 10 rounds per arm leaves little to learn from: raise --horizon."
                )
            print_table(comparison.rows(), comparison.caption(), notes)
        if plot:
            comparison.plot(*panels, path=plot)


def _known_means(arms: Means, sd: float | None, drifting: Drifting | None, horizon: int) -> Setup:
    stationary = Bernoulli(arms) if sd is None else Gaussian(arms, sd)
    document: dict[str, Any] = {"means": stationary.means.tolist()}
    notes = []
    if drifting:
        document["drifting"] = {name: getattr(drifting, name) for name in DRIFT_SETTINGS}
        notes.append(
            f"Rates drift around those means by {drifting.drift:g} in log-odds over "
            f"{in_words(drifting.timescale)}, with a weekly cycle of {drifting.weekly:g} "
            f"and drift seed {drifting.seed}."
        )
    return Setup(
        drifting or stationary,
        DEFAULT_POLICIES if sd is None else DEFAULT_UNBOUNDED_POLICIES,
        horizon,
        RUNS,
        document,
        lambda values: [_describe(arms, values), *notes],
    )


def _labelled(
    file: Path | None,
    label: str,
    context: str | None,
    categories: str | None,
    horizon: int | None,
    dialect: Dialect,
) -> Setup:
    if file is None:
        raise ValueError("--label names a column of a file, which has one row per visitor")
    environment, contexts, summary = read_labelled(file, label, context, categories, dialect)
    return Setup(
        environment,
        DEFAULT_LABELLED_POLICIES,
        horizon or min(HORIZON, environment.rounds),
        LABELLED_RUNS,
        {"rows": environment.rounds} | contexts.to_dict(),
        lambda _: [summary, *contexts.notes()],
        contexts.declaration,
    )


def _arms(
    file: Path | None,
    means: str | None,
    arm: str | None,
    mean: str | None,
    successes: str | None,
    trials: str | None,
    wide: bool,
    bounded: bool,
    dialect: Dialect,
) -> Means:
    if file is None:
        if means is None:
            raise ValueError("give the arms: --means 0.9,0.8, or a file with one row per arm")
        if arm or mean or successes or trials:
            raise ValueError("--arm, --mean, --successes and --trials name columns of a file")
        refuse("says how to read a file", wide=wide, **dialect._asdict())
        return parse_means(means, bounded)
    if means is not None:
        raise ValueError(
            f"give either the file {file} or --means (commas between, no spaces), not both; "
            "--mean names a column"
        )
    if wide:
        reason = "does not go with --wide, which takes each column as an arm"
        refuse(reason, arm=arm, mean=mean, successes=successes, trials=trials)
        return read_wide(file, bounded, dialect)
    if not (arm or mean or successes or trials):
        listed = read_bare(file, bounded, dialect)
        if listed is not None:
            return listed
    if mean and not (successes or trials):
        return read_means(file, arm, mean, bounded, dialect)
    if successes and trials and not mean:
        return read_rates(file, arm, successes, trials, dialect)
    raise ValueError(
        f"name the columns of {file}: --mean COLUMN, or --successes COLUMN and --trials COLUMN, "
        "or --label COLUMN for a labelled table; or give --wide if each arm has a column"
    )


def _drifting(
    arms: Means, drift: float | None, timescale: str | None, weekly: float | None, seed: int | None
) -> Drifting | None:
    seconds = None if timescale is None else parse_duration("--drift-timescale", timescale)
    options: dict[str, Any] = {"timescale": seconds, "weekly": weekly, "seed": seed}
    given = {name: value for name, value in options.items() if value is not None}
    if drift is not None:
        return Drifting(arms, drift=drift, **given)
    if given:
        raise ValueError(f"--drift-{next(iter(given))} needs --drift, such as --drift 0.3")
    return None


def _describe(arms: Means, values: NDArray[np.float64] | None) -> str:
    """Name the best arm and the average, so that a user can see that the arms were read right."""
    means = np.fromiter(arms.values(), float) if isinstance(arms, dict) else arms
    if values is not None:
        means = means * values
    best = int(means.argmax())
    name = list(arms)[best] if isinstance(arms, dict) else best
    return (
        f"Best arm: {name}, mean {means[best]:.4g}. An even split earns {means.mean():.4g} a round."
    )
