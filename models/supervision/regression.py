"""Fitting a linear head by L-BFGS, with an L2 penalty."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, hstack
from torch import Tensor

from topicd.models.arrays import Array
from topicd.models.device import multiply_sparse, select_device, to_sparse_tensor
from topicd.models.supervision.features import Features
from topicd.models.supervision.head import LinearHead
from topicd.models.supervision.objectives import GATE_SIGMOID, Objective

HISTORY_SIZE = 4
BIAS_SCALE, TFIDF_SCALE_WITHOUT_WORDING = 0.3, 2.0  # relative to the context vector's unit length
MAX_SPARSE_WEIGHTS = 4_000_000  # bounds the optimizer's memory; the most frequent features are kept
GATE_WEIGHT, GATE_OFFSET = 50, -3.0


def fit_linear(
    features: Features,
    targets: Array,
    weights: Array,
    objective: Objective,
    *,
    offsets: Array | None = None,
    first_trainable: int = 0,
) -> LinearHead:
    """Return a head with one output for each column of `targets`, without gates.

    `weights` has shape (text_count,). The head's logits are added to `offsets`, and are 0 before `first_trainable`.
    """
    device, output_count = select_device(), targets.shape[1]
    penalty = 1 / objective.inverse_penalty
    curvatures = weights.astype(np.float32) * objective.compute_curvature(output_count)

    # In these bases the Hessian is close to the identity, so L-BFGS needs few iterations.
    dense = np.pad(features.context.astype(np.float32), ((0, 0), (0, 1)), constant_values=BIAS_SCALE)
    variances, axes = np.linalg.eigh((dense.T * curvatures) @ dense)
    dense_scales = (variances.clip(min=0) + penalty) ** -0.5
    sparse = hstack([features.tfidf, features.wording], format="csr")
    selection = _select_sparse_features(features, sparse, MAX_SPARSE_WEIGHTS // output_count, objective)
    sparse_scales = ((sparse @ selection).power(2).T @ curvatures + penalty) ** -0.5
    dense_basis, sparse_basis = axes * dense_scales, selection @ diags_array(sparse_scales)

    def to_tensor(array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=device)

    sparse = csr_array(sparse @ sparse_basis, dtype=np.float32).sorted_indices()
    points, rows, columns = (
        to_tensor(dense @ dense_basis),
        *(to_sparse_tensor(m, device) for m in (sparse, sparse.T.tocsr())),
    )
    expected, row_weights = to_tensor(targets), to_tensor(weights[:, None])
    base_logits = to_tensor(np.zeros(1) if offsets is None else offsets)
    penalties = to_tensor(penalty * np.append(dense_scales, sparse_scales)[:, None] ** 2)
    parameters, split = torch.zeros(len(penalties), output_count, device=device), len(dense_scales)

    def compute_loss() -> float:  # Autograd would transpose the sparse matrix at every step.
        logits = torch.addmm(base_logits, points, parameters[:split]).add_(multiply_sparse(rows, parameters[split:]))
        loss, errors = objective.compute_loss(logits, expected, row_weights)
        decay = penalties * parameters
        parameters.grad = torch.cat([points.T @ errors, multiply_sparse(columns, errors)]).add_(decay)
        parameters.grad[:, :first_trainable] = 0
        return float(loss + torch.vdot(decay.ravel(), parameters.ravel()) / 2)

    optimizer = torch.optim.LBFGS(
        [parameters],
        max_iter=objective.iterations,
        max_eval=2 * objective.iterations,
        history_size=HISTORY_SIZE,
        line_search_fn="strong_wolfe",
    )
    optimizer.step(compute_loss)
    fitted = parameters.numpy(force=True)
    dense_weights = (dense_basis @ fitted[:split]).astype(np.float32)
    word_weights, wording_weights = np.split(
        (sparse_basis @ fitted[split:]).astype(np.float32), [features.tfidf.shape[1]]
    )
    bias = BIAS_SCALE * dense_weights[-1]
    return LinearHead(
        dense_weights[:-1], word_weights, wording_weights, bias, features.wording_hashes, objective.is_multilabel
    )


def add_gates(head: LinearHead, features: Features, targets: Array, current_logits: Array) -> LinearHead:
    """Return `head` with gates that are open exactly for the true `targets`, shape (text_count, GATE_COUNT)."""
    for gate in np.flatnonzero((targets != (current_logits > 0)).any(axis=0)).tolist():
        expected, current = targets[:, [gate]], current_logits[:, [gate]]
        offset = 0 if current.any() else GATE_OFFSET  # An unused gate has a logit of 0.
        weights = np.where(expected | (current > 0), GATE_WEIGHT, 1)[:, 0]
        fitted = fit_linear(features, expected, weights, GATE_SIGMOID, offsets=current + offset)
        fitted.bias[:] += offset
        head = head.add_outputs(fitted, gate)
    return head


def _select_sparse_features(features: Features, sparse: csr_array, max_count: int, objective: Objective) -> csr_array:
    """Return a matrix that selects and scales the columns of `sparse`, shape (column_count, selected_count)."""
    frequencies, word_count = np.bincount(sparse.indices, minlength=sparse.shape[1]), features.tfidf.shape[1]
    idf = 1 + np.log((1 + sparse.shape[0]) / (1 + frequencies))
    scales = (
        objective.wording_scale
        * idf
        / np.sqrt(
            np.average(idf[word_count:] ** 2, weights=frequencies[word_count:] + 1e-9)
            if len(features.wording_hashes)
            else 1
        )
    )
    scales[:word_count] = objective.tfidf_scale if len(features.wording_hashes) else TFIDF_SCALE_WITHOUT_WORDING
    selected = np.argsort(-frequencies, kind="stable")[: min(max_count, max(np.count_nonzero(frequencies), 1))]
    cells = selected, np.arange(len(selected))
    return csr_array((scales[selected].astype(np.float32), cells), shape=(len(scales), len(selected)))
