"""A trained model works at the threshold that it is saved with."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from shapes import make_voc

from yolocli.data.dataset import Dataset, Sample
from yolocli.evaluation.threshold import Counts, at_threshold, total
from yolocli.geometry.detections import Detections
from yolocli.models import bundled
from yolocli.models.network import Network
from yolocli.training.calibration import best_thresholds, logit, shifted_detections, shifted_network
from yolocli.training.checkpoint import read_checkpoint
from yolocli.training.runs import resume_run, start_run
from yolocli.training.settings import Settings

pytestmark = pytest.mark.usefixtures("one_thread", "no_curves")
CLASSES = ("faint", "absent")


def test_a_class_that_ranks_well_but_scores_low_is_brought_to_the_threshold():
    box, no = np.array([[10.0, 10, 50, 50]]), np.zeros(1, bool)
    dataset = Dataset(CLASSES, [Sample(Path("a.jpg"), (200, 200), box, np.zeros(1, int), no, no)] * 20)
    found = [Detections(np.r_[box, box + 100], np.array([0.04, 0.007]), np.zeros(2, int), CLASSES)] * 20
    assert at_threshold(dataset, found, 0.2) == {"faint": Counts(0, 0, 20)}

    thresholds = best_thresholds(dataset, found, np.full(2, 0.2), np.full(2, 0.2), doubt=1)
    assert thresholds[1] == pytest.approx(0.2)
    shifted = [shifted_detections(one, logit(0.2) - logit(thresholds)) for one in found]
    assert at_threshold(dataset, shifted, 0.2) == {"faint": Counts(20, 0, 20)}


def test_shifts_go_into_a_copy_of_the_network_and_move_no_box():
    network, picture = Network(bundled.fast(2)).eval(), torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        boxes, scores = shifted_network(network, [2.0, -1.0])(picture)
        own_boxes, own_scores = network(picture)
    torch.testing.assert_close(boxes, own_boxes)
    torch.testing.assert_close(scores.logit(), own_scores.logit() + torch.tensor([2.0, -1.0]), atol=1e-3, rtol=0)


def test_the_head_alone_learns_to_find_new_classes_at_the_saved_threshold(yolo):
    data = make_voc(Path("voc"), 30)
    trainer = start_run(Settings((str(data),), model="fast", epochs=30, imgsz=128), Path("run"), "cpu")
    assert trainer.position.new_classes == [0, 1]
    assert list(trainer.fit_head())
    trainer.validate()
    result = yolo("eval", data, "--model", "run/best.safetensors", "--engine", "torch", "--json", "--no-save")
    found = total(Counts(**counts) for counts in json.loads(result.out)["counts"].values())
    assert found.recall > 0.6 and found.precision > 0.3


def test_a_run_that_stops_while_the_head_learns_does_that_again():
    settings = Settings((str(make_voc(Path("voc"), 6)),), model="fast", epochs=3, imgsz=64)
    trainer = start_run(settings, Path("run"), "cpu")
    assert not list(trainer.fit_head(interrupted=lambda: True))
    trainer = resume_run(*read_checkpoint(Path("run")), Path("run"), "cpu")
    assert list(trainer.fit_head())
    assert read_checkpoint(Path("run"))[1] == replace(trainer.position, head_lr=0)
