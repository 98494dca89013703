"""Each topic's association with a column of the stored documents."""

import math
from collections.abc import Sequence

import numpy as np

from topicd.app.schemas.drivers import Driver, DriversResponse, TargetEstimate
from topicd.core.query.selection import CorpusSelection
from topicd.core.query.targets import TargetValues
from topicd.models.analysis.drivers import Drivers, Estimates, find_drivers
from topicd.models.results import Topic
from topicd.models.topics.tag_matrix import TagMatrix


def compute_drivers(
    topics: Sequence[Topic], selections: Sequence[CorpusSelection], target: TargetValues
) -> DriversResponse:
    """Hidden topics are held equal like any other, but are not listed."""
    has_target = ~np.isnan(target.values)
    values = target.values[has_target]

    def fit_drivers() -> Drivers:
        tags = TagMatrix.concatenate([selection.tags.select_rows(selection.rows) for selection in selections])
        text_digests = np.concatenate([selection.index.text_digests[selection.rows] for selection in selections])
        return find_drivers(tags.select_rows(has_target), values, text_digests[has_target])

    sources = tuple((each.index.key, each.row_filter, each.corrections_version) for each in selections)
    drivers = selections[-1].index.get_or_compute(("drivers", sources, target.values.tobytes()), fit_drivers)

    def build_estimate(index: int) -> TargetEstimate:
        value, low, high = _get_estimate(drivers.means, index)
        return TargetEstimate(documents=int(drivers.counts[index]), value=value, low=low, high=high)

    def build_item(topic: Topic) -> Driver:
        estimate, (effect, low, high) = build_estimate(topic.id), _get_estimate(drivers.effects, topic.id)
        return Driver(
            **dict(estimate),
            topic=topic.id,
            label=topic.label,
            effect=effect,
            effect_low=low,
            effect_high=high,
            impact=None if effect is None else effect * estimate.documents / len(values),
            significant=bool(drivers.is_significant[topic.id]),
        )

    items = [build_item(topic) for topic in topics if not topic.hidden]
    return DriversResponse(
        items=sorted(items, key=lambda item: (not item.significant, -abs(item.impact or 0))),
        target=target.name,
        kind=target.kind,
        overall=float(values.mean()),
        documents=len(values),
        blank=len(target.values) - len(values),
        without_topic=build_estimate(-1),
    )


def _get_estimate(estimates: Estimates, index: int) -> list[float | None]:
    """Return the value and its two bounds."""
    return [float(array[index]) if math.isfinite(array[index]) else None for array in estimates]
