import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from media import SAMPLE, sample_picture

from yolocli import Detector, YoloError
from yolocli.engines.openvino import compile_model, convert
from yolocli.engines.openvino.outlines import from_bundled_outline
from yolocli.engines.openvino.rewrites import taking_bytes
from yolocli.models.bundled import standard
from yolocli.models.catalog import BUNDLED
from yolocli.models.formats import weights
from yolocli.models.loading import open_model
from yolocli.models.network import Network, to_input
from yolocli.training.transfer import with_classes


@torch.no_grad()
def test_a_backbone_with_tensorflow_s_padding_converts():
    network = Network(standard(2, "tf_mobilenetv3_small_minimal_100")).train()
    picture = cv2.resize(sample_picture(), (160, 96))[None]
    for _ in range(30):  # with batch norm's first statistics, the picture would hardly reach the output
        network(to_input(torch.tensor(picture)))
    boxes = compile_model(convert(network.eval()), list(picture.shape), streams=1, bfloat16=False)(picture)[0]
    np.testing.assert_allclose(boxes, network(to_input(torch.tensor(picture)))[0], atol=0.01)


def test_a_network_that_openvino_cannot_convert_is_refused():
    class Uncommon(torch.nn.Module):
        def forward(self, images):
            return images.digamma()

    with pytest.raises(YoloError, match="--engine torch"):
        convert(Uncommon())


@pytest.mark.parametrize("name", BUNDLED)
@torch.no_grad()
def test_a_bundled_outline_computes_what_torch_does_for_other_weights_and_classes(name):
    """If this fails after a change to the network, run tools/prepare_bundled.py."""
    bundled = open_model(name)
    info = replace(bundled.info, architecture=with_classes(bundled.info.architecture, 3), classes=("a", "b", "c"))
    network, trained = Network(info.architecture).eval(), bundled.network().state_dict()
    torch.manual_seed(0)
    for key, tensor in network.state_dict().items():
        tensor.copy_(trained[key][: len(tensor)] * (1 + torch.rand(tensor.shape) / 50) if tensor.ndim else 0)
    weights.save(Path("tuned.safetensors"), info, {"model": network.state_dict()})
    picture = cv2.resize(sample_picture(), (96, 160))[None]
    graph = taking_bytes(from_bundled_outline(open_model("tuned.safetensors")))
    found = compile_model(graph, list(picture.shape), streams=1, bfloat16=False)(picture).to_tuple()
    for ours, true in zip(found, network(to_input(torch.tensor(picture))), strict=True):
        np.testing.assert_allclose(ours, true, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("damage", [None, torch.zeros(3), torch.zeros(25)])
def test_weights_that_do_not_fit_a_bundled_outline_are_refused(damage):
    model = open_model("fast")
    state = weights.read_tensors(model.file, "model") | {"layers.14.conv.bias": damage}
    weights.save(Path("m.safetensors"), model.info, {"model": {k: v for k, v in state.items() if v is not None}})
    with pytest.raises(YoloError, match="do not fit"):
        Detector("m.safetensors", device="cpu")


def test_a_first_run_needs_neither_torch_nor_the_network(monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    program = f"""
import sys
def forbid(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.fork"):
        print(event)
sys.addaudithook(forbid)
from yolocli import Detector
next(Detector("fast", engine="openvino").stream({str(SAMPLE)!r}))
print([name for name in ("torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
