"""Infers θ for the documents of a request, and encodes the response as JSON."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from fastapi.concurrency import run_in_threadpool

from topicd.app.serving.batcher import RequestBatcher
from topicd.app.serving.model_service import ModelService, ResolvedModel
from topicd.core.columns.cells import replace_surrogates
from topicd.core.document_results import RESULT_FIELDS, ScoredBatch, build_results
from topicd.core.limits import Limits
from topicd.models.document import Document
from topicd.models.fitted.model import TopicModel

MAX_BATCHED_DOCUMENTS, MAX_BATCHED_CHARACTERS = 8, 4000
"""A larger request is not batched with others, so that no small request waits for it."""
CHUNK_DOCUMENTS, CHUNK_CHARACTERS = 1000, 2**20
"""A large request runs in chunks, which bound its memory and how long one library call holds the GIL."""


class InferenceRequest(NamedTuple):
    documents: Sequence[Document]
    explain: bool
    outlier_threshold: float | None = None

    @property
    def is_small(self) -> bool:
        return (
            len(self.documents) <= MAX_BATCHED_DOCUMENTS
            # Checked first, because `character_count` joins the tokens.
            and all(len(document.tokens or ()) <= MAX_BATCHED_CHARACTERS for document in self.documents)
            and sum(document.character_count for document in self.documents) <= MAX_BATCHED_CHARACTERS
        )


class InferenceService:
    def __init__(self, models: ModelService, limits: Limits) -> None:
        self._models, self._limits = models, limits
        self._batcher = RequestBatcher(self._infer_batch)

    async def infer_documents(self, reference: str | None, request: InferenceRequest) -> bytes:
        """Return an `InferenceResponse` as JSON."""
        for position, document in enumerate(request.documents, 1):
            self._limits.check_document_length(len(document.text), f"Document {position}")
        if not request.is_small:
            return await run_in_threadpool(self._infer_in_chunks, reference, request)
        resolved = self._models.resolve_without_blocking(reference)
        # Without an encoder, inference takes no longer than a switch to a thread.
        if resolved and resolved.model.manifest.options.context != "full":
            return _build_responses(resolved, [request])[0]
        return await self._batcher.submit((reference, request.outlier_threshold), request)

    def _infer_batch(
        self, key: tuple[str | None, float | None], requests: Sequence[InferenceRequest]
    ) -> Sequence[bytes]:
        reference, _ = key
        return _build_responses(self._models.resolve(reference), requests)

    def _infer_in_chunks(self, reference: str | None, request: InferenceRequest) -> bytes:
        model_id, model = self._models.resolve(reference)
        chunks = (request._replace(documents=documents) for documents in _split_documents(request.documents))
        return _join_results(model_id, [_encode_results(model, [chunk])[0] for chunk in chunks])


def _split_documents(documents: Sequence[Document]) -> Iterator[list[Document]]:
    chunk: list[Document] = []
    character_count = 0
    for document in documents:
        if len(chunk) == CHUNK_DOCUMENTS or character_count >= CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
        chunk.append(document)
        character_count += document.character_count
    yield chunk


def _build_responses(resolved: ResolvedModel, requests: Sequence[InferenceRequest]) -> list[bytes]:
    return [_join_results(resolved.id, [results]) for results in _encode_results(resolved.model, requests)]


def _join_results(model_id: str, results: Sequence[bytes]) -> bytes:
    return b'{"model_id":%b,"results":[%b]}' % (orjson.dumps(model_id), b",".join(results))


def _encode_results(model: TopicModel, requests: Sequence[InferenceRequest]) -> list[bytes]:
    """Return each request's results as comma-separated JSON objects, from one call of the model.

    The requests have the same `outlier_threshold`.
    """
    documents = [
        Document(replace_surrogates(text), tokens and list(map(replace_surrogates, tokens)))
        for request in requests
        for text, tokens in request.documents
    ]
    scores, encoded, offset = model.infer(documents, requests[0].outlier_threshold), [], 0
    columns = scores.theta, scores.topic, scores.novelty, scores.topics, documents, scores.known_words
    for request in requests:
        rows = slice(offset, offset + len(request.documents))
        batch = ScoredBatch._make([model, *(column[rows] for column in columns)])
        results = build_results(batch, RESULT_FIELDS, explain=request.explain)
        encoded.append(orjson.dumps(results, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1])
        offset = rows.stop
    return encoded
