"""Explaining a document's θ: the span of each known word, and the topic that it is attributed to."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from topicd.models.arrays import Array
from topicd.models.document import Document

if TYPE_CHECKING:  # The CLI imports this module for its flags, and the model imports scipy.
    from topicd.models.fitted.model import TopicModel

# A pseudocount, which attributes a word with no counts to the document's dominant topic.
_SMOOTHING = 1e-3


class ExplainedWord(BaseModel):
    word: str
    start: int | None = Field(description="In code points. Null for a provided token that the text lacks.")
    end: int | None
    topic: int


def explain_document(model: TopicModel, document: Document, theta: Array) -> list[dict[str, object]]:
    """Return `ExplainedWord`s as plain dicts, for speed. A word's topic maximizes θ × p(word | topic)."""
    index, preprocessor = model.vocabulary.index, model.vocabulary.preprocessor
    spans = preprocessor.find_spans(document.text) if document.tokens is None else _locate_tokens(*document)
    known = [span for span in spans if span[0] in index]
    words = list({word for word, _, _ in known})
    counts = model.word_counts[:, [index[word] for word in words]].T
    topics = ((counts + _SMOOTHING) * (theta / (model.topic_token_counts + 1))).argmax(axis=1)
    topic_by_word = dict(zip(words, topics.tolist(), strict=True))
    return [{"word": word, "start": start, "end": end, "topic": topic_by_word[word]} for word, start, end in known]


def _locate_tokens(text: str, tokens: Sequence[str] | None) -> Iterator[tuple[str, int | None, int | None]]:
    """Yield (token, start, end). Each search covers the 1,000 characters after the previous match."""
    lowered, position = text.replace("İ", "i").lower(), 0
    for token in tokens or ():
        start = lowered.find(token.lower(), position, position + 1000)
        if start < 0:
            yield token, None, None
        else:
            position = start + len(token.lower())
            yield token, start, position
