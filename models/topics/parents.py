"""Parent themes, which group topics."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from topicd.models.errors import NotFoundError
from topicd.models.results import Topic
from topicd.models.topics.tag_matrix import TagMatrix


class Parent(BaseModel):
    label: str
    topics: list[int] = Field(description="The ids of its topics.")
    share: float = Field(description="The sum of its topics' shares.")
    documents: int = Field(description="The number of documents whose first topic is one of its topics.")
    mentions: int | None = Field(
        description="The number of documents that have any of its topics. Null for an imported model without `corpus`."
    )


class ParentGroup(NamedTuple):
    label: str
    topics: list[Topic]

    @property
    def topic_ids(self) -> tuple[int, ...]:
        return tuple(topic.id for topic in self.topics)


def group_by_parent(topics: Iterable[Topic]) -> list[ParentGroup]:
    """Return the parents in the order of their first topics. Parents that differ only in case are one."""
    groups: dict[str, ParentGroup] = {}
    for topic in topics:
        if topic.parent:
            groups.setdefault(topic.parent.casefold(), ParentGroup(topic.parent, [])).topics.append(topic)
    return list(groups.values())


def get_parent_group(topics: Iterable[Topic], label: str) -> ParentGroup:
    groups = {group.label.casefold(): group for group in group_by_parent(topics)}
    if (group := groups.get(label.strip().casefold())) is None:
        labels = [group.label for group in groups.values()]
        raise NotFoundError("unknown_parent", f"parent is {label!r}, but the model's parents are {labels}.")
    return group


def count_parents(groups: Sequence[ParentGroup], tags: Sequence[TagMatrix]) -> list[Parent]:
    """`tags` has the documents in which the topics were counted, by corpus. If it is empty, `mentions` is unknown."""
    mention_counts = [matrix.count_groups([group.topic_ids for group in groups]) for matrix in tags]
    return [
        Parent(
            label=group.label,
            topics=list(group.topic_ids),
            share=sum(topic.share for topic in group.topics),
            documents=sum(topic.documents for topic in group.topics),
            mentions=sum(int(counts[index]) for counts in mention_counts) if tags else None,
        )
        for index, group in enumerate(groups)
    ]
