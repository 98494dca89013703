"""Updates whose corpus includes documents that the base model has learned."""

import io

import numpy as np
import pyarrow.parquet as pq
import safetensors.numpy

from tests.support.service import FAST_OPTIONS
from tests.support.synthetic import create_synthetic_corpus
from topicd.core.storage.embeddings_file import get_embeddings_key
from topicd.core.storage.scores_file import get_scores_key


def get_prefix(job):
    return f"models/{job['id']}-1"


def read_embedding_keys(service, job):
    content = service.read_stored_file(get_embeddings_key(get_prefix(job)))
    return set(map(bytes, safetensors.numpy.load(content)["keys"]))


def test_update_counts_only_new_documents_and_scores_all(service):
    texts = create_synthetic_corpus(document_count=1500, document_length=22).texts
    base = service.train(texts[:600] + texts[900:], **FAST_OPTIONS)
    update = service.train(texts, base_model=base["model_id"], vector_epochs=1)

    model = service.get(f"/models/{update['model_id']}")
    assert (model["documents"], model["metrics"]["learned_from"], model["topics"]) == (1500, 1500, 5)
    stored = pq.read_table(io.BytesIO(service.read_stored_file(get_scores_key(get_prefix(update))))).to_pydict()
    assert stored["id"] == [str(number) for number in range(1, 1501)]
    np.testing.assert_allclose(stored["theta"][::7], service.infer_thetas(model["id"], texts[::7]), atol=1e-5)
    for job in (update, base):
        service.http.delete(f"/corpora/{job['corpus_id']}", params={"cascade": True}).raise_for_status()


def test_erasure_deletes_embeddings_and_update_does_not_inherit_unused_ones(service):
    texts = create_synthetic_corpus(document_count=90, document_length=5).texts
    base = service.train(texts[:60], **FAST_OPTIONS | {"context": "full"})
    update = service.train(texts[20:], base_model=base["model_id"], vector_epochs=1)

    base_keys, update_keys = (read_embedding_keys(service, job) for job in (base, update))
    assert len(base_keys & update_keys) >= 40
    assert len(base_keys - update_keys) >= 20
    stored = pq.read_table(io.BytesIO(service.read_stored_file(get_scores_key(get_prefix(update)))))
    expected = service.infer_thetas(update["model_id"], texts[20:])
    np.testing.assert_allclose(stored["theta"].to_pylist(), expected, atol=1e-5)

    service.http.delete(f"/corpora/{base['corpus_id']}/documents", params={"id": "1"}).raise_for_status()
    assert get_embeddings_key(get_prefix(base)) not in service.list_stored_keys(get_prefix(base))
    after_erasure = service.train(texts[:60], base_model=base["model_id"], vector_epochs=1)
    assert service.get(f"/models/{after_erasure['model_id']}")["metrics"]["learned_from"] == 61
    for job in (after_erasure, update, base):
        service.http.delete(f"/corpora/{job['corpus_id']}", params={"cascade": True}).raise_for_status()


def test_update_counts_further_duplicates_and_the_documents_outside_a_sample(service):
    texts = create_synthetic_corpus(document_count=130, document_length=12).texts
    sampled = service.train(texts, **FAST_OPTIONS | {"sample": 100})
    whole = service.train(texts, base_model=sampled["model_id"], vector_epochs=1)
    duplicated = service.train(texts + texts[:1] * 3, base_model=whole["model_id"], vector_epochs=1)

    jobs = duplicated, whole, sampled
    assert [service.get(f"/models/{job['model_id']}")["metrics"]["learned_from"] for job in jobs] == [233, 230, 100]
    for job in jobs:
        service.http.delete(f"/corpora/{job['corpus_id']}", params={"cascade": True}).raise_for_status()
