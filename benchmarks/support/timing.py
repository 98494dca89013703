"""Timing functions and Markdown table output for the speed benchmarks."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.support.corpora import BenchmarkCorpus, load_corpus


@dataclass(frozen=True)
class BenchmarkContext:
    corpus_directory: Path
    repeat_count: int
    sample_size: int | None = None

    def load_corpus(self, name: str) -> BenchmarkCorpus:
        corpus = load_corpus(self.corpus_directory / f"{name}.jsonl.xz")
        return corpus.sample(self.sample_size) if self.sample_size else corpus

    def measure_median(self, measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(self.repeat_count))

    def measure_median_seconds(self, function: Callable[[], object]) -> float:
        return self.measure_median(partial(measure_seconds, function))


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def print_header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def print_row(*cells: str | float) -> None:
    formatted = (cell if isinstance(cell, str) else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells)
    print(f"| {' | '.join(formatted)} |", flush=True)
