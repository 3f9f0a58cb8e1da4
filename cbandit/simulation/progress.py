"""A progress bar for long simulations."""

import sys
from collections.abc import Callable
from time import monotonic

Progress = bool | Callable[[int, int], object] | None

QUIET_SECONDS = 1.0
WIDTH = 30


class Reporter:
    """Passes progress to the user's callback, or shows it on standard error."""

    def __init__(self, progress: Progress, total: int) -> None:
        self.total = total
        self.callback = progress if callable(progress) else None
        self.started = monotonic()
        self.quiet_seconds = 0.0 if progress is True else QUIET_SECONDS
        self.shows_bar = progress is True or (progress is None and _is_interactive())
        self.line_length = 0

    def report(self, done: int) -> None:
        seconds = monotonic() - self.started
        if self.callback is not None:
            self.callback(done, self.total)
        elif self.shows_bar and seconds >= self.quiet_seconds:
            share = done / self.total
            line = f"[{'#' * int(WIDTH * share):-<{WIDTH}}] {share:4.0%}"
            if done:
                line += f"  {seconds * (1 - share) / share:,.0f} s left"
            self._write(line)

    def close(self) -> None:
        if self.line_length:
            self._write("")

    def _write(self, line: str) -> None:
        print(f"\r{line:{self.line_length}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self.line_length = len(line)


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
