from datetime import UTC, datetime, timedelta
from unittest.mock import create_autospec

from topicd.app.executors import PREFETCHES
from topicd.app.schemas.jobs import JobResponse
from topicd.app.serving.insight_service import InsightService
from topicd.app.serving.prefetcher import Prefetcher


def test_only_new_large_model_is_prefetched_once():
    insights, now = create_autospec(InsightService, instance=True), datetime.now(UTC)
    prefetcher = Prefetcher(insights)
    for model_id, kind, document_count, finished_at in 2 * [
        ("large", "train", 100_000, now),
        ("small", "train", 1000, now),
        ("oversized", "train", 1_000_000, now),
        ("old", "train", 100_000, now - timedelta(hours=1)),
        ("scored", "batch", 100_000, now),
        (None, "train", 0, None),
    ]:
        result = finished_at and {"documents": document_count}
        job = JobResponse.model_construct(model_id=model_id, kind=kind, result=result, finished_at=finished_at)
        prefetcher.prefetch_model(job)
    PREFETCHES.submit(int).result()  # The executor has one thread, so earlier tasks have finished.
    assert [call.args[0] for call in insights.get_summary.call_args_list] == ["large"]
