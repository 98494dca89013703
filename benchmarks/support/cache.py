"""A disk cache of finished runs, so that a long benchmark can be interrupted and resumed."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.support.corpora import compute_digest

CACHE_DIRECTORY = Path(os.environ.get("TOPICD_BENCHMARK_CACHE", ".benchmark_cache"))


def get_or_compute(key: object, compute: Callable[[], Any]) -> Any:
    path = get_cache_path(key, ".json")
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def get_cache_path(key: object, suffix: str) -> Path:
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return CACHE_DIRECTORY / f"{compute_digest(key)}{suffix}"
