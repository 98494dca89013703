"""Progress reporting and timing for the stages of a training run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[float], None]  # receives the completed fraction, from 0 to 1

# Each stage's interval of the overall progress, by its typical share of the run time.
_STAGE_INTERVALS = {
    "tokenizing": (0.0, 0.1),
    "encoding": (0.1, 0.35),
    "counting": (0.35, 0.4),
    "graphs": (0.4, 0.45),
    "topics": (0.45, 0.75),
    "ranking": (0.75, 0.8),
    "topic2vec": (0.8, 0.95),
    "scoring": (0.95, 1.0),
}


def ignore_progress(_fraction: float) -> None:
    pass


def scale_progress(progress: ProgressCallback, task_index: int, task_count: int) -> ProgressCallback:
    """Return the callback for one of `task_count` equal, sequential tasks."""
    return lambda fraction: progress((task_index + fraction) / task_count)


class StageTracker:
    def __init__(self, report: Callable[[str, float], None]) -> None:
        self._report = report
        self.timings: dict[str, float] = {}

    @contextmanager
    def track(self, stage: str) -> Iterator[ProgressCallback]:
        low, high = _STAGE_INTERVALS[stage]
        self._report(stage, low)
        start = time.perf_counter()
        yield lambda fraction: self._report(stage, low + (high - low) * float(fraction))
        self.timings[stage] = round(time.perf_counter() - start, 3)
