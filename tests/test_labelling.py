"""`yolo label`, run with a detector that finds the white and grey squares of made-up footage."""

import json
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from labelled import contents
from media import QUICK, SAMPLE, ffmpeg, files_in
from PIL import Image

from yolocli import Detections
from yolocli.data.formats.listing import Label
from yolocli.data.formats.voc import write_voc
from yolocli.data.formats.writing import Labelled
from yolocli.data.frame_names import moment_of
from yolocli.data.model_labelled import RECORD, Line, read_record
from yolocli.data.splits import Splits
from yolocli.engines.base import Engine
from yolocli.media.sources.opening import open_source
from yolocli.outputs.label_folder import LAYOUTS, LabelFolder
from yolocli.runtime.labelling import OneNameEach
from yolocli.runtime.result import Result
from yolocli.runtime.sparse_frames import SparseFrames

SIZE = (160, 96)
SHADES = {"car": 250, "motorbike": 130}  # of a class's squares


class Squares:
    """Stands in for the network, and counts the frames that it is given."""

    def __init__(self):
        self.frames, self.before_frame = 0, lambda: None

    def detect(self, frames, selection):
        return [(self.find(frame, selection), None) for frame in frames]

    def find(self, frame, selection):
        self.before_frame()
        self.frames += 1
        grey, boxes, class_ids = frame.rgb()[..., 0].astype(int), [], []
        for name, shade in SHADES.items():
            mask = cv2.morphologyEx((abs(grey - shade) < 25).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
            if mask.any() and (selection.wanted is None or selection.classes.index(name) in selection.wanted):
                x, y, width, height = cv2.boundingRect(mask)
                boxes.append((x, y, x + width, y + height))
                class_ids.append(selection.classes.index(name))
        boxes = np.array(boxes, np.float32).reshape(-1, 4)
        return Detections(boxes, np.full(len(boxes), 0.9), np.array(class_ids, int), selection.classes, size=frame.size)


@pytest.fixture
def network(monkeypatch):
    squares = Squares()
    engine = SimpleNamespace(lanes=1, batch=1, batch_pixels=Engine.batch_pixels, device="CPU")
    engine.open = lambda *arguments, **options: squares
    monkeypatch.setattr("yolocli.detector.open_engine", lambda *arguments: engine)
    return squares


def scene(place, shade=250):
    """A square of 16 pixels in one of 60 places, or none."""
    pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    if place is not None:
        x1, y1, x2, y2 = box_at(place)
        pixels[y1:y2, x1:x2] = shade
    return pixels


def box_at(place):
    return [x := place % 10 * 16, y := place // 10 * 16, x + 16, y + 16]


def video(name, places):
    """Two frames a second, with a place for each second."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(name), "w") as container:
        track = container.add_stream("libx264", 2, {"preset": "ultrafast", "g": "8"}, width=SIZE[0], height=SIZE[1])
        for place in np.repeat(list(places), 2):
            container.mux(track.encode(av.VideoFrame.from_ndarray(scene(place), "rgb24")))
        container.mux(track.encode(None))
    return name


def times(folder, split="all", name=""):
    parts = [part for key, part in Splits(Path(folder)).parts.items() if split in (key, "all")]
    return sorted(moment_of(e.picture).time for part in parts for e in part if e.picture.name.startswith(name))


def snapshot(folder):
    return {name: Path(folder, name).read_bytes() for name in files_in(folder)}


def test_a_real_model_s_labels_are_read_back_as_model_labelled(yolo):
    ran = yolo("label", SAMPLE, "-o", "d", "--fast", "--classes", "person", "--every", "0.5", "--max", "5")
    assert ran.code == 0, ran.err
    dataset = Splits(Path("d")).read("all")
    assert (dataset.classes, len(dataset.samples)) == (("person",), 5)
    assert dataset.counts()["person"] >= 3
    ran = yolo("eval", "d/data.yaml", *QUICK, "--split", "all", "--no-save")
    assert "5 of the pictures were model-labelled by fast." in ran.err


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_that_differ_are_labelled_and_the_last_stretch_is_for_validation(yolo, network, layout):
    video("a.mp4", [None, None, *range(10), 9, 9, None, *range(10, 19), None])
    assert yolo("label", "a.mp4", "-o", "d", "--format", layout).code == 0
    assert network.frames == 20
    assert times("d", "train") == [0, *range(2, 12), *range(15, 22)]
    assert times("d", "val") == [22, 23]
    labels = list(contents(Splits(Path("d")).read("train")).values())
    assert labels[:3] == [[], [("car", box_at(0))], [("car", box_at(1))]]


def test_a_run_that_finds_nothing_does_not_advise_training(yolo, network):
    said = yolo("label", video("a.mp4", range(3)), "-o", "d", "--classes", "dog").err
    assert "In a new folder, try a lower --conf" in said
    assert "yolo train" not in said


def test_a_shaking_camera_gives_nothing_new(yolo, network):
    with av.open("a.mp4", "w") as container:
        track = container.add_stream("libx264", 1, {"qp": "0"}, width=SIZE[0], height=SIZE[1])
        for shift in (0, 1, -1, 5):
            container.mux(track.encode(av.VideoFrame.from_ndarray(np.roll(scene(22), shift, (0, 1)), "rgb24")))
        container.mux(track.encode(None))
    yolo("label", "a.mp4", "-o", "d")
    assert times("d") == [0, 3]


@pytest.mark.parametrize("keys", ["keyint=8", "keyint=8:open-gop=1", "keyint=8:intra-refresh=1", "keyint=99"])
def test_frames_that_are_passed_over_change_neither_times_nor_pixels(keys):
    ffmpeg("-f", "lavfi", "-i", "testsrc=64x48:10:6", "-pix_fmt", "yuv420p", "-x264-params", keys, "a.mp4")
    with closing(open_source("a.mp4")) as whole, closing(SparseFrames(open_source("a.mp4"), 1)) as sparse:
        pixels = {round(frame.time, 3): frame.rgb() for frame in whole}
        taken = {round(frame.time, 3): frame.rgb() for frame in sparse}
    assert {int(time) for time in taken} == set(range(6))
    assert all(np.array_equal(picture, pixels[time]) for time, picture in taken.items())
    assert len(taken) < (12 if keys in ("keyint=8", "keyint=8:open-gop=1") else 61)


def test_a_recording_that_was_cut_short_is_labelled_and_reported(yolo, network):
    ffmpeg("-i", video("a.mp4", range(40)), "-c", "copy", "-movflags", "faststart", "cut.mp4")
    os.truncate("cut.mp4", Path("cut.mp4").stat().st_size * 3 // 4)
    ran = yolo("label", "cut.mp4", "-o", "d", "--every", "4")
    assert (ran.code, "is damaged" in ran.err) == (1, True)
    assert times("d")[:3] == [0, 4, 8]


def test_max_is_spread_over_what_differs_in_all_the_footage(yolo, network):
    video("in/a.mp4", [*[0] * 30, *range(1, 10)])
    video("in/b.mp4", range(30))
    assert yolo("label", "in", "-o", "d", "--max", "8").code == 0
    assert (times("d", name="a"), times("d", name="b")) == ([31, 36], [2, 7, 12, 17, 22, 27])
    assert "Nothing is new" in yolo("label", "in", "-o", "d", "--max", "8").err
    assert network.frames == 8
    yolo("label", "in", "-o", "d", "--max", "12")
    assert len(times("d")) == 12


@pytest.mark.parametrize("layout", LAYOUTS)
def test_later_runs_keep_corrections_and_deletions(yolo, network, layout):
    yolo("label", video("a.mp4", range(20)), "-o", "d", "--format", layout, "--every", "2s")
    deleted, corrected, *_ = Splits(Path("d")).parts["train"]
    deleted.picture.unlink()
    wrong, right = {"yolo": ("0.250000", "0.26"), "coco": ("[32, 0,", "[34, 0,"), "voc": (">33<", ">35<")}[layout]
    assert wrong in corrected.file.read_text()
    corrected.file.write_text(corrected.file.read_text().replace(wrong, right))
    before = contents(Splits(Path("d")).read("all"))

    shutil.move("a.mp4", "moved.mp4")
    assert "Nothing is new" in yolo("label", "moved.mp4", "-o", "d", "--every", "2s", "--fast").err
    ran = yolo("label", "moved.mp4", video("other/moved.mp4", range(20, 40)), "-o", "d", "--fast")
    assert (ran.code, "1 between the training and validation frames" in ran.err) == (0, True)
    after = contents(Splits(Path("d")).read("all"))
    assert before.items() <= after.items()
    assert not deleted.picture.exists()
    assert len(after) == 9 + 9 + 20  # the new frame between train and val is left out


def test_classes_keep_the_numbers_and_spellings_that_the_user_gave_them(yolo, network):
    yolo("label", video("a.mp4", range(3)), "-o", "d", "--classes", "car,motorbike")
    Path("d/data.yaml").write_text("train: images/train\nval: images/val\nnames: [car, van, motorcycle]  # mine\n")
    Image.fromarray(scene(3, SHADES["motorbike"])).save("b.png")
    assert yolo("label", "b.png", "-o", "d").code == 0
    assert next(Path("d/labels/train").glob("b_*")).read_text().startswith("2 ")
    assert "# mine" in Path("d/data.yaml").read_text()


def test_what_would_spoil_a_data_set_is_refused(yolo, network):
    yolo("label", video("a.mp4", range(3)), "-o", "d", "--classes", "car,bus")
    video("mine/b.mp4", range(5))
    before = snapshot(".")
    yolo("label", "mine", "-o", "d", "--classes", "car,dog").refused("not labelled for dog", "--merge")
    yolo("label", "mine", "-o", "d", "--classes", "bus").refused("also has car")
    yolo("label", "mine", "-o", "d", "--format", "voc").refused("in yolo format")
    yolo("label", "a.mp4", "-o", "mine").refused("cannot add to")
    yolo("label", "a.mp4", "-o", "a.mp4").refused("Give -o a folder")
    yolo("label", "a.mp4", "--find", "car", "--classes", "car").refused("Give one of them")
    yolo("label", "missing.mp4", "-o", "new").refused("missing.mp4")
    held = LabelFolder(Path("d"), None)
    yolo("label", "mine", "-o", "d").refused("Another run")
    held.close()
    assert snapshot(".") == before
    assert not Path("new").exists()


def test_ctrl_c_saves_what_is_done_and_the_same_command_does_the_rest(yolo, network):
    def interrupt():
        if network.frames == 15:
            signal.raise_signal(signal.SIGINT)

    network.before_frame = interrupt
    assert yolo("label", video("a.mp4", range(60)), "-o", "d", "--max", "30").code == 130
    assert 0 < len(times("d")) < 30
    assert yolo("label", "a.mp4", "-o", "d", "--max", "30").code == 0
    assert times("d") == list(range(1, 60, 2))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("moved", [0, 5])
def test_a_run_that_was_killed_is_finished_without_the_network(yolo, network, monkeypatch, layout, moved):
    yolo("label", video("a.mp4", range(12)), "-o", "whole", "--format", layout)
    rename, calls = Path.rename, iter(range(99))

    def die(*arguments):
        if next(calls) == moved:
            raise SystemExit(137)
        return rename(*arguments)

    monkeypatch.setattr(Path, "rename", die)
    assert yolo("label", "a.mp4", "-o", "d", "--format", layout).code == 137
    assert yolo("label", "a.mp4", "-o", "d").code == 0
    assert snapshot("d") == snapshot("whole")
    assert network.frames == 24


def test_pictures_are_taken_once_and_saved_upright(yolo, network):
    for folder, place in (("x", 1), ("y", 2), ("z", 2)):
        Path("in", folder).mkdir(parents=True)
        Image.fromarray(scene(place)).save(f"in/{folder}/<a> b.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene(3))).save("in/turned.png", exif=exif)
    Path("in/bad.jpg").write_text("no picture")
    ran = yolo("label", "in", "-o", "in/d", "--format", "coco")
    assert ran.code == 1
    assert "bad.jpg is not a picture" in ran.err
    dataset = Splits(Path("in/d")).read("all")
    assert sorted(contents(dataset).values()) == [[("car", box_at(place))] for place in (1, 2, 3)]
    assert all(Image.open(sample.path).size == SIZE for sample in dataset.samples)
    assert "Nothing is new" in yolo("label", "in/x", "in/z", "-o", "in/d").err


def test_an_object_gets_one_label():
    boxes = np.array([box_at(1), box_at(1), box_at(2)], np.float32)
    found = Detections(boxes, np.linspace(0.9, 0.5, 3), np.array([0, 1, 0]), ("car", "van"), size=SIZE)
    (result,) = OneNameEach(np.array([box_at(2)])).process(Result(SimpleNamespace(), SimpleNamespace(), found))
    assert [(item.name, list(item.box)) for item in result.raw] == [("car", box_at(1))]


def test_non_square_pixels_are_saved_square(yolo, network):
    ffmpeg("-i", video("a.mp4", [11, 12]), "-aspect", "320:96", "-c", "copy", "wide.mp4")
    yolo("label", "wide.mp4", "-o", "d")
    (sample,) = Splits(Path("d")).read("train").samples
    assert (sample.size, sample.boxes.round().tolist()) == ((320, 96), [[32, 16, 64, 32]])


def labelled_set():
    """Each picture shows a car and a motorbike, and only the motorbike is labelled."""
    Path("own/JPEGImages").mkdir(parents=True)
    for split, count in (("train", 12), ("test", 2)):
        pictures = []
        for n in range(count):
            Image.fromarray(scene(n) + scene(30, SHADES["motorbike"])).save(f"own/JPEGImages/{split} {n}.png")
            objects = [Label("motorcycle", (0.5, 48, 16, 64.25), difficult=n == 1, crowd=n == 2)]
            pictures.append(Labelled(f"{split} {n}.png", SIZE, objects + [Label("taxi", box_at(3))] * (n == 3)))
        write_voc(Path("own"), split, pictures, [])
    return Splits(Path("own"))


@pytest.mark.parametrize("layout", [(), ("--format", "voc")])
def test_merging_adds_only_new_classes_and_spares_test_pictures(yolo, network, layout):
    own, before = labelled_set(), snapshot("own")
    assert yolo("label", "own", "--merge", "-o", "d", *layout).code == 0
    assert snapshot("own") == before
    merged = Splits(Path("d"))
    assert contents(merged.read("test")) == contents(own.read("test"))
    assert not merged.read("test").problems
    train, expected = merged.read("train"), contents(own.read("train"))
    for n in set(range(12)) - {3}:  # that car is labelled as a taxi
        expected[f"train {n}"].append(("car", box_at(n)))
    assert contents(train) == expected
    marks = {s.path.stem: (s.difficult.tolist(), s.crowd.tolist()) for s in train.samples if s.difficult.any()}
    assert marks == {"train 1": ([True, False], [False, False]), "train 2": ([True, False], [True, False])}
    assert [cause for cause, _ in train.problems] == ["model-labelled by standard"] * 12
    assert contents(merged.hold_out().read("val")).keys() == contents(own.hold_out().read("val")).keys()
    assert "Nothing is new" in yolo("label", "own", "--merge", "-o", "d").err


def test_a_merged_copy_knows_the_frames_that_its_original_has_had(yolo, network):
    yolo("label", video("a.mp4", range(20)), "-o", "d", "--classes", "car", "--max", "10")
    Splits(Path("d")).parts["train"][0].picture.unlink()
    for _ in range(2):
        yolo("label", "d", "--merge", "--classes", "dog", "-o", "m")
    before = snapshot("m")
    shutil.move("a.mp4", "moved.mp4")
    assert "Nothing is new" in yolo("label", "moved.mp4", "-o", "m", "--classes", "car,dog", "--max", "10").err
    assert snapshot("m") == before
    assert len(times("m")) == 9


def test_a_folder_that_release_0_3_wrote_is_read_and_added_to(yolo, network):
    """`merged` is a copy, with dogs, of what was labelled for cars in `footage`."""
    shutil.copytree(Path(__file__).parent / "released" / "labels-1", ".", dirs_exist_ok=True)
    before, options = snapshot("merged"), ("-o", "merged", "--classes", "car,dog")
    assert {key for line in read_record(Path("merged")) for key in line} == Line.__optional_keys__
    assert {cause for cause, _ in Splits(Path("merged")).read("all").problems} == {"model-labelled by standard"}
    assert "Nothing is new" in yolo("label", "footage", *options).err
    assert snapshot("merged") == before
    assert yolo("label", video("new.mp4", range(10, 12)), *options).code == 0
    assert times("merged", name="new") == [0, 1]
    assert snapshot("merged")[RECORD].startswith(before[RECORD])


def test_merged_classes_are_not_judged_on_test_pictures(yolo, network):
    labelled_set()
    yolo("label", "own", "--merge", "-o", "d")
    own, merged = (json.loads(yolo("eval", data, "--json", "--no-save").out) for data in ("own", "d"))
    assert merged == own


def test_merges_that_would_lose_something_are_refused(yolo, network):
    labelled_set()
    yolo("label", "own", "--merge", "-o", "own").refused("apart from")
    yolo("label", "own/Annotations", "--merge", "-o", "own/d").refused("apart from")
    yolo("label", "own", "--merge", "--format", "yolo").refused("difficult", "coco or voc")
    yolo("label", "own", "--merge", "--classes", "motorbike").refused("every class")
    yolo("label", "own", "--merge", "--max", "3").refused("--max")
    yolo("label", "own", "--merge", "-o", "d", "--classes", "car")
    yolo("label", "own", "--merge", "-o", "d", "--classes", "dog").refused("other classes (car, dog)")


def test_training_holds_out_the_same_stretch_after_a_tool_has_dropped_the_split(yolo, network):
    yolo("label", video("a.mp4", [*range(39), *[None] * 5]), "-o", "d", "--format", "coco")
    Path("back").mkdir()
    images, annotations = [], []
    for split in ("val", "train"):
        content = json.loads(Path(f"d/annotations/instances_{split}.json").read_text())
        for image in content["images"]:
            name = f"{len(images):08x}-{image['file_name']}"  # as Label Studio renames an upload
            shutil.copy(Path("d/images", split, image["file_name"]), Path("back", name))
            images.append(image | {"id": f"{split}{image['id']}", "file_name": name})
        annotations += [item | {"image_id": f"{split}{item['image_id']}"} for item in content["annotations"]]
    assert all(item["segmentation"] == [] for item in annotations)  # CVAT needs the key
    Path("back/result.json").write_text(json.dumps(content | {"images": images, "annotations": annotations}))
    held_out = Splits(Path("back")).hold_out().parts["val"]
    assert [moment_of(entry.picture).time for entry in held_out] == times("d", "val") == [35, 36, 37, 38]
