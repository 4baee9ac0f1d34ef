import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hub_server import serving
from media import clip, sample_picture
from PIL import Image
from shapes import make_voc

from yolocli import Detector, YoloError
from yolocli.geometry.class_names import COCO
from yolocli.models.catalog import HUB, OPEN_VOCABULARY
from yolocli.models.formats.hub import checkpoint, store
from yolocli.models.formats.hub.open_vocabulary import PROMPTS
from yolocli.models.loading import open_model

EXACT = {"device": "cpu", "precision": "float32"}
NAMES = ["cat", "traffic cone", "dog"]


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives a family's folder, network, image processor and tokenizer. Transformers is imported only if needed."""
    models = {}

    def get(kind):
        pytest.importorskip("transformers")
        from hub_models import save_model

        if kind not in models:
            folder = tmp_path_factory.mktemp("model")
            models[kind] = (folder, *save_model(kind, folder))
        return models[kind]

    return get


def picture(width, height):
    return Image.fromarray(sample_picture()).resize((width, height))


def assert_among(found, boxes, scores, names):
    """Each of Transformers' detections is one of ours. Ours are cut to the picture."""
    boxes = boxes.numpy().clip(0, found.size * 2)
    seen = (boxes[:, 2:] - boxes[:, :2]).min(1) > 0.1
    wanted = [row for row in zip(boxes, scores.tolist(), names, seen, strict=True) if row[2] != "N/A" and row[3]]
    assert wanted
    for box, score, name, _ in wanted:
        same = (abs(found.boxes - box).max(1) < 0.02) & (found.names == name) & (abs(found.scores - score) < 2e-4)
        assert same.any(), (box, score, name)


# The sizes differ from the traced ones, and need no scaling, so that both see the same pixels.
@pytest.mark.parametrize(
    ("kind", "size", "settings"),
    [
        ("detr", (160, 96), {"size": {"shortest_edge": 96, "longest_edge": 160}}),
        ("padded detr", (64, 96), {}),
        ("yolos", (96, 160), {"size": {"shortest_edge": 96, "longest_edge": 160}}),
        ("rt_detr", (128, 128), {"size": {"height": 128, "width": 128}}),
        ("rt_detr_v2", (128, 64), {"do_resize": False, "pad_size": {"height": 128, "width": 128}}),
        ("d_fine", (128, 128), {"size": {"height": 128, "width": 128}}),
    ],
)
def test_a_family_finds_what_transformers_finds(saved, kind, size, settings):
    folder, network, processor, _ = saved(kind)
    detector = Detector(folder, conf=0, iou=1, imgsz=max(size), **EXACT)
    assert detector.classes == ("cat", "dog")
    inputs = processor(picture(*size), return_tensors="pt", **settings)
    with torch.no_grad():
        outputs = network(**inputs)
    # In training, boxes are shares of the padded picture.
    (theirs,) = processor.post_process_object_detection(outputs, 0, [inputs.pixel_values.shape[2:]])
    expected = theirs["boxes"], theirs["scores"], [network.config.id2label[n] for n in theirs["labels"].tolist()]
    assert_among(detector(picture(*size)), *expected)
    with pytest.raises(AssertionError):
        assert_among(detector(picture(*size).transpose(Image.FLIP_LEFT_RIGHT)), *expected)


@pytest.mark.parametrize(("kind", "size"), [("owlvit", (128, 128)), ("owlv2", (128, 80))])
def test_owl_finds_what_transformers_finds(saved, kind, size):
    folder, network, processor, tokenizer = saved(kind)
    detector = Detector(folder, classes=NAMES, conf=0, iou=1, imgsz=128, **EXACT)
    assert detector.classes == tuple(NAMES)
    pixels = processor(picture(*size), return_tensors="pt", size={"height": 128, "width": 128})
    texts = tokenizer([prompt.format(name) for name in NAMES for prompt in PROMPTS], padding=True, return_tensors="pt")
    with torch.no_grad():
        outputs = network(**pixels, **texts, interpolate_pos_encoding=True)
        queries = outputs.text_embeds.unflatten(1, (len(NAMES), -1)).mean(2)
        outputs.logits, _ = network.class_predictor(outputs.image_embeds.flatten(1, 2), queries)
    (theirs,) = processor.post_process_object_detection(outputs, 0, [size[::-1]])
    found = detector(picture(*size))
    assert len(found) <= len(theirs["boxes"])
    assert_among(found, theirs["boxes"], theirs["scores"], [NAMES[number] for number in theirs["labels"]])


@pytest.fixture
def copy(saved):
    """A folder of a model that the test may change."""
    return shutil.copytree(saved("yolos")[0], Path("model").absolute())


@pytest.fixture
def hub(copy, monkeypatch):
    from huggingface_hub import constants

    with serving(copy) as server:
        monkeypatch.setenv("YOLO_CACHE", str(Path("cache").absolute()))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(Path("downloads").absolute()),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": False,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield server


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_only_data_is_downloaded_and_later_runs_need_no_network_or_torch(yolo, hub, monkeypatch):
    (hub.folder / "pytorch_model.bin").write_text("a pickle")
    (hub.folder / "custom.py").write_text("raise SystemExit('remote code ran')")
    change_config(hub.folder, auto_map={"AutoConfig": "custom.Config", "AutoModelForObjectDetection": "custom.Model"})
    monkeypatch.setattr("yolocli.models.listing.HUB", {"hf:someone/model": HUB[OPEN_VOCABULARY]})
    assert json.loads(yolo("models", "--json").out)[-1]["weights"] == "not downloaded"
    picture(96, 64).save("a.png")
    command = ["detect", "a.png", "--model", "hf:someone/model", "--conf", "0", "--records", "-"]
    first = yolo(*command)
    assert json.loads(first.out)["detections"]
    assert json.loads(yolo("models", "--json").out)[-1]["weights"] == "on disk"
    fetched = {path.rpartition("/")[2] for path, _ in hub.requests if not path.startswith("/api/models/")}
    assert fetched == {"config.json", "preprocessor_config.json", "model.safetensors"}
    assert not any("torch" in agent for _, agent in hub.requests)  # which telemetry would add

    hub.requests.clear()
    shutil.rmtree("downloads")
    script = "import sys; sys.modules.update(torch=None, transformers=None); from yolocli.cli import main; main()"
    later = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    assert later.stdout == first.out, later.stderr
    assert not hub.requests


def test_what_the_hub_lacks_or_cannot_give_is_explained(hub, monkeypatch):
    with pytest.raises(YoloError, match="has no model someone/other"):
        Detector("hf:someone/other")
    change_config(hub.folder, model_type="bert", architectures=["BertModel"])
    with pytest.raises(YoloError, match="is a BertModel model, not a detector"):
        Detector("hf:someone/model")
    assert not any(path.endswith(".safetensors") for path, _ in hub.requests)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(YoloError, match="HF_HUB_OFFLINE is set"):
        Detector("hf:someone/other")


@pytest.mark.parametrize("name", ["hf:", "hf:detr", "hf:a/b/c", "hf:../..", "hf:a--b/c"])
def test_a_malformed_name_is_refused(yolo, name):
    yolo("detect", "--sample", "--model", name).refused("hf:OWNER/NAME")


def test_the_missing_extra_is_named(yolo, monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    yolo("detect", "--sample", "--model", "hf:someone/model").refused("pip install '.[hub]'")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "pickle"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot convert"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "image processor"),
        (lambda folder: (folder / "config.json").write_text("[]"), "damaged"),
        (lambda folder: change_config(folder, num_hidden_layers=3), "its weights lack"),
        (lambda folder: change_config(folder, intermediate_size=8), "do not fit its config"),
    ],
)
def test_a_bad_folder_is_refused(copy, damage, words):
    damage(copy)
    with pytest.raises(YoloError, match=words):
        Detector(copy)


def test_a_folder_that_is_saved_again_is_converted_again(copy):
    assert open_model(copy).info.classes == ("cat", "dog")
    change_config(copy, id2label=dict(enumerate("abcd")))
    assert open_model(copy).info.classes == tuple("abcd")


def test_a_conversion_is_made_again_if_it_is_damaged_and_not_for_a_stray_file(copy):
    network = open_model(copy).file
    whole, made = network.read_bytes(), network.stat().st_mtime_ns
    network.with_name("notes.txt").touch()
    assert open_model(copy).file.stat().st_mtime_ns == made
    middle = len(whole) // 2
    network.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    damaged = network.read_bytes()
    assert open_model(copy).file.read_bytes() != damaged


def test_a_conversion_that_an_earlier_release_made_is_still_used():
    Path("model.onnx").write_bytes(b"graph")
    checksums = {"model.onnx": hashlib.sha256(b"graph").hexdigest()}
    Path("manifest.json").write_text(json.dumps({"format": 1, "source": "", "checksums": checksums}))
    assert store.is_ready(Path(), "")


def test_names_that_coco_never_used_are_left_out():
    pytest.importorskip("transformers")
    from yolocli.models.formats.hub.conversion import learnt_classes

    assert tuple(learnt_classes(dict(enumerate(["N/A"] * 10 + ["hat", *COCO]))).values()) == COCO
    assert learnt_classes(dict(enumerate(["hat", *COCO])))[0] == "hat"


def test_an_export_finds_the_same_and_training_is_refused(yolo, saved):
    folder = saved("yolos")[0]
    assert yolo("export", "--model", folder, "-o", "out.onnx", "--imgsz", 128).code == 0
    exported, original = Detector("out.onnx", conf=0, **EXACT), Detector(folder, conf=0, imgsz=128, **EXACT)
    found, expected = (detector(picture(160, 120)) for detector in (exported, original))
    assert len(found) and np.array_equal(found.boxes, expected.boxes) and list(found.names) == list(expected.names)
    yolo("export", "--model", folder, "--int8", "video.mp4").refused("exported in int8")
    make_voc(Path("data"), 3)
    assert "yolo label" in yolo("train", "data", "--model", folder).err


def test_owl_takes_its_names_from_each_command(yolo, saved):
    model = ("--model", saved("owlvit")[0])
    yolo("detect", "--sample", *model).refused("--classes")
    yolo("export", *model).refused("by name")
    yolo("detect", "--sample", *model, "--classes", "very " * 9).refused("too long")
    blurred = yolo("detect", clip("a.mp4", 2), *model, "--blur", "face", "--conf", 0, "--records", "-")
    assert {one["class"] for one in json.loads(blurred.out.splitlines()[0])["detections"]} == {"face"}
    make_voc(Path("data"), 3)
    scored = yolo("eval", "data", *model, "--split", "all", "--json", "--no-save")
    assert json.loads(scored.out)["ap"] and "lacks" not in scored.err


def test_the_error_for_a_pickle_gives_a_command_that_exports_it(yolo):
    Path("my best.pt").write_text("a pickle")
    refusal = yolo("detect", "--sample", "--model", "my best.pt")
    refusal.refused("--model 'my best.onnx'")
    Path("ultralytics.py").write_text("class YOLO(str):\n    def export(self, format, **more): print(self, format)")
    _, *arguments = shlex.split(refusal.err.split("`")[1])
    assert subprocess.check_output([sys.executable, *arguments], text=True) == "my best.pt onnx\n"
