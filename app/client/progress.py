"""Progress display, and escaping of text for a terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[str, float], None]
"""Receives the stage name and the completed fraction, from 0 to 1."""

_LINE_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")
# C0 and C1 controls, bidirectional overrides and lone surrogates.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Return `text` as one line, with each control character escaped, as in `\\x1b`."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], _LINE_BREAKS.sub(" ", text))


@contextmanager
def track_progress(enabled: bool) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on stderr, or logs a line per stage if stderr is not a terminal."""
    previous_stage: str | None = None

    def log_stage(stage: str, fraction: float) -> None:
        nonlocal previous_stage
        if enabled and stage != previous_stage:
            previous_stage = stage
            print(f"{fraction:4.0%} {escape_control_characters(stage)}", file=sys.stderr, flush=True)

    if not enabled or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield log_stage
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    # Notebooks handle terminal redraws, whereas Rich's Jupyter mode would need ipywidgets.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, fraction: bar.update(task, completed=fraction, description=escape_control_characters(stage))
