"""Corpus rows, and the prefixes of the scores files that models have written for them."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.db.tables import CorpusRow, ModelRow, ScoringRow
from topicd.core.errors import ConflictError
from topicd.models.errors import NotFoundError

ALL_ERASED_MESSAGE = "Every document of the corpus has been erased. Delete it, and upload another."


def get_text_columns(session: Session, model: ModelRow) -> tuple[str, ...]:
    return tuple(session.scalar(select(CorpusRow.text_columns).where(CorpusRow.id == model.corpus_id)) or ())


def get_corpus(session: Session, corpus_id: str, *, lock: bool = False) -> CorpusRow:
    corpus = session.get(CorpusRow, corpus_id, with_for_update=lock)
    if corpus is None:
        raise NotFoundError("unknown_corpus", f"There is no corpus {corpus_id!r}. GET /corpora lists them.")
    return corpus


class ScoredCorpus(NamedTuple):
    corpus: CorpusRow
    prefix: str  # Of the scores file.


def get_scored_corpora(session: Session, model: ModelRow, corpus_ids: Sequence[str] = ()) -> list[ScoredCorpus]:
    """Return each distinct corpus in `corpus_ids`, or the model's training corpus if that is empty."""
    if corpus_ids:
        return [get_scored_corpus(session, model, corpus_id) for corpus_id in dict.fromkeys(corpus_ids)]
    if model.corpus_id is None:
        raise ConflictError(
            "no_documents",
            "An imported model has no documents. Score a file with POST /documents/batches, and name it with corpus=.",
        )
    return [ScoredCorpus(get_corpus(session, model.corpus_id), model.scores_prefix)]


def find_scores_prefix(session: Session, model: ModelRow, corpus: CorpusRow) -> str | None:
    """Return the prefix of the model's latest scores for the corpus."""
    latest = select(ScoringRow.prefix).filter_by(model_id=model.id, corpus_id=corpus.id).order_by(ScoringRow.id.desc())
    return session.scalar(latest) or (model.scores_prefix if corpus.id == model.corpus_id else None)


def get_scored_corpus(session: Session, model: ModelRow, corpus_id: str) -> ScoredCorpus:
    corpus = get_corpus(session, corpus_id)
    if prefix := find_scores_prefix(session, model, corpus):
        return ScoredCorpus(corpus, prefix)
    detail = f"Model {model.id} has not scored {corpus.id}. POST /documents/batches?model={model.id}&corpus={corpus.id}"
    raise ConflictError("not_scored", detail)
