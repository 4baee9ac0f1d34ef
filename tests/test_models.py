import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from yolocli import YoloError
from yolocli.geometry.framing import Framing
from yolocli.models import bundled, catalog
from yolocli.models.formats import weights
from yolocli.models.heads import GridHead
from yolocli.models.layers import Architecture, Conv, Grid, Upsample
from yolocli.models.model import ModelInfo
from yolocli.models.network import Network
from yolocli.models.rounding import balanced_round


def test_fast_has_nine_convolutions_and_no_other_weights():
    network = weights.load_network(catalog.bundled_file("fast")).fold_norms()
    weighted = [module for module in network.modules() if list(module.parameters(recurse=False))]
    assert [type(module) for module in weighted] == [torch.nn.Conv2d] * 9


def test_fast_has_nine_convolutions_as_deployed(fast):
    kinds = [op.get_type_name() for op in fast.engine.graph.get_ops()]
    assert sum("Convolution" in kind or kind == "MatMul" for kind in kinds) == 9


def test_the_bundled_models_are_the_catalog_s_and_fit_in_30_mb():
    paths = {name: catalog.bundled_file(name) for name in catalog.BUNDLED}
    assert weights.read_info(paths["fast"]).architecture == bundled.fast(20)
    assert weights.read_info(paths["standard"]).architecture.backbone == bundled.standard(20).backbone
    assert sum(path.stat().st_size for path in paths.values()) < 30e6


def test_a_cell_predicts_distances_from_its_centre():
    raw = torch.zeros(1, 5, 2, 3)
    raw[0, :, 1, 2] = torch.tensor([1, 2, 3, 4, 1]).log()
    boxes, logits = GridHead(Grid(1), 16).boxes_and_logits(raw)
    assert boxes[0, 5].tolist() == pytest.approx([40 - 16, 24 - 32, 40 + 48, 24 + 64])
    assert logits.shape == (1, 6, 1)


def test_a_weights_file_rebuilds_its_network():
    network = Network(bundled.fast(2)).eval()
    info = ModelInfo(network.architecture, ("ünï", "b"), Framing((96, 96)), 0.4, ((0, 1.0),) * 9)
    weights.save(Path("m.safetensors"), info, {"model": network.state_dict()})
    assert weights.read_info(Path("m.safetensors")) == info
    images = torch.rand(1, 3, 64, 96)
    torch.testing.assert_close(weights.load_network(Path("m.safetensors")).fold_norms()(images), network(images))


def described(architecture, size=(64, 64)):
    model = {
        "architecture": architecture.to_dict(),
        "classes": ["a"],
        "framing": asdict(Framing(size)),
        "conf": 0.3,
        "input_ranges": [],
    }
    return {"yolocli_format": "1", "model": json.dumps(model)}


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "does not describe"),
        ({"yolocli_format": "99"}, "Upgrade"),
        ({"yolocli_format": "1", "model": "{"}, "damaged"),
        (described(bundled.fast(1)), "do not fit"),
        (described(Architecture((), "hf-hub:someone/something")), "Unknown backbone"),
        ({"yolocli_format": "1", "model": "[" * 100_000 + "]" * 100_000}, "nested too deeply"),
        ({"yolocli_format": "1", "model": " " * 3_000_000}, "over 2 MB"),
        (described(bundled.fast(1), (32_000, 32_000)), "limit is 2,048"),
        (described(Architecture((Conv(5),), size=(32_000, 32))), "limit is 2,048"),
        (described(Architecture((Upsample(400),))), "over the limit"),
        (described(Architecture((Conv(6000), Conv(6000, stride=64)), size=(64, 64))), "do not fit"),
        (described(Architecture((Conv(5, stride=0),))), "damaged"),
        (described(Architecture((Conv(6), Grid(2)))), "miscounted"),
    ],
)
def test_foreign_files_are_refused(metadata, message):
    safetensors.torch.save_file({"x": torch.zeros(1)}, "m.safetensors", metadata)
    with pytest.raises(YoloError, match=message):
        weights.load_network(Path("m.safetensors"))


def test_a_backbone_far_larger_than_the_file_is_not_built(monkeypatch):
    monkeypatch.setattr(weights, "SPARE_WEIGHTS", 1000)
    monkeypatch.setattr(weights, "read_tensors", lambda *arguments: pytest.fail("the network was built"))
    safetensors.torch.save_file({"x": torch.zeros(1)}, "m.safetensors", described(Architecture((), "resnet18")))
    with pytest.raises(YoloError, match="do not fit"):
        weights.load_network(Path("m.safetensors"))


def test_rounding_keeps_each_kernel_s_sum():
    weight = np.random.default_rng(0).uniform(0, 50, (8, 4, 3, 3))
    error = balanced_round(weight) - weight
    assert abs(error).max() < 1
    assert abs(error.sum((2, 3))).max() <= 0.5 < abs((weight.round() - weight).sum((2, 3))).max()
