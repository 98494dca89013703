"""Requests for topics and words."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from topicd.app.schemas.common import ModelQuery, Page, StrictSchema
from topicd.app.schemas.documents import SliceQuery
from topicd.models.analysis.topic_map import MAX_READABLE_POINTS, MapRank
from topicd.models.errors import InvalidInputError
from topicd.models.results import NeighborKind, Topic, WordRank
from topicd.models.topics.parents import Parent

MAX_MAP_WORDS = 5 * MAX_READABLE_POINTS


class TopicsQuery(SliceQuery):
    include_hidden: bool = Field(False, description="Also list hidden topics.")


class TopicPage(Page[Topic]):
    parents: list[Parent] = Field([], description="The parent themes of `items`. A document counts once in each.")
    documents: int = Field(description="All documents: those of the topics, hidden ones included, and the outliers.")
    without_topic: int = Field(description="The number of outliers, which `GET /topics/none/documents` lists.")


class _TopNQuery(ModelQuery):
    n: int = Field(10, ge=1, le=1000, description="How many to return.")


class WordsQuery(_TopNQuery):
    rank: WordRank = Field(
        "distinctive", description="`distinctive` favours words that other topics lack; `beta` is GCTM's own weight."
    )


class NeighborsQuery(_TopNQuery):
    kind: NeighborKind = "word"


class MapQuery(ModelQuery):
    rank: MapRank = Field("nearest", description="Each topic's nearest words, its top words, or its most probable.")
    n: int | None = Field(None, ge=0, le=50, description="Words per topic: 10, or fewer with over 60 topics.")

    def check_word_count(self, topic_count: int) -> None:
        if (word_count := (self.n or 0) * topic_count) > MAX_MAP_WORDS:
            detail = f"The map would have {word_count:,} words; the maximum is {MAX_MAP_WORDS:,}. Lower n."
            raise InvalidInputError("invalid_option", detail)


def _require_one_line(text: str) -> str:
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in text):
        raise ValueError("it must be one line, with no control character")
    return text


Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_require_one_line)
]
Description = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000), AfterValidator(_require_one_line)
]


class TopicPatch(StrictSchema):
    label: Label | None = Field(None, description="Null restores the generated label.", examples=["Refunds"])
    description: Description | None = Field(None, description="Null restores the generated description.")
    parent: Label | None = Field(None, description="The theme that groups it with other topics. Null removes it.")
    hidden: bool | None = Field(None, description="Omits it from lists and charts. Ids and θ do not change.")
