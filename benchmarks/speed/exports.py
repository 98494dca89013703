"""The API's time and peak memory for each export of documents, as the corpus grows.

python -m benchmarks.speed.exports [SIZE ...]
"""

import sys
import tempfile
import time

import numpy as np

from benchmarks.support.corpora import Record
from benchmarks.support.service import Service, start_service

EXPORT_NAMES = ("documents.csv", "documents.xlsx", "documents.parquet", "doc-topics.csv")
TOPIC_COUNT, WORDS_PER_TOPIC, DOCUMENT_LENGTH = 20, 50, 40
FAST_OPTIONS = {"topics": TOPIC_COUNT, "context": "static", "steps": 20, "vector_epochs": 1, "phrases": False}


def generate_records(size: int) -> list[Record]:
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice([*"bdkmrtaiu"], (TOPIC_COUNT * WORDS_PER_TOPIC, 7))])
    topics = rng.integers(TOPIC_COUNT, size=(size, 1))
    word_ids = topics * WORDS_PER_TOPIC + rng.integers(WORDS_PER_TOPIC, size=(size, DOCUMENT_LENGTH))
    return [{"text": " ".join(words[row])} for row in word_ids]


def measure_export(service: Service, path: str) -> str:
    start = time.perf_counter()
    with service.track_peak_memory() as peaks:
        size = service.download(path)
    return f"{size / 2**20:.1f} | {time.perf_counter() - start:.2f} | {peaks['API']:.0f}"


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        with start_service(directory) as service:
            models = {size: service.train(generate_records(size), **FAST_OPTIONS).model_id for size in sizes}
        print("| File | Documents | MB | Seconds | Peak MB |\n|---|---|---|---|---|")
        for export_name in EXPORT_NAMES:
            with start_service(directory, "--no-worker") as service:
                service.download(f"/models/{models[sizes[0]]}/exports/{export_name}")  # Warm-up: imports.
                for size, model in models.items():
                    cells = measure_export(service, f"/models/{model}/exports/{export_name}")
                    print(f"| `{export_name}` | {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1_000, 10_000, 100_000])
