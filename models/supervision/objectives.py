"""The losses of a linear head, each with its penalty and feature scales."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from topicd.models.supervision.head import MIN_LOGIT


class Objective(NamedTuple):
    compute_loss: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
    """From logits, targets and weights to the weighted loss, and its gradient with respect to the logits."""
    compute_curvature: Callable[[int], float]
    """From the output count to the typical second derivative of one example's loss, for the preconditioner."""
    inverse_penalty: float
    iterations: int = 15
    wording_scale: float = 0.8
    """Like `tfidf_scale`, relative to the context vector's unit length."""
    tfidf_scale: float = 0.6
    """Applies only beside wording, which includes the words."""
    logit_scale: float = 1
    """Converts the fitted outputs to logits."""

    @property
    def is_multilabel(self) -> bool:
        return self.compute_loss is _compute_sigmoid_loss


def _compute_softmax_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    log_scores = logits.log_softmax(dim=1)
    loss = -((log_scores * targets).sum(dim=1, keepdim=True) * weights).sum()
    return loss, log_scores.clamp_(min=MIN_LOGIT).exp_().sub_(targets).mul_(weights)


def _compute_sigmoid_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    loss = binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
    return loss, logits.clamp_(min=MIN_LOGIT).sigmoid_().sub_(targets).mul_(weights)


def _compute_squared_hinge_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """One against the rest. The margins are at 0 and 2, so that zero weights suit every topic but a text's own."""
    deficits, excesses = (2 - logits).clamp_(min=0), logits.clamp_(min=0)
    excess_gradient, deficit_gradient = excesses * (1 - targets) * weights, deficits * targets * weights
    return (excess_gradient * excesses + deficit_gradient * deficits).sum() / 2, excess_gradient - deficit_gradient


SOFTMAX = Objective(_compute_softmax_loss, lambda count: 0.03 / count**0.5, 20.0)
SIGMOID = Objective(_compute_sigmoid_loss, lambda _: 0.02, 4.0)
GATE_SIGMOID = SIGMOID._replace(inverse_penalty=100.0, iterations=60)
SHORT_TEXT_SOFTMAX = SOFTMAX._replace(inverse_penalty=8.0, iterations=25, tfidf_scale=0)  # TF-IDF would overfit.
SQUARED_HINGE = Objective(
    _compute_squared_hinge_loss,
    lambda count: 0.5 / count**0.5,
    inverse_penalty=0.25,
    iterations=20,
    wording_scale=3.6,
    tfidf_scale=2.0,
    logit_scale=5.0,
)


def select_objective(*, is_multilabel: bool) -> Objective:
    return SIGMOID if is_multilabel else SOFTMAX
