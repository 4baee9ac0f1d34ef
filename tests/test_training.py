import itertools
import json
import math
from pathlib import Path

import pytest
import torch
from shapes import make_voc

from yolocli import YoloError
from yolocli.models import catalog, weights
from yolocli.models.network import Prediction
from yolocli.training.assignment import Targets, assign
from yolocli.training.checkpoint import read_checkpoint
from yolocli.training.distillation import regrid
from yolocli.training.loop import Trainer
from yolocli.training.loss import detection_loss
from yolocli.training.optimiser import orthogonalise
from yolocli.training.settings import Settings
from yolocli.training.start import with_classes

TINY = {"model": "fast", "batch": 4, "imgsz": 96, "epochs": 100}


def test_train_then_eval_then_detect(yolo):
    data = make_voc(Path("voc"), 40)
    outcome = yolo("train", data, "--fast", "--epochs", 12, "--batch", 8, "--imgsz", 128, "--device", "cpu")
    assert outcome.code == 0, outcome.err
    assert sorted(path.name for path in Path("runs/train").iterdir()) == ["best.safetensors", "last.safetensors"]
    result = json.loads(yolo("eval", data, "--model", "runs/train/last.safetensors", "--json").out)
    assert (result["rule"], result["images"], list(result["ap"])) == ("voc07", 10, ["blue", "red"])
    assert result["map"] > 80
    yolo("train", data, "-o", "runs/train").refused("--resume")
    yolo("train", "--resume", "--batch", 2).refused("batch")
    assert "finished" in yolo("train", "--resume").err
    assert "held-out mAP" in yolo("train", "--resume", "--epochs", 12.5).err
    assert read_checkpoint(Path("runs/train"))[1].step == math.ceil(12.5 * 36 / 8)


def test_a_resumed_run_takes_the_same_steps():
    settings = Settings((str(make_voc(Path("voc"), 20)),), **TINY)
    trainer = Trainer(settings, Path("run"), "cpu")
    steps = iter(trainer)
    list(itertools.islice(steps, 2))
    trainer.save()
    expected = [report.losses for report in itertools.islice(steps, 3)]
    saved, position = read_checkpoint(Path("run"))
    resumed = itertools.islice(Trainer(saved, Path("run"), "cpu", position), 3)
    assert [report.losses for report in resumed] == [pytest.approx(losses, rel=1e-4) for losses in expected]


def test_a_student_comes_to_resemble_its_teacher():
    data = make_voc(Path("voc"), 20, names=("cat", "dog"))
    trainer = Trainer(Settings((str(data),), scratch=True, teacher="standard", **TINY), Path("run"), "cpu")
    losses = [report.losses["features"] for report in itertools.islice(trainer, 16)]
    assert sum(losses[-3:]) < 0.95 * sum(losses[:3])


def test_early_layers_of_a_backbone_stay_fixed_and_a_wild_loss_stops_the_run():
    trainer = Trainer(Settings((str(make_voc(Path("voc"), 20)),), **TINY | {"model": "standard"}), Path("run"), "cpu")
    before = {name: value.clone() for name, value in trainer.network.backbone.body.state_dict().items()}
    next(iter(trainer))
    changed = {
        name for name, value in trainer.network.backbone.body.state_dict().items() if not value.equal(before[name])
    }
    assert {name[:8] for name in changed} == {f"blocks.{stage}" for stage in (3, 4, 5, 6)}
    trainer.network.blocks()[0].conv.weight.data.fill_(torch.nan)
    with pytest.raises(YoloError, match="not finite"):
        next(iter(trainer))
    assert all(value.isfinite().all() for value in weights.read_tensors(Path("run/last.safetensors"), "live").values())


def test_new_classes_keep_what_was_known():
    old, classes = weights.load_network(catalog.locate("fast")), weights.read_info(catalog.locate("fast")).classes
    images = torch.rand(1, 3, 64, 64)
    boxes, scores = with_classes(old, classes, ("new", "person")).eval()(images)
    torch.testing.assert_close((boxes, scores[..., 1]), (old(images)[0], old(images)[1][..., 14]))


def test_assignment_worked_by_hand():
    centres = torch.tensor([[10.0, 10], [30, 10], [90, 10]])
    predicted = torch.tensor([[[0.0, 0, 40, 20], [0, 0, 40, 10], [0, 0, 40, 20]]])
    boxes, class_ids = torch.tensor([[[0.0, 0, 40, 20], [0, 0, 100, 20]]]), torch.tensor([[1, -1]])
    targets = assign(Prediction(predicted, torch.zeros(1, 3, 2), centres), boxes, class_ids)
    # The first cell fits, the second has IoU 1/2, and the third lies outside. The second object is padding.
    torch.testing.assert_close(targets.scores[0], torch.tensor([[0, 1], [0, 0.5**5], [0, 0]]))
    assert targets.boxes[0, :2].tolist() == [[0, 0, 40, 20]] * 2


def test_loss_worked_by_hand():
    prediction = Prediction(torch.tensor([[[0.0, 0, 10, 5]] * 2]), torch.zeros(1, 2, 1), None)
    losses = detection_loss(prediction, Targets(torch.tensor([[[0.0, 0, 10, 10]] * 2]), torch.tensor([[[1.0], [0]]])))
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {"box": 1.25, "class": 2 * math.log(2)}
    )


def test_regrid_gathers_the_cells_that_overlap():
    coarse, fine = torch.tensor([100.0, 200]), torch.arange(32.0)  # 1x2 cells of 32 pixels, 4x8 of 8
    cells = regrid(torch.cat((coarse, fine)).view(1, -1, 1), (32, 64), [32, 8], 16)
    assert cells[0, 6, :, 0].tolist() == [200, 20, 21, 28, 29]  # row 1, column 2


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_orthogonalise_evens_out_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(-1, 0, shape[1])
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train", "nothing to train on"),
        ("train nowhere", "No data set"),
        ("train --resume", "no checkpoint"),
        ("train voc --time 0", "more than 0"),
        ("train voc --backbone nonesuch", "Unknown backbone"),
        ("train voc --fast --teacher fast", "does not know blue"),
        ("eval voc --fast", "knows none"),
    ],
)
def test_bad_input_gets_one_line(yolo, arguments, words):
    make_voc(Path("voc"), 4)
    yolo(*arguments.split()).refused(words)
    assert not Path("runs").exists()
