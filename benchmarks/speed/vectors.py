"""Default Topic2Vec compared with gensim's skip-gram, with the same tokens, size, window, epochs and cores."""

import tempfile

import numpy as np

from benchmarks.support.corpora import extract_texts
from benchmarks.support.peer_environment import call_peer
from benchmarks.support.peers import CORE_COUNT
from benchmarks.support.service import start_warm_service
from benchmarks.support.timing import BenchmarkContext, print_header, print_row
from topicd.models.document import Document
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus


def compare_with_gensim(bench: BenchmarkContext) -> None:
    records = bench.load_corpus("imdb").train
    with start_warm_service() as service:
        runs = [service.train(records, topics=50) for _ in range(bench.repeat_count)]
        options = service.get(f"/models/{runs[0].model_id}")["options"]
        path = service.client.model(runs[0].model_id).export("vectors.txt", service.directory / "vectors.txt")
        topic2vec_scores = call_peer("word_vectors.score_vectors_file", vectors_path=str(path))

    corpus = read_corpus(list(map(Document, extract_texts(records))), TrainingOptions())
    stream, epochs = corpus.distinct_stream, options["vector_epochs"]
    with tempfile.TemporaryDirectory() as directory:
        tokens_path = f"{directory}/tokens.npz"
        np.savez(tokens_path, ids=stream.ids, offsets=stream.offsets)
        gensim_durations, gensim_scores = call_peer(
            "word_vectors.time_skipgram",
            vocabulary=list(corpus.vocabulary.words),
            tokens_path=tokens_path,
            vector_size=options["vector_size"],
            window=options["vector_window"],
            epochs=epochs,
            workers=CORE_COUNT,
            repeats=bench.repeat_count,
        )

    print_header("`imdb`", "Words per second", "WordSim-353", "SimLex-999")
    for name, durations, scores in (
        ("Topic2Vec", [run.timings["topic2vec"] for run in runs], topic2vec_scores),
        ("gensim", gensim_durations, gensim_scores),
    ):
        print_row(name, len(stream.ids) * epochs / np.median(durations), *(f"{score:.3f}" for score in scores))
