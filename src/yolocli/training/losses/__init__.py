"""One loss for each kind of head. Each gives its terms by name, to be added up."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from yolocli.data.render import Batch
from yolocli.models.heads import AnchorHead, GridHead, YoloV1Head
from yolocli.models.network import Network
from yolocli.training.losses.assignment import assign
from yolocli.training.losses.grid import grid_loss, predict
from yolocli.training.losses.yolov1 import yolov1_loss
from yolocli.training.losses.yolov3 import yolov3_loss


def network_loss(network: Network, maps: list[Tensor], batch: Batch) -> dict[str, Tensor]:
    row, head = next(iter(network.heads.items()))
    if isinstance(head, GridHead):
        prediction = predict(network, maps)
        return grid_loss(prediction, assign(prediction, batch.boxes, batch.class_ids))
    if isinstance(head, YoloV1Head):
        return yolov1_loss(head, maps[row], batch.boxes, batch.class_ids)
    if isinstance(head, AnchorHead):
        scales = [
            yolov3_loss(h, maps[r], batch.boxes, batch.class_ids)
            for r, h in network.heads.items()
            if isinstance(h, AnchorHead)
        ]
        return {name: sum((scale[name] for scale in scales[1:]), first) for name, first in scales[0].items()}
    return {"class": cross_entropy(maps[row].float().flatten(1), batch.class_ids[:, 0], ignore_index=-1)}
