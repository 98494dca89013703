"""Each loss against a value derived from its equation."""

from math import e, exp, log

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.nn.functional import cross_entropy, logsigmoid

from topicd.models.gctm import losses
from topicd.models.gctm.batches import split_rows
from topicd.models.topic2vec.steps import (
    CHUNK_SIZE,
    TOPIC_STRIDE,
    Chunks,
    EmbeddingTables,
    build_window_weights,
    run_cbow_step,
    run_skipgram_step,
)

CPU = torch.device("cpu")


def test_kl_loss_matches_closed_form():
    mean, log_variance = torch.tensor([[0.0, 0], [2, 0]]), torch.tensor([[0.0, 0], [0, 1]])
    assert losses.kl_loss(mean, log_variance).item() == pytest.approx((0 + 2 + (e - 2) / 2) / 2)


def test_reconstruction_loss_is_tfidf_weighted_log_likelihood():
    [bags] = split_rows(csr_array(np.array([[0.6, 0, 0.8], [0, 1, 0]], dtype=np.float32)), [0, 2], CPU)
    probabilities = torch.tensor([[0.5, 0.25, 0.25], [0.1, 0.8, 0.1]])
    expected = -(0.6 * log(0.5) + 0.8 * log(0.25) + log(0.8)) / 2
    assert losses.reconstruction_loss(probabilities.log(), bags).item() == pytest.approx(expected)


def test_reconstruction_gradient_matches_autograd():
    targets = torch.tensor([[0.6, 0, 0.8], [0, 0, 0], [0, 1, 0]])
    [bags] = split_rows(csr_array(targets.numpy()), [0, 3], CPU)
    logits = torch.randn(3, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    expected = torch.autograd.grad(3 * cross_entropy(logits, targets), logits)
    torch.testing.assert_close(torch.autograd.grad(3 * losses.reconstruction_loss(logits, bags), logits), expected)


@pytest.mark.parametrize(
    ("kind", "expected"), [("full", -log(exp(0.6) / (exp(0.6) + 2 * exp(-1)))), ("positive", -0.6), ("negative", -1)]
)
def test_contrastive_loss_matches_equation_3_and_its_ablations(kind, expected):
    z, positive, negative = torch.tensor([[[2.0, 0]], [[3, 4]], [[-5, 0]]])
    assert losses.contrastive_loss(z, positive, negative, 2, kind).item() == pytest.approx(expected)


def test_cosine_loss_is_one_minus_cosine():
    assert losses.cosine_loss(torch.tensor([[2.0, 0]]), torch.tensor([[0.6, 0.8]])).item() == pytest.approx(0.4)


def test_skipgram_step_follows_gradient_of_equation_5():
    torch.manual_seed(0)
    words, topics = torch.randint(10, (CHUNK_SIZE,)), torch.randint(10, 12, (CHUNK_SIZE,))
    documents, negatives = torch.arange(CHUNK_SIZE) // 9, torch.tensor([3, 7])
    inputs, outputs = torch.randn(2, 12, 4, dtype=torch.float32).mul(0.5).requires_grad_().unbind()
    objective = 0
    for i in range(CHUNK_SIZE):
        for j in range(max(i - 2, 0), min(i + 3, CHUNK_SIZE)):
            if i != j and documents[i] == documents[j]:
                for source in [words[i], topics[i]] if i % TOPIC_STRIDE == 0 else [words[i]]:
                    fit = logsigmoid(inputs[source] @ outputs[words[j]])
                    noise = 5 * logsigmoid(-outputs[negatives] @ inputs[source]).mean()
                    objective = objective + (fit + noise) * (1 if abs(i - j) == 1 else 0.5)
    gradients = torch.autograd.grad(objective, [inputs, outputs])

    tables = EmbeddingTables(inputs.detach().clone(), outputs.detach().clone())
    chunks = Chunks(words[None], topics[None], documents[None])
    run_skipgram_step(tables, chunks, negatives[None], build_window_weights(2, CPU), 5, 0.001)
    for after, before, gradient in zip(tables, (inputs, outputs), gradients, strict=True):
        torch.testing.assert_close(after, before + 0.001 * gradient)


def test_cbow_step_follows_gradient_of_equation_4():
    torch.manual_seed(0)
    words, topics = torch.randint(10, (2, CHUNK_SIZE)), torch.randint(10, 13, (2, CHUNK_SIZE))
    documents, negatives = torch.arange(2 * CHUNK_SIZE).view(2, CHUNK_SIZE) // 2, torch.tensor([[3, 7], [1, 2]])
    inputs, outputs = torch.randn(2, 13, 4).mul(0.5).requires_grad_().unbind()
    objective = 0
    for chunk in range(2):
        for i in range(CHUNK_SIZE):
            context = inputs[words[chunk, i ^ 1]]  # each document has two words
            predictions = [(words[chunk, i], negatives[chunk]), (topics[chunk, i], topics[1 - chunk, ::TOPIC_STRIDE])]
            for positive, negative in predictions[: 1 if i % TOPIC_STRIDE else 2]:
                objective += (
                    logsigmoid(context @ outputs[positive]) + 5 * logsigmoid(-outputs[negative] @ context).mean()
                )
    gradients = torch.autograd.grad(objective, [inputs, outputs])

    tables = EmbeddingTables(inputs.detach().clone(), outputs.detach().clone())
    run_cbow_step(tables, Chunks(words, topics, documents), negatives, build_window_weights(2, CPU), 5, 0.001)
    for after, before, gradient in zip(tables, (inputs, outputs), gradients, strict=True):
        torch.testing.assert_close(after, before + 0.001 * gradient)
