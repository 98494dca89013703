"""Times topicd and its peers. Run it on an otherwise idle machine.

python -m benchmarks.speed corpora [PART ...]
"""

import argparse
from pathlib import Path

from benchmarks.speed import encoder, inference, interfaces, tagging, training, update, vectors
from benchmarks.support.timing import BenchmarkContext

PARTS = {
    "training": training.compare_with_tomotopy,
    "bertopic": training.compare_with_bertopic,
    "bertopic-large": training.compare_with_bertopic_at_scale,
    "update": update.compare_with_training,
    "vectors": vectors.compare_with_gensim,
    "encoder": encoder.compare_with_sentence_transformers,
    "inference": inference.measure_inference,
    "tagging": tagging.measure_tagging,
    "interfaces": interfaces.measure_interfaces,
    "jobs": interfaces.measure_jobs,
    "gpu": training.measure_gpu_training,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="directory with 20ng, imdb, banking77 and nips, as NAME.jsonl.xz")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sample", type=int, help="use at most this many documents of each split, for a quick check")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](BenchmarkContext(arguments.corpora, arguments.repeats, arguments.sample))
