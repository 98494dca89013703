"""The time of each feature through HTTP, the client and the command line, on a small and a large corpus."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.support.corpora import Record, extract_texts
from benchmarks.support.service import Service, start_warm_service
from benchmarks.support.timing import BenchmarkContext, measure_seconds, print_header, print_row

QUERY_DOCUMENT_COUNTS = 500, 12_500
JOB_DOCUMENT_COUNTS = 500, 4000
TOPIC_COUNT = 20
CORRECTIONS = {number: [number % TOPIC_COUNT] for number in range(1, 101)}
"""Topics by document id."""
EXPORT_NAMES = ("documents.csv", "documents.xlsx", "model.zip", "report.html")
CODEBOOK = ["Horror", "Comedy", "War", "Romance", "Animation"]


class FeatureCalls(NamedTuple):
    http: Callable[[], object]
    client: Callable[[], object]
    cli_arguments: list[str]


class _Workload:
    """A corpus file and its model. Each `build_*` method returns calls by feature name."""

    def __init__(self, service: Service, records: list[Record]) -> None:
        self._service, self._records, self._path = service, records, service.directory / "corpus.jsonl"
        rows = (
            {"text": record["text"], "year": 2000 + index % 20, "site": f"site {index % 3}", "class": record["label"]}
            for index, record in enumerate(records)
        )
        self._path.write_text("\n".join(map(json.dumps, rows)))
        self._model = service.client.train(self._path, topics=TOPIC_COUNT)
        self._model_flags = ["--model", self._model.id]

    def build_query_calls(self) -> dict[str, FeatureCalls]:
        service, model, flags = self._service, self._model, self._model_flags
        get, texts = partial(service.get, model=model.id), extract_texts(self._records)
        target, output_path = f"class:{self._records[0]['label']}", str(service.directory / "output")
        return {
            "Infer three texts": FeatureCalls(
                partial(service.infer_theta, model.id, self._records[:3]),
                partial(model.infer, texts[:3]),
                ["infer", *flags, "--", *texts[:3]],
            ),
            "Infer the corpus": FeatureCalls(
                partial(service.infer_theta, model.id, self._records),
                partial(model.infer, texts),
                ["infer", "--file", str(self._path), *flags],
            ),
            "Topics and labels": FeatureCalls(partial(get, "/topics"), model.topics, ["topics", *flags]),
            "Neighbours": FeatureCalls(
                partial(get, "/topics/0/neighbors"), partial(model.neighbors, 0), ["neighbors", "0", *flags]
            ),
            "Summary": FeatureCalls(
                partial(service.get, f"/models/{model.id}/summary"), model.summary, ["summary", *flags]
            ),
            "Documents with a tag": FeatureCalls(
                partial(get, "/topics/0/documents", match="any", limit=10),
                lambda: list(model.documents(0, match="any", limit=10)),
                ["documents", "--topic", "0", "--match", "any", *flags],
            ),
            "Search": FeatureCalls(
                partial(get, "/documents/search", q="a good story", limit=10),
                partial(model.search, "a good story", 10),
                ["search", "a good story", *flags],
            ),
            "Trends": FeatureCalls(
                partial(get, "/topics/trends", by="year", match="any"),
                partial(model.trends, "year", match="any"),
                ["trends", "--by", "year", "--match", "any", *flags],
            ),
            "Drivers": FeatureCalls(
                partial(get, "/topics/drivers", target=target),
                partial(model.drivers, target),
                ["drivers", "--target", target, *flags],
            ),
            "Map of the documents": FeatureCalls(
                partial(get, "/document-map", ids=True), model.document_map, ["map", *flags]
            ),
            "Review queue": FeatureCalls(
                partial(get, "/documents", sort="uncertainty", limit=10),
                lambda: list(model.documents(sort="uncertainty", limit=10)),
                ["documents", "--sort", "uncertainty", *flags],
            ),
        } | {
            f"`{name}`": FeatureCalls(
                partial(service.download, f"/models/{model.id}/exports/{name}"),
                partial(model.export, name, output_path),
                ["export", name, "-o", output_path, *flags],
            )
            for name in EXPORT_NAMES
        }

    def build_edit_calls(self) -> dict[str, FeatureCalls]:
        model, flags = self._model, self._model_flags
        send = partial(self._service.send, params={"model": model.id})
        corrections = [{"id": number, "topics": topics} for number, topics in CORRECTIONS.items()]
        table_path = self._service.directory / "corrections.csv"
        table_path.write_text("id,topic\n" + "".join(f"{item['id']},{item['topics'][0]}\n" for item in corrections))
        return {
            "Label a topic": FeatureCalls(
                partial(send, "PATCH", "/topics/0", json={"label": "First"}),
                partial(model.label, 0, "First"),
                ["label", "0", "First", *flags],
            ),
            "Correct a document": FeatureCalls(
                partial(send, "PUT", "/documents/1/topics", json={"topics": [1]}),
                partial(model.correct, 1, 1),
                ["correct", "1", "1", *flags],
            ),
            f"Correct {len(CORRECTIONS)} documents": FeatureCalls(
                partial(send, "POST", "/documents/corrections", json={"corrections": corrections}),
                partial(model.correct_many, CORRECTIONS),
                ["correct", "--file", str(table_path), *flags],
            ),
        }

    def build_job_calls(self) -> dict[str, FeatureCalls]:
        service, model, flags, path = self._service, self._model, self._model_flags, str(self._path)
        upload = partial(service.run_job, files={"file": (self._path.name, self._path.read_bytes())})
        codebook_path = service.directory / "codebook.json"
        codebook_path.write_text(json.dumps(CODEBOOK))
        model.correct_many(CORRECTIONS)  # A refit needs corrections.
        return {
            "Train": FeatureCalls(
                partial(upload, "/corpora", data={"topics": TOPIC_COUNT}),
                partial(service.client.train, path, topics=TOPIC_COUNT),
                ["train", path, "--topics", str(TOPIC_COUNT)],
            ),
            "Train with a label column": FeatureCalls(
                partial(upload, "/corpora", data={"label_column": "class"}),
                partial(service.client.train, path, label_column="class"),
                ["train", path, "--label-column", "class"],
            ),
            "Train with a codebook": FeatureCalls(
                partial(upload, "/corpora", data={"codebook": json.dumps(CODEBOOK)}),
                partial(service.client.train, path, codebook=CODEBOOK),
                ["train", path, "--codebook", str(codebook_path)],
            ),
            "Update": FeatureCalls(
                partial(upload, "/corpora", data={"base_model": model.id}),
                partial(model.update, path),
                ["train", path, "--base-model", model.id],
            ),
            "Refit": FeatureCalls(
                partial(service.run_job, f"/models/{model.id}/refits", json={}), model.refit, ["refit", *flags]
            ),
            "Merge": FeatureCalls(
                partial(service.run_job, f"/models/{model.id}/merges", json={"groups": [[0, 1]]}),
                partial(model.merge, [0, 1]),
                ["merge", "0,1", *flags],
            ),
            "Batch": FeatureCalls(
                partial(upload, "/documents/batches", data={"model": model.id}),
                partial(model.batch, path),
                ["batch", path, *flags],
            ),
        }


def _run_command(service: Service, arguments: list[str]) -> None:
    command = [sys.executable, "-P", "-m", "topicd", arguments[0], "--json", "--url", service.url, *arguments[1:]]
    if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise RuntimeError(f"topicd {arguments[0]} exited with status {process.returncode}: {process.stderr}")


def _iter_workloads(
    bench: BenchmarkContext, service: Service, document_counts: Iterable[int], *headers: str
) -> Iterator[_Workload]:
    """Yield a workload of each size, after printing the header of its table."""
    corpus = bench.load_corpus("imdb")
    for count in sorted({min(count, len(corpus.test)) for count in document_counts}):
        print_header(f"{count:,} reviews, seconds", *headers, "HTTP", "Client", "Command line")
        yield _Workload(service, corpus.sample(count).test)


def _measure_calls(
    service: Service, calls: FeatureCalls, measure: Callable[[Callable[[], object]], float]
) -> list[str]:
    functions = calls.http, calls.client, partial(_run_command, service, calls.cli_arguments)
    return [f"{measure(function):.3f}" for function in functions]


def measure_interfaces(bench: BenchmarkContext) -> None:
    """The first call is by HTTP. The medians follow it, so they may be served from a cache."""
    with start_warm_service() as service:
        for workload in _iter_workloads(bench, service, QUERY_DOCUMENT_COUNTS, "First call"):
            for name, calls in (workload.build_query_calls() | workload.build_edit_calls()).items():
                first_seconds = measure_seconds(calls.http)
                print_row(name, f"{first_seconds:.3f}", *_measure_calls(service, calls, bench.measure_median_seconds))


def measure_jobs(bench: BenchmarkContext) -> None:
    """Each job runs once through each interface."""
    with start_warm_service() as service:
        for workload in _iter_workloads(bench, service, JOB_DOCUMENT_COUNTS):
            for name, calls in workload.build_job_calls().items():
                print_row(name, *_measure_calls(service, calls, measure_seconds))
