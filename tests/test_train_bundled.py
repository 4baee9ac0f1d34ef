"""The decisions of tools/train_bundled.py. Its runs are too long for a test."""

import importlib.util
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from yolocli.models.formats import weights

ROOT = Path(__file__).parents[1]
spec = importlib.util.spec_from_file_location("train_bundled", ROOT / "tools" / "train_bundled.py")
script = importlib.util.module_from_spec(spec)
spec.loader.exec_module(script)


@pytest.mark.parametrize(
    ("name", "coco", "voc", "words"),
    [
        ("standard", 25, 73, "It may replace"),
        ("standard", 24.9, 80, "Keep the bundled model: it is under 25 AP on COCO."),
        ("standard", 30, 72.9, "Keep the bundled model: it loses more than 1 point on VOC."),
        ("fast", 13, 73, "It may replace"),
        ("fast", 12.9, 72.9, "under 13 AP on COCO and it loses"),
    ],
)
def test_a_student_must_pass_on_both_data_sets(name, coco, voc, words):
    assert words in script.verdict(name, coco, voc, bundled_voc=74)


def test_a_stage_is_started_then_resumed_then_skipped(monkeypatch):
    arguments = script.parse_arguments([".", ".", "-o", "out"])
    assert "--resume" not in script.train_command(script.TEACHER, arguments)
    Path("out/teacher").mkdir(parents=True)
    Path("out/teacher/last.safetensors").touch()
    assert "--resume" in script.train_command(script.TEACHER, arguments)
    with pytest.raises(SystemExit, match="3"):
        script.train((script.TEACHER,), arguments, deadline=0)

    small = ROOT / "tests" / "released" / "format-1.safetensors"
    info = replace(weights.read_info(small), classes=("cup", "couch"))
    weights.save(Path("out/teacher/best.safetensors"), info, {"model": weights.read_tensors(small, "model")})
    script.save_result(script.TEACHER, Path("out"))
    assert weights.read_info(Path("out/teacher.safetensors")).classes == ("sofa", "cup")
    picture = torch.rand(1, 3, 64, 64)
    before, after = (weights.load_network(path)(picture) for path in (small, Path("out/teacher.safetensors")))
    torch.testing.assert_close(after, (before[0], before[1].flip(-1)), rtol=0.01, atol=1e-5)
    monkeypatch.setattr(script.subprocess, "Popen", lambda *_, **__: pytest.fail("a finished stage ran again"))
    script.train((script.TEACHER,), arguments, deadline=math.inf)
