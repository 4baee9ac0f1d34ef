from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from shapes import make_voc

from yolocli import YoloError
from yolocli.cli.options import parse_time
from yolocli.data.augment import compose
from yolocli.data.splits import hold_out, read_dataset
from yolocli.data.voc import read_annotation
from yolocli.data.yolo_txt import read_labels

reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_voc_as_exporters_write_it():
    Path("a.xml").write_text(
        """<annotation><object>
        <part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
        <name> person </name><difficult>Unspecified</difficult>
        <bndbox><xmax>30.5</xmax><xmin>11</xmin><ymax>40</ymax><ymin>21.25</ymin></bndbox>
        </object></annotation>""",
        "utf-8-sig",
        newline="\r\n",
    )
    assert read_annotation(Path("a.xml")) == [("person", (10, 20.25, 30.5, 40), False)]


@reuses_folder
@given(st.lists(st.tuples(st.integers(0, 4), *[st.floats(0, 1)] * 4)), st.sampled_from(["\n", "\r\n", " \n\n"]))
def test_yolo_labels_round_trip(rows, newline):
    Path("a.txt").write_text(newline.join(" ".join(map(str, row)) for row in rows), "utf-8-sig")
    assert read_labels(Path("a.txt"), 5).tolist() == [list(row) for row in rows]


@reuses_folder
@given(st.binary(max_size=40) | st.text("0123 .-e\nna<>/", max_size=40).map(str.encode))
def test_junk_labels_are_read_or_refused_by_name(junk):
    Path("junk").write_bytes(junk)
    for read in (read_annotation, lambda path: read_labels(path, 5)):
        try:
            assert np.isfinite(read(Path("junk"))).all()
        except YoloError as error:
            assert "junk" in str(error)


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59))
def test_times_in_each_notation(hours, minutes, seconds):
    total = 3600 * hours + 60 * minutes + seconds
    for text in (f"{hours}:{minutes:02}:{seconds:02}", f"{hours}h{minutes}m{seconds}s", str(total), f"{total}.0s"):
        assert parse_time(text) == total


def test_yolo_txt_boxes_are_in_pixels():
    for folder in ("d/images/train", "d/labels/train"):
        Path(folder).mkdir(parents=True)
    for name in ("a.PNG", "empty.jpg"):
        Image.new("RGB", (200, 100)).save(f"d/images/train/{name}")
    Path("d/labels/train/a.txt").write_text("1 0.9 0.5 0.3 0.2\n")
    Path("d/data.yaml").write_text("train: images/train\nnames: {0: yes, 1: no}\n")
    dataset = read_dataset(Path("d"), "train")
    assert dataset.classes == ("yes", "no")
    assert [sample.boxes.tolist() for sample in dataset.samples] == [[[150, 40, 200, 60]], []]
    assert dataset.with_classes(["no"]).samples[0].class_ids.tolist() == [0]


def test_held_out_pictures_are_apart_from_training_and_test():
    root = make_voc(Path("voc"), 30)
    parts = [*hold_out(read_dataset(root, "train")), read_dataset(root / "VOC2007", "test")]
    paths = [sample.path for part in parts for sample in part.samples]
    assert [len(part.samples) for part in parts] == [27, 3, 10]
    assert len(set(paths)) == 40


@pytest.mark.parametrize("count", [1, 4])
def test_augmented_boxes_stay_on_their_objects(count):
    samples = read_dataset(make_voc(Path("voc"), 4), "train").samples[:count]
    checked = 0
    for seed in range(40):
        picture, objects = compose(samples, (160, 128), np.random.default_rng(seed))
        for x1, y1, x2, y2, class_id in objects.round().astype(int):
            inside = picture[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].astype(int)
            if inside.size and np.ptp(picture, axis=-1).max() > 10:  # unless the picture was made grey
                redness = (inside[..., 0] - inside[..., 2]) * (1 if class_id else -1)
                checked += (redness > 15).mean() > 0.9 or -1
    assert checked > 30 * count**0.5
