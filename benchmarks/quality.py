"""Prints the quality tables that compare topicd with its peers and the papers. It takes hours, and is resumable."""

import argparse
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from benchmarks.support.corpora import BenchmarkCorpus, create_synthetic_corpus, load_corpus
from benchmarks.support.peers import PEERS
from benchmarks.support.runs import RunResult, TopicdRunner, run_peer
from benchmarks.support.scores import compute_stability

SEEDS = range(3)
ABLATION_SEEDS = range(5)
PAPER_VOCABULARY_SIZES = {"20ng": 2000, "imdb": 5000, "nips": 10_000}
# Topic2Vec does not affect θ or the top words, so tables that do not score it minimize its training.
MINIMAL_TOPIC2VEC_OPTIONS = {"vector_epochs": 1, "vector_size": 8}

Rows = Iterator[Sequence[object]]


class Tables:
    """Each public method yields one table's header, then its rows. Method names are the values of `--tables`."""

    def __init__(self, directory: Path, runner: TopicdRunner, peers: Sequence[str]) -> None:
        self._runner, self._peers, self._directory = runner, peers, directory
        self._corpus = cache(lambda name: load_corpus(directory / f"{name}.jsonl.xz"))
        self._paper_corpus = cache(self._load_paper_corpus)

    def peers(self) -> Rows:
        yield "Corpus", "Model", "Quality", "Support", "NMI", "Accuracy", "Stability"
        for corpus, topic_count in (
            (self._corpus("20ng"), 50),
            (self._corpus("banking77"), 77),
            (self._corpus("20ng").sample(1500), 20),
            (self._corpus("imdb").sample(5000), 50),
            (self._corpus("nips"), 50),
        ):
            models = {"**topicd**": self._run_default_preset(corpus, topic_count)}
            models |= {peer: [run_peer(peer, corpus, topic_count, seed) for seed in SEEDS] for peer in self._peers}
            for name, results in models.items():
                scores = _compute_means(results, "quality", "support", "nmi", "accuracy")
                stability = compute_stability([result["words"] for result in results])
                yield f"{corpus.name}, {topic_count} topics", name, *scores, stability

    def paper(self) -> Rows:
        yield "Corpus", "Topics", "NPMI", "Diversity", "NPMI by β", "Diversity by β", "Support", "Accuracy", "Seconds"
        for topic_count in (50, 200):
            for name in PAPER_VOCABULARY_SIZES:
                results = self._run_paper_preset(name, SEEDS, topics=topic_count, accuracy=topic_count == 50)
                scores = "npmi_train", "diversity", "beta_npmi_train", "beta_diversity", "support", "accuracy"
                yield name, topic_count, *_compute_means(results, *scores), round(*_compute_means(results, "seconds"))

    def ablations(self) -> Rows:
        yield "Preset", "Contrast", "NPMI", "NPMI by β", "NMI", "Cosine with the negative sample"
        for preset in ("paper", "default"):
            for contrast in ("none", "positive", "negative", "full"):
                results = self._run_paper_preset("20ng", ABLATION_SEEDS, preset=preset, contrast=contrast)
                scores = _format_mean_and_stdev(results, "npmi_train", "beta_npmi_train", "nmi")
                yield preset, contrast, *scores, *_compute_means(results, "negative_cosine")

    def sweeps(self) -> Rows:
        yield "α", "GCN layers", "NPMI", "NPMI by β"
        default_weight, default_layer_count = math.exp(0.5), 2
        for weight in (0.5, 1, default_weight, 2, 3, 5):
            overrides = {} if weight == default_weight else {"negative_weight": weight}
            yield f"{weight:.3g}", default_layer_count, *self._score_sweep_point(**overrides)
        for layer_count in (1, 3):
            yield f"{default_weight:.3g}", layer_count, *self._score_sweep_point(gcn_layers=layer_count)

    def topic2vec(self) -> Rows:
        yield (
            "Method",
            "Vectors",
            "Documents, nearest",
            "Documents, probable",
            "Diversity, nearest",
            "Diversity, probable",
            "Recovered",
        )
        corpus = self._corpus("20ng").sample(5000)
        for method in ("gctm", "lda"):
            for vectors in ("skipgram", "cbow"):
                options = {"topics": 50, "method": method, "vectors": vectors}
                results = [self._runner.run(corpus, seed=seed, **options) for seed in SEEDS]
                frequencies = _compute_means(results, "nearest_documents", "probable_documents")
                scores = _compute_means(results, "nearest_diversity", "probable_diversity", "recovered_fraction")
                yield method, vectors, *map(round, frequencies), *scores

    def auto(self) -> Rows:
        yield "Corpus", "Topics selected", "NMI", "NMI at the fixed count"
        for topic_count in (5, 20, 60):
            results = [self._run_topicd(create_synthetic_corpus(topic_count, seed), seed) for seed in SEEDS]
            yield f"{topic_count} synthetic topics", _format_topic_counts(results), None, None
        for name, topic_count in (("20ng", 50), ("banking77", 77)):
            results = [self._run_topicd(self._corpus(name), seed) for seed in SEEDS]
            baselines = self._run_default_preset(self._corpus(name), topic_count)
            yield (
                name,
                _format_topic_counts(results),
                *_compute_means(results, "nmi"),
                *_compute_means(baselines, "nmi"),
            )

    def _run_topicd(self, corpus: BenchmarkCorpus, seed: int, **options: Any) -> RunResult:
        return self._runner.run(corpus, seed=seed, **MINIMAL_TOPIC2VEC_OPTIONS, **options)

    def _run_default_preset(self, corpus: BenchmarkCorpus, topic_count: int) -> list[RunResult]:
        return [self._run_topicd(corpus, seed, accuracy=True, topics=topic_count) for seed in SEEDS]

    def _score_sweep_point(self, **overrides: Any) -> list[str]:
        results = self._run_paper_preset("20ng", SEEDS, **overrides)
        return _format_mean_and_stdev(results, "npmi_train", "beta_npmi_train")

    def _run_paper_preset(self, name: str, seeds: Iterable[int], **overrides: Any) -> list[RunResult]:
        options = {"preset": "paper", "contrast": "full", "topics": 50, "context": "static"}
        options |= {"min_df": 1, "max_df": 1.0, "max_vocabulary": PAPER_VOCABULARY_SIZES[name]} | overrides
        return [self._run_topicd(self._paper_corpus(name), seed, **options) for seed in seeds]

    def _load_paper_corpus(self, name: str) -> BenchmarkCorpus:
        stop_words = set((self._directory / "snowball_stop_words.txt").read_text().split())
        return self._corpus(name).tokenize_like_paper(PAPER_VOCABULARY_SIZES[name], stop_words)


def _compute_means(results: list[RunResult], *scores: str) -> list[Any]:
    return [mean(result[score] for result in results) if score in results[0] else None for score in scores]


def _format_mean_and_stdev(results: list[RunResult], *scores: str) -> list[str]:
    columns = ([result[score] for result in results] for score in scores)
    return [f"{_format_cell(mean(values))} ± {_format_cell(stdev(values))}" for values in columns]


def _format_topic_counts(results: list[RunResult]) -> str:
    return ", ".join(str(result["topics"]) for result in results)


def _format_cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}".removeprefix("0") if isinstance(value, float) else str(value)


def _print_table(table: Callable[[], Rows]) -> None:
    print(f"\n## {table.__name__}\n")
    for index, row in enumerate(table()):
        print(f"| {' | '.join(map(_format_cell, row))} |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def main() -> None:
    names = [name for name in vars(Tables) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", type=Path, help="contains <corpus>.jsonl.xz for each corpus, and snowball_stop_words.txt"
    )
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    arguments = parser.parse_args()
    with TopicdRunner() as runner:
        tables = Tables(arguments.directory, runner, arguments.peers)
        for name in arguments.tables:
            _print_table(getattr(tables, name))


if __name__ == "__main__":
    main()
