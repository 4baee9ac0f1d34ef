import itertools
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import on_gpu
from media import candidates, sample_picture
from PIL import Image
from shapes import make_voc

from yolocli import Detector, YoloError
from yolocli.data.splits import Splits
from yolocli.geometry.boxes import iou
from yolocli.jobs.train import given_settings
from yolocli.models import bundled
from yolocli.models.catalog import CATALOG
from yolocli.models.formats import weights
from yolocli.models.layers import Architecture, Conv
from yolocli.models.loading import open_model
from yolocli.models.network import Network
from yolocli.training.calibration import logit
from yolocli.training.checkpoint import read_checkpoint
from yolocli.training.distillation import regrid, taps
from yolocli.training.loop import Trainer
from yolocli.training.optimiser import orthogonalise
from yolocli.training.run_folder import read_log
from yolocli.training.runs import resume_run, start_run
from yolocli.training.settings import Settings
from yolocli.training.start import starting_point
from yolocli.training.training_data import evenly_spread
from yolocli.training.validation import as_released

pytestmark = pytest.mark.usefixtures("one_thread")
TINY = {"batch": 4, "imgsz": 96, "epochs": 100}


def untrained(path, table):
    """A weights file for the two shapes' classes."""
    torch.manual_seed(0)
    weights.save(path, CATALOG["fast"].describe(table, ("blue", "red")), {"model": Network(table).state_dict()})
    return str(path)


@pytest.fixture
def narrow():
    """`fast`'s table with 16 channels. The real one spends most of a step on so few pictures in its optimiser."""
    table = bundled.fast(2)
    layers = (replace(layer, filters=16) if isinstance(layer, Conv) and layer.norm else layer for layer in table.layers)
    return untrained(Path("narrow.safetensors"), replace(table, layers=tuple(layers)))


def start(folder="run", pictures=20, names=("blue", "red"), **settings):
    data = Path("voc") if Path("voc").exists() else make_voc(Path("voc"), pictures, names)
    return start_run(Settings((str(data),), **TINY | settings), Path(folder), "cpu")


def resume():
    return resume_run(*read_checkpoint(Path("run")), Path("run"), "cpu")


def test_train_then_eval_then_detect(yolo, monkeypatch):
    monkeypatch.setattr("yolocli.training.loop.VALIDATE_AT", (0.5, 1.0))
    data = make_voc(Path("voc"), 40)
    trunk = (Conv(16, 7, stride=4), Conv(16, 3, stride=2), Conv(32, 3, stride=2), Conv(32, 3))
    shallow = untrained(Path("shallow.safetensors"), Architecture((*trunk, *bundled.predict(2, 3))))
    options = ("--epochs", 40, "--lr", 0.01, "--batch", 8, "--imgsz", 128, "--device", "cpu")
    outcome = yolo("train", data, "--model", shallow, *options)
    assert outcome.code == 0, outcome.err
    assert {path.name for path in Path("runs/train").iterdir()} == {
        "best.safetensors",
        "last.safetensors",
        "settings.json",
        "log.csv",
        "curves.png",
        "samples.jpg",
    }
    assert "36 to learn from, 4 to validate on" in outcome.err
    result = json.loads(yolo("eval", data, "--model", "runs/train/last.safetensors", "--json").out)
    assert (result["rule"], result["images"], list(result["ap"])) == ("voc07", 10, ["blue", "red"])
    assert result["map"] > 80
    assert Image.open("runs/eval/precision-recall.png").height > 100
    yolo("train", data, "-o", "runs/train").refused("--resume")
    yolo("train", "--resume", "--batch", 2).refused("batch")
    yolo("train", make_voc(Path("other"), 4), "--resume").refused("other data")
    Path("runs/foreign").mkdir()
    Path("runs/foreign/last.safetensors").write_text("not ours")
    assert "finished" in yolo("train", "--resume").err
    assert "validation mAP" in yolo("train", "--resume", "--epochs", 40.5).err
    assert read_checkpoint(Path("runs/train"))[1].step == math.ceil(40.5 * 36 / 8)

    harm = yolo("train", data, "--model", "runs/train/best.safetensors", "--epochs", 1, "--lr", 1, "-o", "runs/bad")
    assert "did not improve" in harm.err
    kept, first = (weights.read_tensors(Path("runs", run, "best.safetensors"), "model") for run in ("bad", "train"))
    del kept["layers.4.conv.bias"], first["layers.4.conv.bias"]  # the scores are calibrated anew
    torch.testing.assert_close(kept, first)


def test_validation_runs_the_model_that_users_get(yolo, monkeypatch, no_curves):
    detectors = []
    monkeypatch.setattr(
        "yolocli.training.loop.as_released", lambda *parts: detectors.append(as_released(*parts)) or detectors[-1]
    )
    data = make_voc(Path("voc"), 4, names=("cat", "person"))
    assert yolo("train", data, "--fast", "--epochs", 0.1, "--batch", 2, "--imgsz", 64, "--device", "cpu").code == 0
    saved = Detector("runs/train/best.safetensors", device="cpu", engine="torch", precision="int8")
    kept = [detector for detector in detectors if detector.model.info.input_ranges == saved.model.info.input_ranges]
    validated, released = (candidates(detector.engine, sample_picture()) for detector in (kept[-1], saved))
    np.testing.assert_array_equal(validated.boxes, released.boxes)
    shifts = read_checkpoint(Path("runs/train"))[1].shifts
    np.testing.assert_allclose(logit(validated.scores) + shifts, logit(released.scores), atol=1e-4)


def test_torch_s_int8_agrees_with_openvino_s(fast):
    simulator, exact = (Detector("fast", device="cpu", engine="torch", precision=kind) for kind in ("int8", "auto"))
    assert (str(simulator.engine), str(exact.engine)) == ("torch simulated int8", "torch float32")
    real, simulated, unrounded = (
        candidates(detector.engine, sample_picture()) for detector in (fast, simulator, exact)
    )
    assert np.abs(simulated.scores - real.scores).mean() < 0.5 * np.abs(unrounded.scores - real.scores).mean()
    assert iou(simulated.boxes, real.boxes)[real.scores.max(1) > 0.1].min() > 0.95


def test_slow_validation_gives_way_to_learning_but_for_the_last(monkeypatch, narrow, no_curves):
    monkeypatch.setattr("yolocli.training.loop.TRAINING_PER_VALIDATION", 1e6)
    reports = start(model=narrow, seconds=1e6, epochs=0.88).train()
    assert [report.score is not None for report in reports] == [True, False, False, True]


def test_a_resumed_run_takes_the_same_steps(narrow):
    trainer = start(model=narrow, lr=0.01)
    steps = trainer.train()
    list(itertools.islice(steps, 2))
    trainer.save()
    expected = [report.losses for report in itertools.islice(steps, 3)]
    resumed = itertools.islice(resume().train(), 3)
    assert [report.losses for report in resumed] == [pytest.approx(losses, rel=1e-4) for losses in expected]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's mapped files")
def test_a_resumed_run_keeps_no_tensor_mapped_on_its_checkpoint(narrow):
    """Windows refuses to replace a file that is mapped."""
    trainer = start(model=narrow)
    next(trainer.train())
    trainer.save()
    resumed = resume()
    assert resumed.state.optimiser.state_dict()
    assert str(Path("run/last.safetensors").resolve()) not in Path("/proc/self/maps").read_text()


def test_a_student_comes_to_resemble_its_teacher(narrow):
    trainer = start(names=("cat", "dog"), model=narrow, teacher="fast", lr=0.01, epochs=40)
    losses = [report.losses["features"] for report in itertools.islice(trainer.train(), 16)]
    assert sum(losses[-3:]) < 0.95 * sum(losses[:3])


def test_each_table_is_tapped_at_the_trunk_and_before_the_coarse_predictions():
    for table in (bundled.standard(2), open_model("standard").info.architecture):
        with torch.device("meta"):
            network = Network(table)
        stride_32_head, stride_16_head, _ = network.heads
        assert taps(network, network) == [1, stride_32_head - 2, stride_16_head - 2]
        assert [network.stride(row) for row in taps(network, network)] == [16, 32, 16]


def test_early_layers_of_a_backbone_stay_fixed_and_a_wild_loss_stops_the_run():
    trainer = start(model="standard")
    network = trainer.state.network
    before = {name: value.clone() for name, value in network.backbone.body.state_dict().items()}
    next(trainer.train())
    changed = {name for name, value in network.backbone.body.state_dict().items() if not value.equal(before[name])}
    assert {name[:8] for name in changed} == {f"blocks.{stage}" for stage in (3, 4, 5, 6)}
    network.blocks()[0].conv.weight.data.fill_(torch.nan)
    with pytest.raises(YoloError, match="not finite"):
        next(trainer.train())
    with pytest.raises(YoloError, match="no longer finite"):
        trainer.save()
    assert all(value.isfinite().all() for value in weights.read_tensors(Path("run/last.safetensors"), "live").values())


def test_new_classes_start_from_the_old_ones_of_that_name_or_look():
    Path("data").mkdir()
    Image.fromarray(sample_picture()).save("data/a.jpg")
    Path("data/classes.txt").write_text("couch\nmoggy\nunseen\n")
    Path("data/a.txt").write_text("1 0.72 0.5 0.56 1\n")
    network, _ = starting_point(Settings(("data",), model="fast"), Splits(Path("data")).read("train"))
    images = torch.rand(1, 3, 64, 64)
    (boxes, scores), (old_boxes, old_scores) = network.eval()(images), open_model("fast").network()(images)
    torch.testing.assert_close((boxes, scores[..., :2]), (old_boxes, old_scores[..., [17, 7]]))  # sofa and cat


KILLED_AT_STEP_12 = """
import os
from yolocli.cli import main
from yolocli.training import loop, run_folder
step, run_folder.plot_curves = loop.Trainer.step, lambda *arguments: None
loop.Trainer.step = lambda self, batch: os.kill(os.getpid(), 9) if self.position.step == 12 else step(self, batch)
main()
"""


def test_ctrl_c_saves_and_a_kill_resumes(yolo, monkeypatch, narrow, no_curves):
    def step_with_ctrl_c(trainer, batch):
        if trainer.position.step == 4:
            signal.raise_signal(signal.SIGINT)
        return step(trainer, batch)

    step = Trainer.step
    monkeypatch.setattr(Trainer, "step", step_with_ctrl_c)
    command = ("train", make_voc(Path("voc"), 20), "--model", narrow, "--imgsz", 64, "--batch", 4, "--epochs", 6)
    assert yolo(*command, "-o", "run").code == 128 + signal.SIGINT
    assert read_checkpoint(Path("run"))[1].step == 5

    killed = subprocess.run([sys.executable, "-c", KILLED_AT_STEP_12, *map(str, command), "-o", "run", "--resume"])
    assert killed.returncode == -signal.SIGKILL
    assert (read_checkpoint(Path("run"))[1].step, len(read_log(Path("run")))) == (9, 12)
    assert yolo("train", "--resume", "-o", "run").code == 0
    assert [int(row["step"]) for row in read_log(Path("run"))] == list(range(1, 28))


def test_two_processes_share_a_run():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    options = ["--imgsz=64", "--batch=4", "--epochs=1", "--freeze=0.5", "--device=cpu"]
    run = subprocess.run(
        [*torchrun, "-m", "yolocli", "train", make_voc(Path("voc"), 13), *options],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("2 processes") == run.stderr.count("Best") == 1
    assert [path.name for path in Path("runs").iterdir()] == ["train"]
    assert read_checkpoint(Path("runs/train"))[1].step == 3


@pytest.mark.parametrize("device", [on_gpu("cuda")])
def test_training_on_a_gpu(yolo, device):
    data = make_voc(Path("voc"), 40, names=("cat", "dog"))
    options = ("--teacher", "standard", "--lr", 0.002, "--imgsz", 128, "--epochs", 40, "--device", device)
    assert yolo("train", data, "--fast", *options).code == 0
    scored = yolo("eval", data, "--model", "runs/train/best.safetensors", "--device", device, "--json", "--no-save")
    assert json.loads(scored.out)["map"] > 80  # on ten test pictures, where validation has four


def test_a_checkpoint_of_format_1_goes_on():
    released = Path(__file__).parent / "released" / "format-1.safetensors"
    Path("run").mkdir()
    shutil.copy(released, "run/last.safetensors")
    shutil.copy(released, "teacher.safetensors")
    make_voc(Path("voc"), 8)
    settings, position = read_checkpoint(Path("run"))
    trainer = resume_run(settings.resumed_with({"epochs": 9}), position, Path("run"), "cpu")
    for name, part in trainer.state.parts.items():
        torch.testing.assert_close(part.state_dict(), weights.read_tensors(released, name), rtol=0, atol=0)
    assert next(trainer.train()).images == 5 * 4


def test_a_transformer_is_a_backbone_and_a_teacher(narrow):
    next(start("vit", pictures=8, backbone="test_vit", scratch=True).train())
    student = start(model=narrow, teacher="vit/last.safetensors")
    assert len(student.state.objective.adapters) == 4
    assert next(student.train()).losses["features"] > 0
    converted, plain = (
        candidates(Detector("vit/last.safetensors", device="cpu", engine=engine).engine, sample_picture())
        for engine in ("openvino", "torch")
    )
    torch.testing.assert_close(converted.boxes, plain.boxes, rtol=0, atol=0.05)


def test_only_the_given_options_become_settings_and_zero_is_one():
    Path("teacher.safetensors").touch()
    options = {"data": ["voc"], "extra": (), "model": "fast", "teacher": "teacher.safetensors", "device": "cpu"}
    assert given_settings(options | {"freeze": 0.0, "seed": 0, "scratch": False, "lr": None}) == {
        "data": (str(Path("voc").resolve()),),
        "model": "fast",
        "teacher": str(Path("teacher.safetensors").resolve()),
        "freeze": 0,
        "seed": 0,
    }


def test_evenly_spread_stays_within_its_limit():
    assert [evenly_spread(list(range(count)), 3) for count in (0, 3, 4, 7)] == [[], [0, 1, 2], [0, 2], [0, 3, 6]]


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
        ("train nowhere", "no data set"),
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


def test_the_default_rate_follows_what_is_left_to_learn():
    outcomes = []
    for name, box in (("cat", "0.72 0.5 0.56 1"), ("ear", "0.55 0.1 0.1 0.1")):
        Path(name).mkdir()
        Path(name, "classes.txt").write_text("thing\n")
        for number in range(3):
            Image.fromarray(sample_picture()).save(f"{name}/{number}.jpg")
            Path(name, f"{number}.txt").write_text(f"0 {box}\n")
        trainer = start_run(Settings((name,), model="fast"), Path(name, "run"), "cpu")
        trainer.choose_what_learns()
        outcomes.append(
            (trainer.settings.lr, trainer.position.new_classes, trainer.state.network.blocks()[0].norm.training)
        )
    assert outcomes == [(3e-5, [], False), (3e-4, [0], False)]
