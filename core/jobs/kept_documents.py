"""An update that keeps its base model's documents: validation, and the combined corpus that it stores."""

from sqlalchemy.orm import Session

from topicd.core.db import corpora
from topicd.core.db.corpus_parts import get_parts
from topicd.core.db.tables import CorpusRow, ModelRow
from topicd.core.ingest.concatenation import concatenate_corpora
from topicd.core.limits import Limits
from topicd.core.query.slices import Slice
from topicd.core.resources import Resources
from topicd.models.errors import InvalidInputError


def get_earlier_corpus(session: Session, base: ModelRow | None, selection: Slice) -> CorpusRow:
    if base is None:
        raise InvalidInputError("invalid_option", "keep_documents needs base_model. Name the model to update.")
    if base.corpus_id is None:
        raise InvalidInputError("invalid_option", "An imported model has no documents to keep. Omit keep_documents.")
    if base.summary.slice or selection.where or selection.topic is not None:
        detail = "Documents are kept only if both models use whole corpora, not slices. Omit keep_documents."
        raise InvalidInputError("invalid_option", detail)
    return corpora.get_corpus(session, base.corpus_id)


def combine_corpora(resources: Resources, earlier: CorpusRow, corpus: CorpusRow) -> CorpusRow:
    """Return a new, uncommitted combined corpus, or `corpus` if an earlier job has combined it with `earlier`."""
    earlier_parts = list(get_parts(earlier))
    if list(get_parts(corpus))[:-1] == earlier_parts:
        return corpus
    if corpus.parts or corpus.id in earlier_parts:
        detail = "This corpus already has earlier documents, or is among them. Omit keep_documents."
        raise InvalidInputError("invalid_option", detail)
    return concatenate_corpora(resources.artifacts, Limits(resources.settings), earlier, corpus)
