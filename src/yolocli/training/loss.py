"""The loss of a grid head."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from yolocli.boxes import generalized_iou
from yolocli.models.network import Prediction
from yolocli.training.assignment import Targets

BOX_WEIGHT = 2.5


def detection_loss(prediction: Prediction, targets: Targets, min_score: float = 0) -> dict[str, Tensor]:
    """Cross-entropy on every score, and GIoU on each box in proportion to its cell's target score."""
    weights = targets.scores.amax(-1)  # [B, N]
    responsible = weights > min_score
    total = weights[responsible].sum().clamp(min=1)
    misfit = 1 - generalized_iou(prediction.boxes[responsible], targets.boxes[responsible])
    return {
        "box": BOX_WEIGHT * (misfit * weights[responsible]).sum() / total,
        "class": binary_cross_entropy_with_logits(prediction.logits, targets.scores, reduction="sum") / total,
    }
