"""A result field is declared in `RESULT_FIELDS`, and every output follows that declaration."""

from dataclasses import fields

import pytest

from topicd.app.client.inference import InferenceTable
from topicd.app.client.schemas import StoredDocument
from topicd.core.document_results import RESULT_FIELDS, STORED_FIELDS

pytestmark = pytest.mark.embedded_only


def test_client_declares_every_result_field():
    assert RESULT_FIELDS.keys() <= {field.name for field in fields(InferenceTable)}
    assert STORED_FIELDS.keys() <= StoredDocument.model_fields.keys()


def test_responses_contain_declared_result_fields(service, model_id):
    [result] = service.get("/documents/infer", model=model_id, text="rocket", explain=True)["results"]
    [document] = service.get("/documents", model=model_id, limit=1, explain=True)["items"]
    assert list(result) == ["theta", "topic", "key", "label", "known_words", "novelty", "topics", "words"]
    record_fields = {"id", "corpus_id", "text", "truncated", "metadata", "corrected", "predicted"}
    assert document.keys() - record_fields == STORED_FIELDS.keys()
