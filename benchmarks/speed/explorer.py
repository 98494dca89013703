"""Render times of the explorer's views, with 1,000 documents and 10 topics, and with 100,000 and 200.

python -m benchmarks.speed.explorer    # needs chromium on PATH
"""

import argparse
import shutil
import statistics
from collections.abc import Callable, Sequence
from urllib.parse import quote

from playwright.sync_api import BrowserContext, sync_playwright

from benchmarks.support.corpora import create_records_with_metadata
from benchmarks.support.service import Service, start_warm_service

SMALL_SIZE = 1000, 10
FAST_OPTIONS = {"context": "static", "steps": 60, "vector_epochs": 1, "phrases": False}
# Milliseconds from `start` until nothing is loading, and that frame has been painted.
TIMING_SCRIPT = """
window.measureRender = (start) => new Promise((resolve) => {
  const poll = () => document.querySelector("h1") && !document.querySelector("[aria-busy]")
    ? setTimeout(() => resolve(performance.now() - start))
    : requestAnimationFrame(poll);
  requestAnimationFrame(poll);
});
window.initialRenderMs = measureRender(0);
window.measureNavigation = (url) => {
  document.querySelector("main").ariaBusy = "true";
  location.assign(url);
  return measureRender(performance.now());
};
"""

UrlFactory = Callable[[int], str]
"""Returns a view's URL for a visit index."""


def prepare_views(
    service: Service, context: BrowserContext, document_count: int, topic_count: int
) -> tuple[float, dict[str, UrlFactory]]:
    """Train a model. Return the render time of its first page, opened at once, and a URL factory per view.

    Each visit uses a different topic, query or document.
    """
    records = create_records_with_metadata(document_count, topic_count)
    # With `tokens`, training distils no student, which is slow on pseudowords and does not affect any view.
    records = [
        record | {"stars": 1 + index % 5, "tokens": record["text"].split()} for index, record in enumerate(records)
    ]
    model = service.train(records, columns=("day", "product", "stars"), topics=topic_count, **FAST_OPTIONS).model_id
    base = f"{service.url}/#/models/{model}"
    first_page_ms = measure_render_ms(context, base, by_link=False)
    batch = service.run_job("/documents/batches", params={"model": model}, json={"documents": records[::10]})
    merged = service.run_job(f"/models/{model}/merges", json={"groups": [[0, 1]]})["model_id"]
    return first_page_ms, {
        "Summary": lambda _: base,
        "Summary of a year": lambda _: f"{base}?where=day:2024",
        "Topics": lambda _: f"{base}/topics",
        "A topic": lambda index: f"{base}/topics/{index}",
        "Outliers": lambda _: f"{base}/topics/none",
        "Trends": lambda _: f"{base}/trends",
        "Segments": lambda _: f"{base}/segments",
        "Drivers": lambda _: f"{base}/drivers?target=stars",
        "Review": lambda _: f"{base}/review",
        "Map of the documents": lambda _: f"{base}/map",
        "Map of the topics": lambda _: f"{base}/map?show=topics",
        "Tree": lambda _: f"{base}/tree",
        "Search": lambda index: f"{base}/search?q={quote(records[index]['text'])}",
        "A document": lambda index: f"{base}/document?id={index + 1}",
        "Try a text, before typing": lambda _: f"{base}/try",
        "Add new data": lambda _: f"{base}/data",
        "A scored file, a tenth the size": lambda _: f"{base}/data/{batch['corpus_id']}",
        "Changes": lambda _: f"{service.url}/#/models/{merged}/compare",
        "Downloads": lambda _: f"{base}/downloads",
    }


def measure_render_ms(context: BrowserContext, url: str, *, by_link: bool) -> float:
    """Return the render time of `url` in a new tab: opened directly, or with `by_link` from another rendered view."""
    with context.new_page() as page:
        page.goto(url.partition("#")[0] if by_link else url)
        render_ms: float = page.evaluate("initialRenderMs")
        if by_link:
            render_ms = page.evaluate("url => measureNavigation(url)", url)
        if failures := page.get_by_role("alert").all_inner_texts():
            raise RuntimeError(f"{url} failed: {failures}")
        return render_ms


def compare_render_times(
    context: BrowserContext, url_factories: Sequence[UrlFactory], visits: range, *, by_link: bool = False
) -> str:
    # Interleaved, so that background load affects both sizes equally.
    times = [
        [measure_render_ms(context, build_url(index), by_link=by_link) for build_url in url_factories]
        for index in visits
    ]
    return format_comparison(*map(statistics.median, zip(*times, strict=True)))


def format_comparison(small_ms: float, large_ms: float) -> str:
    return f"{small_ms:,.0f} → {large_ms:,.0f} ({large_ms / small_ms:.1f}×)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, nargs=2, default=(100_000, 200), metavar=("DOCUMENTS", "TOPICS"))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with start_warm_service() as service, sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
        context.add_init_script(TIMING_SCRIPT)
        measure_render_ms(context, service.url, by_link=False)  # Fills the browser's cache.
        small_ms, small = prepare_views(service, context, *SMALL_SIZE)
        large_ms, large = prepare_views(service, context, *arguments.large)
        print(f"The first page, opened as the training job ends: {format_comparison(small_ms, large_ms)}\n", flush=True)
        print("| View | Opening its URL | Following a link | First visit |\n|---|---|---|---|")
        for name in small:
            url_factories = small[name], large[name]
            first_visit, repeat_visits = (
                compare_render_times(context, url_factories, range(1)),
                range(1, arguments.repeats + 1),
            )
            cells = (
                name,
                compare_render_times(context, url_factories, repeat_visits),
                compare_render_times(context, url_factories, repeat_visits, by_link=True),
                first_visit,
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
