"""The number of documents that a training needs."""

from topicd.models.errors import InvalidInputError

MIN_DOCUMENTS = 10


def check_document_count(document_count: int) -> None:
    if document_count < MIN_DOCUMENTS:
        detail = f"Topics need at least {MIN_DOCUMENTS} documents, and there are only {document_count}. Use more text."
        raise InvalidInputError("corpus_too_small", detail)


def check_topic_count(topic_count: int, document_count: int, base_topic_count: int) -> None:
    if topic_count > (limit := base_topic_count + document_count):
        raise InvalidInputError(
            "too_many_topics",
            f"{topic_count} topics were requested; the maximum for {document_count} distinct documents is {limit}. "
            "Request fewer topics.",
        )
