"""Time from upload to finished model, with default options. Each run starts a new service, so caches are empty."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from statistics import median

from benchmarks.speed import scale
from benchmarks.support import peers
from benchmarks.support.corpora import BenchmarkCorpus, extract_texts
from benchmarks.support.service import TrainingRun, start_warm_service
from benchmarks.support.timing import BenchmarkContext, measure_seconds, print_header, print_row


def compare_with_tomotopy(bench: BenchmarkContext) -> None:
    newsgroups = bench.load_corpus("20ng")
    cases = [(corpus, 50) for corpus in (newsgroups, bench.load_corpus("imdb"), newsgroups.sample(500))]
    _compare_with_peer(bench, cases, "tomotopy", _time_tomotopy)


def compare_with_bertopic(bench: BenchmarkContext) -> None:
    cases = [(bench.load_corpus("banking77"), 77), (bench.load_corpus("clinc150"), 150)]
    _compare_with_peer(bench, cases, "BERTopic", peers.time_bertopic)


def compare_with_bertopic_at_scale(bench: BenchmarkContext) -> None:
    """BERTopic takes ten minutes or more for each repeat."""
    cases = [(bench.load_corpus("imdb").split_sentences(100_000), 100)]
    _compare_with_peer(bench, cases, "BERTopic", peers.time_bertopic)


def measure_gpu_training(bench: BenchmarkContext) -> None:
    """Time the two jobs that should benefit most from a GPU."""
    with start_warm_service() as service:
        if service.client.model().info.device != "cuda":
            print("\nThe worker has no GPU, so the part `gpu` is skipped.")
            return
    corpus = bench.load_corpus("20ng")
    print_header("Corpus", "Context", "Seconds")
    print_row("20ng", "full", bench.measure_median(lambda: _run_training(corpus, 50, context="full").seconds))
    scale.measure_cases(["1m"])


def _run_training(corpus: BenchmarkCorpus, topic_count: int, **options: str) -> TrainingRun:
    with start_warm_service() as service:
        return service.train(corpus.train, topics=topic_count, **options)


def _time_tomotopy(texts: list[str], topic_count: int) -> float:
    return measure_seconds(partial(peers.fit_tomotopy_lda, texts, topic_count, seed=0))


def _compare_with_peer(
    bench: BenchmarkContext,
    cases: list[tuple[BenchmarkCorpus, int]],
    peer_name: str,
    time_peer: Callable[[list[str], int], float],
) -> None:
    run_by_corpus = {}
    print_header("Corpus", "Topics", "topicd, s", f"{peer_name}, s", "Speed-up", "Its range")
    for corpus, topic_count in cases:
        # The two alternate, so that a change in the machine's speed affects both.
        pairs = [
            (_run_training(corpus, topic_count), time_peer(extract_texts(corpus.train), topic_count))
            for _ in range(bench.repeat_count)
        ]
        run = run_by_corpus[corpus.name] = sorted((run for run, _ in pairs), key=attrgetter("seconds"))[len(pairs) // 2]
        peer_seconds, ratios = (
            median(seconds for _, seconds in pairs),
            [seconds / run.seconds for run, seconds in pairs],
        )
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print_row(corpus.name, str(topic_count), run.seconds, peer_seconds, peer_seconds / run.seconds, spread)
    _print_stages(run_by_corpus)


def _print_stages(run_by_corpus: dict[str, TrainingRun]) -> None:
    stages = [stage for stage in next(iter(run_by_corpus.values())).timings if stage != "total"]
    print_header("Seconds", *stages, "upload and queue")
    for name, (_, seconds, timings) in run_by_corpus.items():
        print_row(name, *(f"{timings[stage]:.1f}" for stage in stages), f"{seconds - timings['total']:.1f}")
