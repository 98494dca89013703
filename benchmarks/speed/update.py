"""An update that adds a quarter more documents, beside a new training on all of them, from upload to finished model."""

import random
import statistics

from benchmarks.support.corpora import Record
from benchmarks.support.service import TrainingRun, start_warm_service
from benchmarks.support.timing import BenchmarkContext, print_header, print_row

BASE_FRACTION = 0.8
TOPIC_COUNTS = {"20ng": 50, "banking77": 77}


def measure_runs(records: list[Record], topic_count: int) -> dict[str, TrainingRun]:
    """Return a new training on `records`, and both kinds of update of a model of their first BASE_FRACTION."""
    base_count = round(BASE_FRACTION * len(records))
    with start_warm_service() as service:
        training = service.train(records, topics=topic_count)
    with start_warm_service() as service:
        base_id = service.train(records[:base_count], topics=topic_count).model_id
        return {
            "new training": training,
            "update, new documents": service.train(records[base_count:], base_model=base_id),
            "update, all documents": service.train(records, base_model=base_id),
        }


def compare_with_training(bench: BenchmarkContext) -> None:
    print_header("Corpus", "Job", "Seconds", "Speed-up", "Stages of the first run, s")
    for name, topic_count in TOPIC_COUNTS.items():
        records = bench.load_corpus(name).train
        records = random.Random(0).sample(records, len(records))  # A file may be sorted by label.
        repeats = [measure_runs(records, topic_count) for _ in range(bench.repeat_count)]
        medians = {job: statistics.median(runs[job].seconds for runs in repeats) for job in repeats[0]}
        for job, seconds in medians.items():
            stages = ", ".join(f"{stage} {value:.1f}" for stage, value in repeats[0][job].timings.items())
            print_row(name, job, seconds, medians["new training"] / seconds, stages)
