"""The answer to "would personalising pay?", as `cbandit evaluate --context` prints it."""

from cbandit.analysis import Interval
from cbandit.analysis.personalising import Personalising
from cbandit.cli.features import Contexts, listed
from cbandit.cli.output import print_table

FEATURES_NAMED = 5


def print_answer(answer: Personalising, contexts: Contexts, n_arms: int, rows: int) -> None:
    estimates = answer.estimates() | {"gain": answer.gain}
    body = [
        (name, f"{value:.6g}", str(Interval(low, high)))
        for name, (value, low, high) in estimates.items()
    ]
    print_table(
        [("policy", "mean reward", f"{100 * answer.level:.10g}% interval"), *body],
        f"Personalising among {n_arms:,} arms, scored on {answer.rows_scored:,} of {rows:,} rows",
        [
            *contexts.notes(),
            *(f"Warning: {text}" for text in answer.warnings),
            "",
            _verdict(answer, listed(list(contexts.declaration), FEATURES_NAMED)),
        ],
    )


def _verdict(answer: Personalising, features: str) -> str:
    value, low, high = answer.gain
    rival = f"the best single arm, {answer.best_arm}"
    if not answer.trusted:
        return (
            f"This log cannot tell whether personalising by {features} would pay: its "
            "propensities do not fit its rows."
        )
    if answer.pays:
        return (
            f"Personalising by {features} would pay: it earns {value:.3g} more a round "
            f"({low:.3g} to {high:.3g}) than {rival}."
        )
    if high <= 0:
        return (
            f"This log shows no gain from personalising by {features}: a linear policy learned "
            f"from it does no better than {rival}."
        )
    return (
        f"This log does not show that personalising by {features} would pay: against {rival}, a "
        f"linear policy learned from it gains between {low:.3g} and {high:.3g} a round."
    )
