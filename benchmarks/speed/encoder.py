"""The sentence encoder's throughput, in process, beside sentence-transformers' `encode`."""

import statistics
from collections.abc import Callable
from functools import partial

from benchmarks.support import peers
from benchmarks.support.corpora import extract_texts
from benchmarks.support.timing import BenchmarkContext, measure_seconds, print_header, print_row
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.options import DEFAULT_ENCODER, MULTILINGUAL_ENCODER

SHORT_TEXT_COUNT, SINGLE_TEXT_COUNT, PASSAGE_COUNT, PASSAGE_CHARACTERS = 10_000, 200, 200, 1500


def _encode_batches(encode: Callable[[list[str]], object], batches: list[list[str]]) -> None:
    for batch in batches:
        encode(batch)


def compare_with_sentence_transformers(bench: BenchmarkContext) -> None:
    queries, reviews = (extract_texts(bench.load_corpus(name).train) for name in ("banking77", "imdb"))
    passages = [text[:PASSAGE_CHARACTERS] for text in reviews if len(text) >= PASSAGE_CHARACTERS]
    workloads = {
        "Short texts": [queries[:SHORT_TEXT_COUNT]],
        "One text per call": [[text] for text in queries[:SINGLE_TEXT_COUNT]],
        "Passages that fill the window": [passages[:PASSAGE_COUNT]],
    }
    print_header("Encoder", "Texts per second", "sentence-transformers", "float32", "Ratio", "Default", "Ratio")
    for name in (DEFAULT_ENCODER, MULTILINGUAL_ENCODER):
        identities = [EncoderIdentity(name=name, precision="float32"), EncoderIdentity(name=name)]
        encoders = [peers.load_encoder(name), *map(EncoderRegistry().load, identities)]
        for encoder in encoders:
            encoder.encode(queries[:10])  # Warm-up.
        for workload, batches in workloads.items():
            # Interleaved, so that a change in the machine's load affects every encoder.
            runs = [partial(_encode_batches, encoder.encode, batches) for encoder in encoders]
            seconds = [[*map(measure_seconds, runs)] for _ in range(bench.repeat_count)]
            text_count = sum(map(len, batches))
            peer, exact, default = (text_count / statistics.median(column) for column in zip(*seconds, strict=True))
            print_row(name.rpartition("/")[2], workload, peer, exact, exact / peer, default, default / peer)
