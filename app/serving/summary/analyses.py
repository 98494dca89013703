"""The results that a summary is selected from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from topicd.app.schemas.documents import TrendsResponse
from topicd.app.schemas.drivers import DriversResponse
from topicd.app.schemas.segments import SegmentsResponse
from topicd.core.query.selection import CorpusSelection
from topicd.models.results import Topic


@dataclass
class Analyses:
    topics: Sequence[Topic]
    """Including the hidden ones."""
    counts: Sequence[int]
    """For each topic, the selected documents whose first topic it is."""
    document_count: int
    selections: Sequence[CorpusSelection] = ()
    """Empty if the counts are the model's own."""
    trends: TrendsResponse | None = None
    segments: list[SegmentsResponse] = field(default_factory=list)
    drivers: DriversResponse | None = None
    target_deviation: float = 1
    """The standard deviation of the drivers' target."""
    notes: list[str] = field(default_factory=list)
    """Why an analysis is missing."""

    @property
    def outlier_count(self) -> int:
        return self.document_count - sum(self.counts)
