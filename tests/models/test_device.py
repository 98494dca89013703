"""The GPU code path. Without a GPU, tests use the `meta` device, which has no values to copy back to the host."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from scipy.sparse import random_array
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling
from sklearn.metrics import normalized_mutual_info_score
from torch.utils._python_dispatch import TorchDispatchMode  # TorchFunctionMode would miss backward passes.

from tests.support.synthetic import train_model
from topicd.models.document import Document
from topicd.models.encoders.base import EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import TopicdError
from topicd.models.fitted.serialization import load_stored_model, serialize_model
from topicd.models.gctm import fit, graphs
from topicd.models.gctm.graphs import WordGraphs
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.options import DEFAULT_ENCODER
from topicd.models.topic2vec.steps import (
    CHUNK_SIZE,
    Chunks,
    EmbeddingTables,
    build_window_weights,
    run_cbow_step,
    run_skipgram_step,
)
from topicd.worker.runner import capture_outcome

META = torch.device("meta")
MATMULS = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
FAST_OPTIONS = {"topics": 5, "context": "static", "steps": 60, "vector_epochs": 1}


class SingleDeviceMode(TorchDispatchMode):
    """Rejects operands on different devices, which `meta` accepts. Copies to the device are allowed."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        groups = (value if isinstance(value, list | tuple) else [value] for value in (*args, *(kwargs or {}).values()))
        tensors = [leaf for group in groups for leaf in group if isinstance(leaf, torch.Tensor) and leaf.dim()]
        assert len({tensor.device for tensor in tensors}) <= 1, f"{operation} mixes devices"
        return operation(*args, **(kwargs or {}))


def create_meta_tensor(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device=META)


@pytest.mark.parametrize("operation", [torch.nonzero, torch.Tensor.cpu, lambda x: x.sum().item(), torch.ones(2, 2).mm])
def test_single_device_mode_detects_host_reads_and_mixed_devices(operation):
    with SingleDeviceMode(), pytest.raises((AssertionError, RuntimeError)):
        operation(create_meta_tensor(2, 2))


@pytest.mark.parametrize("has_clusters", [True, False])
def test_gctm_steps_stay_on_device(monkeypatch, has_clusters):
    # `meta` has no sparse products and no fused Adam.
    monkeypatch.setattr(graphs, "build_adjacency", lambda _edges, size: create_meta_tensor(size, size))
    monkeypatch.setattr(graphs, "multiply_sparse", torch.matmul)
    monkeypatch.setattr(fit, "to_sparse_tensor", lambda matrix, _device: create_meta_tensor(*matrix.shape))
    adam = torch.optim.Adam
    monkeypatch.setattr(torch.optim, "Adam", lambda parameters, betas, fused: adam(parameters, betas=betas))
    tfidf = random_array((40, 30), density=0.3, format="csr", dtype=np.float32, rng=0)
    memberships = create_meta_tensor(40, 3) if has_clusters else None
    data = fit.TrainingSet(tfidf, 20, create_meta_tensor(40, 8), WordGraphs(None, None), memberships)
    steps = []

    def stop_before_export(fraction):
        steps.append(fraction)
        if fraction == 1:
            raise StopIteration

    with SingleDeviceMode(), suppress(StopIteration):
        fit.fit_gctm(data, 3, Hyperparameters(steps=2, vector_epochs=1), stop_before_export)
    assert steps == [0.5, 1]


@pytest.mark.parametrize("step", [run_skipgram_step, run_cbow_step])
def test_topic2vec_step_stays_on_device(step):
    chunks = Chunks(*(create_meta_tensor(4, CHUNK_SIZE, dtype=torch.long) for _ in Chunks._fields))
    tables, negatives = (
        EmbeddingTables(create_meta_tensor(50, 8), create_meta_tensor(50, 8)),
        create_meta_tensor(4, 16, dtype=torch.long),
    )
    with SingleDeviceMode():
        step(tables, chunks, negatives, build_window_weights(5, META), 5, 0.05)


def test_only_training_steps_use_reduced_precision(synthetic_corpus, monkeypatch):
    precisions_by_stage, forward = {}, Pooling.forward

    def record_precision(stage, _fraction=0):
        precisions_by_stage.setdefault(stage, set()).update(matmul.fp32_precision for matmul in MATMULS)

    EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER))  # The first load also runs the network.
    monkeypatch.setattr(Pooling, "forward", lambda *args, **kw: record_precision("encoder") or forward(*args, **kw))
    train_model(synthetic_corpus.texts, report=record_precision, **FAST_OPTIONS)
    assert {stage for stage, precisions in precisions_by_stage.items() if {"tf32", "bf16"} & precisions} == {
        "topics",
        "topic2vec",
    }
    assert precisions_by_stage["encoder"] == {"ieee"}


def test_encoder_matches_plain_sentence_transformers(synthetic_corpus):
    texts = ["", "orbit", *synthetic_corpus.texts[:20]]
    encoder = EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER, precision="float32"))
    directory, _ = EncoderRegistry()._locate(encoder.identity, download=False)
    np.testing.assert_allclose(encoder.encode(texts), SentenceTransformer(str(directory)).encode(texts), atol=1e-5)


def limit_batch_size(max_size, monkeypatch):
    """Make larger batches run out of memory. Return a list that records the size of each attempted batch."""
    sizes, forward = [], Pooling.forward

    def forward_with_limit(model, features, **options):
        sizes.append(len(features["token_embeddings"]))
        if sizes[-1] > max_size:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(model, features, **options)

    monkeypatch.setattr(Pooling, "forward", forward_with_limit)
    return sizes


def test_encoder_halves_batch_size_until_it_fits(monkeypatch):
    encoder, texts = EncoderRegistry().load(EncoderIdentity(name=DEFAULT_ENCODER)), ["rocket in orbit"] * 20
    expected, sizes = encoder.encode(texts), limit_batch_size(7, monkeypatch)
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=1e-5)
    assert sizes[:3] == [20, 10, 5] and max(sizes[2:]) <= 7

    limit_batch_size(0, monkeypatch)
    with pytest.raises(TopicdError) as raised:
        encoder.encode(texts)
    assert raised.value.code == "out_of_memory"


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_gpu_out_of_memory_fails_job_permanently_with_remedy(synthetic_corpus, monkeypatch, error):
    def step(*_):
        raise error

    monkeypatch.setattr(torch.optim.Adam, "step", step)
    outcome = capture_outcome(lambda: train_model(synthetic_corpus.texts, **FAST_OPTIONS))
    assert (outcome.kind, outcome.code) == ("permanent_failure", "out_of_memory")
    assert "CUDA_VISIBLE_DEVICES" in outcome.detail
    assert torch.backends.cuda.matmul.fp32_precision != "tf32"


def assert_recovered_on_cuda(trained, synthetic_corpus):
    assert trained.model.manifest.device == "cuda"
    assert normalized_mutual_info_score(synthetic_corpus.labels, trained.scores.topic) > 0.95


@pytest.mark.gpu
@pytest.mark.parametrize(("context", "vectors"), [("static", "skipgram"), ("full", "cbow")])
def test_gpu_model_recovers_topics_and_infers_on_cpu(synthetic_corpus, monkeypatch, context, vectors):
    trained = train_model(synthetic_corpus.texts, topics=5, context=context, vectors=vectors)
    assert_recovered_on_cuda(trained, synthetic_corpus)
    for label, words in enumerate(synthetic_corpus.words):
        assert {
            neighbor.word for neighbor in trained.model.find_topic_neighbors(trained.scores.topic[label], 10, "word")
        } <= {*words}

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    served = load_stored_model(serialize_model(trained.model), EncoderRegistry()).infer(
        [Document(text) for text in synthetic_corpus.texts]
    )
    np.testing.assert_allclose(served.theta, trained.scores.theta, atol=1e-4)


@pytest.mark.gpu
def test_seed_topics_train_on_gpu(synthetic_corpus):
    trained = train_model(
        synthetic_corpus.texts, topics=5, context="static", seed_topic=["doctor, nurse", "rocket, orbit"]
    )
    assert_recovered_on_cuda(trained, synthetic_corpus)
    assert [trained.scores.topic[label] for label in (4, 0)] == [0, 1]


@pytest.mark.gpu
def test_update_trains_on_gpu(synthetic_corpus):
    old = [text for text, label in zip(synthetic_corpus.texts, synthetic_corpus.labels, strict=True) if label < 3]
    base = train_model(old, topics=3, context="static").model
    assert_recovered_on_cuda(train_model(synthetic_corpus.texts, base=base), synthetic_corpus)
